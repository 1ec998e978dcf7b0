import type { KeyObject } from "node:crypto";
import { didNoteOf, signPayload } from "../../ed25519/keys.ts";
import { Verifier } from "../../ed25519/verify.ts";
import { isDid } from "../../protocol/did.ts";
import { isName } from "../../protocol/names.ts";
import type { RoomRecord } from "../../protocol/record.ts";
import { messagePayload, notePayload } from "../../protocol/signing.ts";
import { TechnocoreError } from "../core/errors.ts";

// These functions do not sweep their text: a signature covers exactly what it is given.

const DIGITS = /^\d{1,19}$/;

export function didNotePath(did: string): string {
  const { ns, key } = didNoteOf(did);
  return `/kv/${ns}/${key}`;
}

export function signingPayload(room: string, nonce: string, sweptText: string): Buffer {
  return Buffer.from(messagePayload(room, nonce, sweptText));
}

export function signMessage(privateKey: KeyObject, room: string, nonce: string, sweptText: string): string {
  return signPayload(privateKey, signingPayload(room, nonce, sweptText));
}

/**
 * A room or nonce outside its grammar never verifies: with a `|` in either, one signature would fit several messages.
 * @throws if `did` is malformed.
 */
export function verifyMessage(
  did: string,
  room: string,
  nonce: string,
  sweptText: string,
  sigB64u: string,
): boolean {
  return verifies(did, [room], nonce, messagePayload(room, nonce, sweptText), sigB64u);
}

/** Whether a record of `room` was signed by the DID in its `from`. It never throws. */
export function verifyRecord(
  room: string,
  { from, nonce, text, sig }: Omit<RoomRecord, "seq" | "ts">,
): boolean {
  return (
    nonce !== undefined && sig !== undefined && isDid(from) && verifyMessage(from, room, nonce, text, sig)
  );
}

export function noteSigningPayload(namespace: string, key: string, nonce: string, value: string): Buffer {
  if ([namespace, key, nonce].some((part) => String(part).includes("|"))) {
    throw new TechnocoreError('a namespace, key or nonce must not contain "|".');
  }
  return Buffer.from(notePayload(namespace, key, nonce, value));
}

export function signNote(
  privateKey: KeyObject,
  namespace: string,
  key: string,
  nonce: string,
  value: string,
): string {
  return signPayload(privateKey, noteSigningPayload(namespace, key, nonce, value));
}

/** @throws if `did` is malformed. */
export function verifyNote(
  did: string,
  namespace: string,
  key: string,
  nonce: string,
  value: string,
  sigB64u: string,
): boolean {
  return verifies(did, [namespace, key], nonce, notePayload(namespace, key, nonce, value), sigB64u);
}

function verifies(did: string, names: string[], nonce: string, payload: string, sig: string): boolean {
  const verifier = new Verifier(did);
  // A lone surrogate would encode as U+FFFD, and so pass for a text that holds one.
  return names.every(isName) && DIGITS.test(nonce) && payload.isWellFormed() && verifier.verify(payload, sig);
}
