import type { Signature } from "../../protocol/signing.ts";
import { badField, type Refusal } from "../../rules/refusals.ts";

// The members of a POST body. They are never coerced: a wrong type is a refusal.

export type Fields = Record<string, unknown>;

export function notAString(field: string): Refusal {
  return badField(field, "must be a string");
}

export function stringField(body: Fields, field: string): string {
  const value = body[field];
  if (value === undefined) return "";
  if (typeof value !== "string") throw notAString(field);
  return value;
}

/** A non-empty `did` makes a write signed. Otherwise `sig` and `nonce` are ignored. */
export function signatureFields(body: Fields): Signature | undefined {
  const did = stringField(body, "did").trim();
  if (did === "") return undefined;
  return { did, sig: stringField(body, "sig").trim(), nonce: stringField(body, "nonce").trim() };
}
