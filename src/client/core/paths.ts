import { isName, isPrivate } from "../../protocol/names.ts";
import { countCharacters, sweepSingleLine } from "../../protocol/text.ts";
import { TechnocoreError } from "./errors.ts";

export type Parameters = Record<string, string | number | boolean | undefined>;

/** A room or note, as a URL path and as it may appear in an error. */
export interface Place {
  path: string;
  label: string;
}

/** The longest request line that common proxies accept by default is 8 KB. */
const MAX_GET_CHARS = 7000;

/** Refuses a name that would change the shape of a URL or a signed payload. The server judges the rest. */
export function segment(what: string, name: string): string {
  if (/[|/]/.test(name)) throw new TechnocoreError(`a ${what} must not contain "|" or "/".`);
  if (!name || name === "." || name === "..")
    throw new TechnocoreError(`a ${what} must not be empty, "." or "..".`);
  return encodeURIComponent(String(name).toWellFormed());
}

/** An invalid name is hidden too, since it may be a private one with a slip in it. */
const shown = (name: string): string =>
  !isName(name) ? "<invalid name>" : isPrivate(name) ? "<private>" : name;

export function roomPlace(room: string): Place {
  return { path: `/r/${segment("room", room)}`, label: `/r/${shown(room)}` };
}

export function namespacePlace(ns: string): Place {
  return { path: `/kv/${segment("namespace", ns)}`, label: `/kv/${shown(ns)}` };
}

export function notePlace(ns: string, key: string): Place {
  const { path, label } = namespacePlace(ns);
  return { path: `${path}/${segment("key", key)}`, label: `${label}/${shown(key)}` };
}

/** `true` is sent as 1, and `false` not at all. */
export function query(parameters: Parameters): string {
  const pairs = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== false);
  const encoded = pairs.map(
    ([key, value]) => `${key}=${value === true ? 1 : encodeURIComponent(String(value).toWellFormed())}`,
  );
  return pairs.length === 0 ? "" : `?${encoded.join("&")}`;
}

export function sweptWithin(text: string, limit: number): string {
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

export interface Write {
  place: Place;
  /** The URL's segments between the place and the text. */
  action: string;
  text: string;
  /** The same write as the members of a body. */
  members: Record<string, string>;
  /** In the query of a GET, and in the body of a POST. */
  options: Parameters;
  format: "json" | undefined;
  asPost: boolean | undefined;
}

/** A write as a GET where a URL can carry it, and otherwise as a POST. */
export function getOrPost({
  place,
  action,
  text,
  members,
  options,
  format,
  asPost,
}: Write): Place & { body?: object } {
  const path = `${place.path}/${action}/${encodeURIComponent(text)}${query({ ...options, format })}`;
  // `fetch` and proxies would resolve a segment of dots, encoded or not.
  const isDots = text === "." || text === "..";
  // In a path, the server takes such a text for a condition that was encoded by mistake.
  const seemsConditional = /\?(?:if\w*|ttl)=/.test(text);
  if (!asPost && path.length <= MAX_GET_CHARS && !isDots && !seemsConditional)
    return { path, label: place.label };
  const inBody = Object.fromEntries(new URLSearchParams(query(options)));
  return { path: place.path + query({ format }), label: place.label, body: { ...members, ...inBody } };
}
