import { z } from "zod";
import { DID_PATTERN } from "../protocol/did.ts";
import { isObject, parseJson } from "../protocol/json.ts";
import { NAME_PATTERN } from "../protocol/names.ts";
import { SIGNATURE_PATTERN } from "../protocol/signing.ts";

// A schema gives each argument one plain type, because some hosts fail on anything else. Hosts and models still
// send other types, so each value is converted to the listed one before it is checked.

export const optional = <Value>(schema: z.ZodType<Value>, about?: string): z.ZodType<Value | undefined> =>
  about ? schema.optional().describe(about) : schema.optional();

export const name = z.string().regex(NAME_PATTERN);
export const did = z.string().regex(DID_PATTERN);
export const count = z.int().min(0);
export const seconds = z.number().min(0);

/** A signature that the caller made elsewhere. The nonce is a string, since a double cannot hold 19 digits. */
export const SIGNED_ELSEWHERE = {
  did: optional(did),
  sig: optional(z.string().regex(SIGNATURE_PATTERN)),
  nonce: optional(z.string()),
};

const asNumber = (value: unknown): unknown =>
  typeof value === "string" && /^\s*-?\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
const FLAGS = new Map(Object.entries({ true: true, false: false, 1: true, 0: false }));

/** For each listed type, turns what has one clear meaning into that type, and leaves the rest to be refused. */
const CONVERSIONS: Record<string, (value: unknown) => unknown> = {
  integer: asNumber,
  number: asNumber,
  boolean: (value) => FLAGS.get(String(value).trim().toLowerCase()) ?? value,
  // Some hosts parse any string that looks like JSON.
  string: (value) => (typeof value === "string" ? value : JSON.stringify(value)),
  array(value) {
    const parsed = typeof value === "string" ? parseJson(value) : value;
    if (Array.isArray(parsed)) return parsed.map((item) => (typeof item === "number" ? String(item) : item));
    return isObject(value)
      ? value
      : String(value)
          .trim()
          .split(/\s*[,\n]\s*/);
  },
};

const isCondition = (key: string): boolean => key.startsWith("if_");

/** The arguments in their listed types, less those that the host left unset with `null` or `""`. */
export function convertArguments(
  given: Record<string, unknown>,
  properties: Record<string, { type: string }>,
): Record<string, unknown> {
  const converted = Object.entries(given).flatMap(([key, value]): [string, unknown][] => {
    if (value === null) return [];
    const convert = CONVERSIONS[properties[key]?.type ?? ""];
    if (!convert) return [[key, value]];
    return value === "" ? [] : [[key, convert(value)]];
  });
  // An empty condition may be a value that the model failed to fill in. Dropping the only one would overwrite.
  const empty = Object.keys(properties).find((key) => isCondition(key) && given[key] === "");
  if (empty && !converted.some(([key, value]) => isCondition(key) && value !== false)) {
    throw new Error(
      `${empty} is empty, so nothing was changed. Give it a value, or make it null to go ahead regardless.`,
    );
  }
  return Object.fromEntries(converted);
}
