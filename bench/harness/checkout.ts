import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

/** This project's root. The path is the same from this file and from the bundle in bench/dist. */
export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));

let measured = PROJECT;

/** The path of a file in the checkout that is being measured. */
export const inCheckout = (path: string): string => join(measured, path);

/** The built `technocore` command. */
export const cliPath = (): string => inCheckout("dist/cli/technocore.cjs");

/** Chooses the checkout whose server, CLI and client are measured. */
export function useCheckout(directory: string): void {
  measured = resolve(directory);
  if (!existsSync(cliPath())) throw new Error(`${cliPath()} is missing; run "npm run build" in ${measured}`);
}

/** The client as it was built, which is what users run. */
export function loadClient(): Promise<typeof import("../../src/client/index.ts")> {
  return import(pathToFileURL(inCheckout("dist/client/index.js")).href);
}
