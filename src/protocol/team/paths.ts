import { countCharacters, foldCase, sweepSingleLine } from "../text.ts";

// The paths that agents claim. A path covers itself and everything below it.

export const MAX_PATH_CHARS = 1024;
export const MAX_PATHS_PER_REQUEST = 64;
/** The path that covers a whole namespace. */
export const ROOT_PATH = ".";
/** Where a holder is told that someone has ended its claim. */
export const REVOKED_CLAIMS_ROOM = "claims";

/** A path in its one spelling, apart from letter case, or what is wrong with it. */
export function normalizePath(given: string): { path: string } | { problem: string } {
  const text = given.trim();
  if (text === "") return { problem: "is empty" };
  if (countCharacters(text) > MAX_PATH_CHARS) return { problem: `has over ${MAX_PATH_CHARS} characters` };
  if (/[\p{Cc}\p{Zl}\p{Zp}]/u.test(text) || sweepSingleLine(text) === "")
    return { problem: "has a control character" };
  const segments = text.split(/[/\\]/).filter((segment) => segment !== "" && segment !== ".");
  while (/^\*\*?$/.test(segments.at(-1) ?? "")) segments.pop();
  if (segments.includes("..")) return { problem: "has .. in it. Give it from the root of the project" };
  // Square brackets are not refused, since web frameworks put them in the names of files.
  if (segments.some((segment) => /[*?]|\{.*,.*\}/.test(segment)))
    return { problem: "has a wildcard. Name the files, or a folder, which covers all that is in it" };
  return { path: segments.join("/") || ROOT_PATH };
}

/** A form of a normalized path that starts with the same form of every path that covers it. */
export function comparablePath(path: string): string {
  return path === ROOT_PATH ? "" : `${foldCase(path.normalize("NFC")).toLowerCase()}/`;
}

export const covers = (outer: string, inner: string): boolean =>
  comparablePath(inner).startsWith(comparablePath(outer));

export const overlap = (one: string, other: string): boolean => covers(one, other) || covers(other, one);
