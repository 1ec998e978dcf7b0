import type { SigningKey } from "../../client/core/nonces.ts";
import { type Bytes, fromBase64, fromHex } from "../../client/core/seed.ts";
import { didFromRawPublicKey, isDid, rawPublicKeyFromDid } from "../../protocol/did.ts";
import { SIGNATURE_PATTERN } from "../../protocol/signing.ts";
import { isWeakPoint } from "../../protocol/weak-points.ts";

const ALGORITHM = "Ed25519";
/** The bytes before the seed in an unencrypted PKCS#8 key (RFC 8410, section 7). */
export const PKCS8_PREFIX = "302e020100300506032b657004220420";

/** The notice to show if the page is not a secure context, and so can neither sign nor verify. */
export const INSECURE_CONTEXT = isSecureContext
  ? undefined
  : "Browsers sign and check signatures only on HTTPS or localhost, and this page is on neither.";

/** IndexedDB stores this object as it is, so it can have no methods. */
export interface Identity {
  did: string;
  /** Not extractable: scripts can sign with it, but not read it. */
  privateKey: CryptoKey;
}

export const utf8 = (text: string): Bytes => new TextEncoder().encode(text);
export const randomBytes = (count: number): Bytes => crypto.getRandomValues(new Uint8Array(count));

export function toHex(bytes: Bytes): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function toBase64Url(bytes: Bytes): string {
  const base64 = btoa(String.fromCharCode(...bytes));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export async function identityFromSeed(seed: Bytes): Promise<Identity> {
  const pkcs8 = fromHex(PKCS8_PREFIX + toHex(seed));
  const load = (extractable: boolean): Promise<CryptoKey> =>
    crypto.subtle.importKey("pkcs8", pkcs8, ALGORITHM, extractable, ["sign"]);
  // WebCrypto reveals the public key only through an export of the private one.
  const { x = "" } = await crypto.subtle.exportKey("jwk", await load(true));
  return { did: didFromRawPublicKey(fromBase64(x)), privateKey: await load(false) };
}

export function signingKey({ did, privateKey }: Identity): SigningKey {
  const sign = async (payload: string): Promise<string> =>
    toBase64Url(new Uint8Array(await crypto.subtle.sign(ALGORITHM, privateKey, utf8(payload))));
  return { did, sign };
}

/** Verifies by the server's rules. @throws only if this browser cannot tell. */
export async function verify(did: string, payload: string, sig: string): Promise<boolean> {
  if (!isDid(did) || !SIGNATURE_PATTERN.test(sig)) return false;
  const raw = Uint8Array.from(rawPublicKeyFromDid(did));
  const signature = fromBase64(sig);
  if (isWeakPoint(raw) || isWeakPoint(signature)) return false;
  const key = await crypto.subtle.importKey("raw", raw, ALGORITHM, false, ["verify"]);
  return crypto.subtle.verify(ALGORITHM, key, signature, utf8(payload));
}
