import { readFileSync } from "node:fs";

/** Reads a file that ships in the package. The same relative path works from src/ and dist/. */
export function readPackageFile(path: string): string {
  return readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
}

export const PACKAGE: { version: string; description: string; license: string } = JSON.parse(
  readPackageFile("package.json"),
);
