import { quote } from "../../protocol/text.ts";
import { badField, type Refusal } from "../../rules/refusals.ts";
import type { Query } from "../http/target.ts";
import type { Fields } from "./fields.ts";

// Parameters that change what a request means. Ignoring a bad one would give a wrong result, so it is refused.

const TRUE = ["1", "true", "yes", "on"];
const FALSE = ["0", "false", "no", "off"];

/** Looks parameters up in the body, where they may be any JSON value, and then in the query. */
export function given(query: Query, body?: Fields): (name: string) => unknown {
  return (name) => body?.[name] ?? query.get(name);
}

export function badValue(field: string, value: unknown, expected: string): Refusal {
  const shown = typeof value === "object" ? "that" : quote(String(value));
  return badField(field, `${shown} is not ${expected}.`);
}

export function strictFlag(field: string, value: unknown = false): boolean {
  if (typeof value === "boolean") return value;
  const spelling = typeof value === "object" ? undefined : String(value).toLowerCase();
  if (spelling !== undefined && [...TRUE, ...FALSE, ""].includes(spelling)) return TRUE.includes(spelling);
  throw badValue(field, value, `true (${TRUE.join(", ")}) or false (${FALSE.join(", ")})`);
}

/** The parameter as text, if it is given and matches. A JSON number counts as its digits. */
export function strictText(
  field: string,
  value: unknown,
  pattern: RegExp,
  expected: string,
): string | undefined {
  if (value === undefined) return undefined;
  if ((typeof value === "string" || typeof value === "number") && pattern.test(String(value)))
    return String(value);
  throw badValue(field, value, expected);
}

export function strictInteger(field: string, value: unknown): number | undefined {
  const digits = strictText(field, value, /^\d{1,15}$/, "a whole number");
  return digits === undefined ? undefined : Number(digits);
}

export const MAX_SEARCH_CHARS = 256;
const SEARCH = new RegExp(`^.{0,${MAX_SEARCH_CHARS}}$`, "su");

export function strictSearch(query: Query): string | undefined {
  return strictText("q", query.get("q"), SEARCH, `within ${MAX_SEARCH_CHARS} characters`);
}

/** A positive number of seconds, in milliseconds. */
export function strictSeconds(field: string, value: unknown, longest: number): number | undefined {
  const expected = `a number of seconds above 0 and at most ${longest}`;
  const text = strictText(field, value, /^(\d+(\.\d*)?|\.\d+)$/, expected);
  if (text === undefined) return undefined;
  if (!(Number(text) > 0 && Number(text) <= longest)) throw badValue(field, text, expected);
  return Math.max(1, Math.round(Number(text) * 1000));
}
