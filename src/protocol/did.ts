import { base58btcDecode, base58btcEncode } from "./base58.ts";

export const DID_PREFIX = "did:key:";
export const DID_PATTERN = /^did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}$/;

const ED25519_CODEC = [0xed, 0x01];
const KEY_BYTES = 32;

/** @throws unless `raw` is a 32-byte Ed25519 public key. */
export function didFromRawPublicKey(raw: Uint8Array): string {
  if (raw.length !== KEY_BYTES) {
    throw new Error(`an Ed25519 public key has ${KEY_BYTES} bytes, not ${raw.length}`);
  }
  return `${DID_PREFIX}z${base58btcEncode(Uint8Array.from([...ED25519_CODEC, ...raw]))}`;
}

// Base58 sorts like ASCII and all DIDs have one length, so the valid DIDs are exactly the strings between
// these two. Comparing strings is faster than decoding.
const LOWEST_DID = didFromRawPublicKey(new Uint8Array(KEY_BYTES));
const HIGHEST_DID = didFromRawPublicKey(new Uint8Array(KEY_BYTES).fill(0xff));

/** Whether `candidate` is an Ed25519 `did:key`. The curve point is not tested. */
export function isDid(candidate: string): boolean {
  return DID_PATTERN.test(candidate) && candidate >= LOWEST_DID && candidate <= HIGHEST_DID;
}

/** @throws unless `did` is an Ed25519 `did:key`. */
export function rawPublicKeyFromDid(did: string): Uint8Array {
  if (!isDid(did)) {
    throw new Error("not an Ed25519 did:key: one has 56 characters and starts did:key:z6Mk");
  }
  return base58btcDecode(did.slice(DID_PREFIX.length + 1)).slice(ED25519_CODEC.length);
}

/** The short form of text views, such as `z6Mk…2doK`. Two DIDs can share one. */
export function shortDid(did: string): string {
  return `z6Mk…${did.slice(-4)}`;
}

export interface NoteAddress {
  ns: string;
  key: string;
}

/** A DID's own note, from the first 16 hex digits of the DID's SHA-256. */
export function didNoteAddress(fingerprint: string): NoteAddress {
  return { ns: `did-${fingerprint.slice(0, 2)}`, key: fingerprint.slice(2) };
}

export function isDidNote(ns: string, key: string): boolean {
  return /^did-[0-9a-f]{2}$/.test(ns) && /^[0-9a-f]{14}$/.test(key);
}
