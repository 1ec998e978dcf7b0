import { randomUUID } from "node:crypto";
import { parseJson } from "../../protocol/json.ts";

// JSON.parse rounds 1234567890123456789 and turns 1e999 into Infinity. To pass such a number on unchanged,
// the bridge holds it as a string: a random marker followed by the number's source text.

const MARK = randomUUID();
const MARKED_NUMBER = new RegExp(`"${MARK}([\\d.eE+-]+)"`, "g");
/** The closing quote is optional so that an unterminated string is scanned only once. */
const STRING_OR_WORD = /"[^"\\]*(?:\\.[^"\\]*)*"?|[\w.+-]+/g;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** A double holds any 15 digits, unless an exponent takes them out of its range. */
const mayChange = (token: string): boolean =>
  NUMBER.test(token) && (token.length > 15 || /e/i.test(token)) && String(Number(token)) !== token;

/** Like `parseJson`, for a value that {@link stringifyExact} will write out again. */
export function parseExact(text: string): unknown {
  // Validate the original first: quoting would turn `{1e999:0}` into valid JSON.
  const value = parseJson(text);
  if (value === undefined) return undefined;
  const marked = text.replace(STRING_OR_WORD, (token) => (mayChange(token) ? `"${MARK}${token}"` : token));
  return marked === text ? value : JSON.parse(marked);
}

export const stringifyExact = (value: unknown): string => JSON.stringify(value).replace(MARKED_NUMBER, "$1");

/** The value as `JSON.parse` would have given it, for JavaScript code that uses it. */
export const withDoubles = (value: unknown): unknown =>
  value === undefined ? undefined : JSON.parse(stringifyExact(value));
