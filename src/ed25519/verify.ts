import { createPublicKey, type KeyObject, verify } from "node:crypto";
import { rawPublicKeyFromDid } from "../protocol/did.ts";
import { SIGNATURE_PATTERN } from "../protocol/signing.ts";
import { isWeakPoint } from "../protocol/weak-points.ts";

/** Checks signatures of one DID with `node:crypto`, as strictly as the server does with libsodium. */
export class Verifier {
  readonly #key: KeyObject | undefined;

  /** @throws unless `did` is an Ed25519 `did:key`. */
  constructor(did: string) {
    const raw = rawPublicKeyFromDid(did);
    if (isWeakPoint(raw)) return;
    const x = Buffer.from(raw).toString("base64url");
    this.#key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  }

  /** Whether `sig`, in base64url, covers the UTF-8 of `payload`. */
  verify(payload: string, sig: string): boolean {
    const signature = decodeSignature(sig);
    return !!this.#key && !!signature && verify(null, Buffer.from(payload), this.#key, signature);
  }
}

function decodeSignature(sig: string): Buffer | undefined {
  // `Buffer` would also decode non-canonical base64, so one signature would have many spellings.
  if (!SIGNATURE_PATTERN.test(sig)) return undefined;
  const signature = Buffer.from(sig, "base64url");
  return isWeakPoint(signature) ? undefined : signature;
}
