import { unescape as percentDecode } from "node:querystring";
import { badField } from "../../rules/refusals.ts";
import { MAX_QUERY_PAIRS } from "../load/limits.ts";

/** If a key is repeated, its last value wins. */
export type Query = ReadonlyMap<string, string>;

export interface Target {
  /** Still encoded. */
  path: string;
  /** With its `?`, or empty. Still encoded. */
  search: string;
}

const NO_QUERY: Query = new Map();
const ABSOLUTE_FORM = /^https?:\/\/[^/?]*/i;
const RAW_BYTE = /[\x80-\xff]/g;

/** Splits a request target, and normalises nothing: `.`, `..` and `//` can be part of a message. */
export function splitTarget(url: string): Target {
  // Node hands over bytes that a client left unescaped as one character each.
  let target = url.replace(RAW_BYTE, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
  if (target[0] !== "/") target = target.replace(ABSOLUTE_FORM, "");
  const mark = target.indexOf("?");
  return mark === -1
    ? { path: target, search: "" }
    : { path: target.slice(0, mark), search: target.slice(mark) };
}

/** A broken escape stays as it is, and bytes that are not UTF-8 become U+FFFD. */
export function decodeSegment(segment: string): string {
  return segment.includes("%") ? percentDecode(segment) : segment;
}

export function parseQuery(search: string): Query {
  if (search === "") return NO_QUERY;
  if (search.length >= MAX_QUERY_PAIRS && search.split("&", MAX_QUERY_PAIRS + 1).length > MAX_QUERY_PAIRS) {
    throw badField("query", `it has over ${MAX_QUERY_PAIRS} parameters. Write an & inside a value as %26.`);
  }
  const query = new Map<string, string>();
  new URLSearchParams(search).forEach((value, key) => {
    query.set(key, value);
  });
  return query;
}

/** Every value of a key that may be repeated. */
export function allValues(url: string, key: string): string[] {
  return new URLSearchParams(splitTarget(url).search).getAll(key);
}

/** Those of `keys` that the query has, as `&key=value…`, for a URL that continues this request. */
export function carry(query: Query, keys: readonly string[]): string {
  return keys
    .map((key) => (query.has(key) ? `&${key}=${encodeURIComponent(query.get(key) ?? "")}` : ""))
    .join("");
}
