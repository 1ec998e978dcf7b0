import { quote } from "../../protocol/text.ts";
import { type Refusal, refuse } from "../../rules/refusals.ts";
import type { Query } from "../http/target.ts";
import type { Fields } from "./fields.ts";

// Parameters that change what a request means. Ignoring a bad one would give a wrong result, so it is refused.

/** Looks a parameter up by name. From a query it is a string, and from a body any JSON value. */
export type Given = (name: string) => unknown;

const TRUE = ["1", "true", "yes", "on"];
const FALSE = ["0", "false", "no", "off"];

export function given(query: Query, body?: Fields): Given {
  return (name) => body?.[name] ?? query.get(name);
}

export function badValue(field: string, value: unknown, expected: string): Refusal {
  const shown = typeof value === "object" ? "that" : quote(String(value));
  return refuse("bad-field", { field, problem: `${shown} is not ${expected}.` });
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
