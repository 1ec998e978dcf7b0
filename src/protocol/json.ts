// Nonces have up to 19 digits, and `JSON.parse` would round them.

/** A string, a number or word, or punctuation. The closing quote is optional, to keep truncated input linear. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[\w.+-]+|\S/g;
const LONG_NUMBER = /[:,[]\s*\d{16}/;

/** JSON text in which each integer that a double cannot hold has become a string of its digits. */
export function quoteLongIntegers(json: string): string {
  const isTooLong = (token: string): boolean =>
    /^[1-9]\d{15,}$/.test(token) && !Number.isSafeInteger(Number(token));
  return LONG_NUMBER.test(json)
    ? json.replace(TOKEN, (token) => (isTooLong(token) ? `"${token}"` : token))
    : json;
}

/** The parsed value, or `undefined` if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Parses a JSON object, with long integers as strings. Any other input gives `undefined`. */
export function parseObject(text: string): Record<string, unknown> | undefined {
  const value = parseJson(quoteLongIntegers(text));
  return isObject(value) ? value : undefined;
}

export const asJsonEscapes = (text: string): string =>
  text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * The source text of a top-level member's value. A string keeps its quotes.
 *
 * @example rawJsonField('{"nonce":9223372036854775807}', "nonce") // "9223372036854775807"
 */
export function rawJsonField(line: string, key: string): string | undefined {
  const name = JSON.stringify(key);
  let found: string | undefined;
  let depth = 0;
  let previous = "";
  let valueAt: number | undefined;
  for (const { 0: token, index } of line.matchAll(TOKEN)) {
    if (depth === 1 && valueAt !== undefined && (token === "," || token === "}")) {
      found = line.slice(valueAt, index).trim();
      valueAt = undefined;
    }
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    else if (depth === 1 && token === ":" && previous === name) valueAt = index + 1;
    previous = token;
  }
  return found;
}
