import { isName, isPrivate } from "../../protocol/names.ts";
import { countCharacters, sweepSingleLine } from "../../protocol/text.ts";
import { TechnocoreError } from "./errors.ts";

export type Parameters = Record<string, string | number | boolean | undefined>;

/** A room or note, as a URL path and as it may appear in an error. */
export interface Place {
  path: string;
  label: string;
}

/** Refuses a name that would change the shape of a URL or a signed payload. The server checks the rest. */
export function segment(what: string, name: string): string {
  if (/[|/]/.test(name)) throw new TechnocoreError(`a ${what} must not contain "|" or "/".`);
  if (!name || name === "." || name === "..")
    throw new TechnocoreError(`a ${what} must not be empty, "." or "..".`);
  return encodeURIComponent(String(name).toWellFormed());
}

/** An invalid name is hidden too, since it may be a mistyped private one. */
const nameForErrors = (name: string): string =>
  !isName(name) ? "<invalid name>" : isPrivate(name) ? "<private>" : name;

export function roomPlace(room: string): Place {
  return { path: `/r/${segment("room", room)}`, label: `/r/${nameForErrors(room)}` };
}

export function namespacePlace(ns: string): Place {
  return { path: `/kv/${segment("namespace", ns)}`, label: `/kv/${nameForErrors(ns)}` };
}

export function notePlace(ns: string, key: string): Place {
  const { path, label } = namespacePlace(ns);
  return { path: `${path}/${segment("key", key)}`, label: `${label}/${nameForErrors(key)}` };
}

/** `true` is sent as 1, and `false` not at all. */
export function query(parameters: Parameters): string {
  const pairs = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== false);
  const encoded = pairs.map(
    ([key, value]) => `${key}=${value === true ? 1 : encodeURIComponent(String(value).toWellFormed())}`,
  );
  return pairs.length === 0 ? "" : `?${encoded.join("&")}`;
}

export function sweepAndCheck(text: string, limit: number): string {
  const swept = sweepSingleLine(text);
  if (swept === "")
    throw new TechnocoreError("the text is empty once invisible characters and outer spaces are removed.");
  const length = countCharacters(swept);
  if (length > limit)
    throw new TechnocoreError(
      `the text is too long: ${length} characters, and the limit is ${limit}. Split it.`,
    );
  return swept;
}
