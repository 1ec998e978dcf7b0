/** Canonical unpadded base64url of 64 bytes: the last character has four unused bits, all zero. */
export const SIGNATURE_PATTERN = /^[A-Za-z0-9_-]{85}[AQgw]$/;

/** No leading zero, because a record stores the nonce as a JSON number and must still verify. */
export const NONCE_PATTERN = /^(?:0|[1-9][0-9]{0,18})$/;

/** The nonce is a string of digits, because it can exceed any JavaScript number. */
export interface Signature {
  did: string;
  nonce: string;
  sig: string;
}

export function nonceExceeds(nonce: string, last: string): boolean {
  return nonce.length === last.length ? nonce > last : nonce.length > last.length;
}

export function messagePayload(room: string, nonce: string, sweptText: string): string {
  return `${room}|${nonce}|${sweptText}`;
}

export function notePayload(namespace: string, key: string, nonce: string, sweptValue: string): string {
  return `${namespace}|${key}|${nonce}|${sweptValue}`;
}

/** A signature covers a body only if the signed line has the body's SHA-256, which is given in hex. */
export function hasDigest(line: string, sha256: string): boolean {
  return line.toLowerCase().includes(`sha256:${sha256}`);
}
