import { createPublicKey, hash, type KeyObject, verify } from "node:crypto";
import { cavage, createSigner, httpbis, type Request, type VerifierFinder } from "http-message-signatures";
import { HttpError, type Incoming } from "../core/listener.ts";

export type Scheme = "cavage" | "rfc9421";

export interface SigningKey {
  id: string;
  privateKey: KeyObject;
}

/** A signature that is recent and covers the request, but is not yet verified with a key. */
export interface Signature {
  keyId: string;
  base: Buffer;
  signature: Buffer;
}

const WINDOW_SECONDS = 3600;
const MIN_RSA_BITS = 2048;

/** For each scheme, the lines that a signature base must have. */
const COVERAGE: Record<Scheme, RegExp[]> = {
  cavage: [/^\(request-target\): /m, /^host: /m, /^digest: /m],
  rfc9421: [
    /^"@method": /m,
    /^"@target-uri": |^"@authority": /m,
    /^"@target-uri": |^"@path": /m,
    /^"content-digest": /m,
  ],
};

const DIGEST_HEADER: Record<Scheme, string> = { cavage: "digest", rfc9421: "content-digest" };

function digestOf(scheme: Scheme, body: Buffer | string, bits = 256): string {
  const digest = hash(`sha${bits}`, body, "base64");
  return scheme === "cavage" ? `SHA-${bits}=${digest}` : `sha-${bits}=:${digest}:`;
}

/** The request's headers with a signature, over the fields that Mastodon requires in each scheme. */
export async function signedHeaders(
  scheme: Scheme,
  { id, privateKey }: SigningKey,
  request: Request,
  body: string | undefined,
): Promise<Request["headers"]> {
  const digest = body === undefined ? {} : { [DIGEST_HEADER[scheme]]: digestOf(scheme, body) };
  const { host } = new URL(request.url);
  const message = {
    ...request,
    headers: { ...request.headers, host, date: new Date().toUTCString(), ...digest },
  };
  const key = createSigner(privateKey, "rsa-v1_5-sha256", id);
  const covered = Object.keys(digest);
  const signed = await (scheme === "cavage"
    ? cavage.signMessage(
        { key, params: ["keyid", "alg"], fields: ["@request-target", "host", "date", ...covered] },
        message,
      )
    : httpbis.signMessage(
        { key, params: ["created", "keyid", "alg"], fields: ["@method", "@target-uri", ...covered] },
        message,
      ));
  return signed.headers;
}

export const unauthorized = (line: string): HttpError => new HttpError(401, line);

/**
 * Makes every check that needs no key, so that a stranger's URL is fetched only for a request that
 * passes them. The library only builds the signature base: its own checks of a cavage signature mix
 * up fields and parameters, and ignore `Date`.
 */
export async function readSignature({ method, url, headers }: Incoming, body: Buffer): Promise<Signature> {
  const scheme = headers["signature-input"] === undefined ? "cavage" : "rfc9421";
  const signatures: (Signature & { created: Date | null | undefined })[] = [];
  const keyLookup: VerifierFinder = async ({ keyid, created }) => ({
    verify: async (base, signature) =>
      signatures.push({ keyId: String(keyid), base, signature, created }) > 0,
  });
  // Use the public host: a proxy may change `Host`, and a signature for another server must fail.
  const message = { method, url, headers: { ...(headers as Request["headers"]), host: url.host } };
  await (scheme === "cavage" ? cavage : httpbis)
    .verifyMessage({ keyLookup, tolerance: WINDOW_SECONDS }, message)
    // A malformed or expired signature throws, and is then not in the list.
    .catch(() => {});
  if (signatures.length === 0)
    throw unauthorized(
      "the signature is missing, malformed or expired. Sign by draft-cavage-12 or RFC 9421.",
    );

  const signature = signatures.find(({ base }) => COVERAGE[scheme].every((line) => line.test(String(base))));
  if (!signature)
    throw unauthorized(
      `the signature must cover the method, the host, the path and ${DIGEST_HEADER[scheme]}.`,
    );

  // RFC 9421 always signs its parameters. In cavage, `created` counts only if it is among the fields.
  const isCreatedSigned = scheme === "rfc9421" || /^\(created\): /m.test(String(signature.base));
  const date = /^date: (.*)/m.exec(String(signature.base))?.[1] ?? "";
  const signedAt = isCreatedSigned ? Number(signature.created) : Date.parse(date);
  if (!(Math.abs(Date.now() - signedAt) <= WINDOW_SECONDS * 1000))
    throw unauthorized("the signature must cover a time within an hour of now. Check your clock.");

  const digests = String(headers[DIGEST_HEADER[scheme]])
    .split(",")
    .map((each) => each.trim().replace(/^sha/i, scheme === "cavage" ? "SHA" : "sha"));
  if (![256, 512].some((bits) => digests.includes(digestOf(scheme, body, bits))))
    throw unauthorized(`${DIGEST_HEADER[scheme]} must hold the body's SHA-256 or SHA-512.`);
  return signature;
}

/** The key decides the algorithm. By `hs2019` the fediverse means RSA PKCS #1 with SHA-256, not PSS. */
export function isSignedBy({ base, signature }: Signature, publicKeyPem: string): boolean {
  try {
    const key = createPublicKey(publicKeyPem);
    if (key.asymmetricKeyType === "ed25519") return verify(null, base, key, signature);
    return (
      (key.asymmetricKeyDetails?.modulusLength ?? 0) >= MIN_RSA_BITS && verify("sha256", base, key, signature)
    );
  } catch {
    return false;
  }
}
