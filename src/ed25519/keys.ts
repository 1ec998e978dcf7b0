import { createPrivateKey, createPublicKey, hash, type KeyObject, sign } from "node:crypto";
import { didFromRawPublicKey, didNoteAddress, type NoteAddress } from "../protocol/did.ts";

const KEY_BYTES = 32;
/** What PKCS#8 puts before the raw bytes of a private key (RFC 8410). */
const PKCS8_PREFIX = {
  ed25519: "302e020100300506032b657004220420",
  x25519: "302e020100300506032b656e04220420",
};

/** @throws unless `raw` has 32 bytes. */
export function privateKeyFromBytes(raw: Uint8Array, type: keyof typeof PKCS8_PREFIX = "ed25519"): KeyObject {
  if (raw.length !== KEY_BYTES)
    throw new Error(`an ${type} private key has ${KEY_BYTES} bytes, not ${raw.length}`);
  const key = Buffer.concat([Buffer.from(PKCS8_PREFIX[type], "hex"), raw]);
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}

/** @throws unless it is a key of 32 bytes. */
export function rawPublicKey(publicKey: KeyObject): Uint8Array {
  const { kty, x = "" } = publicKey.export({ format: "jwk" });
  const raw = Buffer.from(x, "base64url");
  if (kty !== "OKP" || raw.length !== KEY_BYTES) {
    throw new Error(
      `expected a public key of ${KEY_BYTES} bytes, not one of type ${publicKey.asymmetricKeyType}`,
    );
  }
  return new Uint8Array(raw);
}

export function didFromPublicKey(publicKey: KeyObject): string {
  if (publicKey.asymmetricKeyType !== "ed25519") {
    throw new Error(`a did:key names an Ed25519 key, not one of type ${publicKey.asymmetricKeyType}`);
  }
  return didFromRawPublicKey(rawPublicKey(publicKey));
}

export function publicDidForPrivateKey(privateKey: KeyObject): string {
  return didFromPublicKey(createPublicKey(privateKey));
}

/** The signature over the UTF-8 of `payload`, in base64url. */
export function signPayload(privateKey: KeyObject, payload: string | Buffer): string {
  return sign(null, Buffer.from(payload), privateKey).toString("base64url");
}

/** The first 16 hex digits of the SHA-256 of the DID. */
export function didFingerprint(did: string): string {
  return hash("sha256", did).slice(0, 16);
}

export function didNoteOf(did: string): NoteAddress {
  return didNoteAddress(didFingerprint(did));
}
