import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT } from "../support/programs.ts";

const PAGES = [
  ...readdirSync(PROJECT),
  ...readdirSync(join(PROJECT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));

const proseOf = (path) => readFileSync(path, "utf8").replace(/```.*?```/gs, "");

/** GitHub makes an anchor from a heading by dropping its punctuation and joining its words with hyphens. */
const anchorsOf = (path) =>
  Array.from(proseOf(path).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

test.each(PAGES)("every link in %s leads to a file and a heading that exist", (page) => {
  const path = join(PROJECT, page);
  const broken = [...proseOf(path).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(
    ([, file, anchor]) => {
      const target = file ? join(dirname(path), file) : path;
      return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
