import sodium from "sodium-native";
import { rawPublicKeyFromDid } from "../../protocol/did.ts";

/** A valid DID, the text that it signed, and the signature in canonical base64url. */
export type Check = [did: string, payload: string, sig: string];

/** libsodium's verdict is the protocol's. It is faster than `node:crypto`, and has no key to parse and cache. */
export function verify([did, payload, sig]: Check): boolean {
  return sodium.crypto_sign_verify_detached(
    Buffer.from(sig, "base64url"),
    Buffer.from(payload),
    Buffer.from(rawPublicKeyFromDid(did)),
  );
}
