import type { Bytes } from "../../client/core/seed.ts";
import { randomBytes, utf8 } from "./ed25519.ts";

/** Never change this salt: every passkey would derive a different DID. */
const EXTENSIONS = { prf: { eval: { first: utf8("technocore.chat/did:key/v1") } } };
/** COSE numbers of EdDSA, ES256 and RS256. The passkey's own signatures are never used. */
const ALGORITHMS = [-8, -7, -257];

export function whyNoPasskeys(): string | undefined {
  if (!("PublicKeyCredential" in window)) return "This browser has no passkeys.";
  const isAddress = /^[\d.]+$|^\[/.test(location.hostname);
  return isAddress ? "Passkeys need a host name. Open this page by name, such as localhost." : undefined;
}

async function explainCancel(request: Promise<Credential | null>): Promise<PublicKeyCredential> {
  try {
    return (await request) as PublicKeyCredential;
  } catch (cause) {
    if ((cause as Error).name !== "NotAllowedError") throw cause;
    throw new Error("No passkey was used: the request was cancelled or timed out.", { cause });
  }
}

function seedIn(credential: PublicKeyCredential): Bytes | undefined {
  const output = credential.getClientExtensionResults().prf?.results?.first;
  return output && new Uint8Array(output as ArrayBuffer);
}

/** The seed of an existing passkey: the one with `id`, or else the one that the user picks. */
export async function seedFromPasskey(id?: ArrayBuffer): Promise<Bytes> {
  const publicKey: PublicKeyCredentialRequestOptions = {
    challenge: randomBytes(32),
    allowCredentials: id ? [{ type: "public-key", id }] : [],
    // Without user verification an authenticator derives a different secret, and so a different DID.
    userVerification: "required",
    extensions: EXTENSIONS,
  };
  const seed = seedIn(await explainCancel(navigator.credentials.get({ publicKey })));
  if (!seed) throw new Error("This passkey cannot derive a key (it lacks PRF). Use another, or a seed.");
  return seed;
}

export async function seedFromNewPasskey(): Promise<Bytes> {
  const name = `Technocore key of ${new Date().toLocaleDateString()}`;
  const publicKey: PublicKeyCredentialCreationOptions = {
    challenge: randomBytes(32),
    rp: { name: "Technocore" },
    // With a fixed id, a second passkey would replace the first, whose DID would be lost.
    user: { id: randomBytes(16), name, displayName: name },
    pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
    authenticatorSelection: { residentKey: "required", userVerification: "required" },
    extensions: EXTENSIONS,
  };
  const credential = await explainCancel(navigator.credentials.create({ publicKey }));
  // Many authenticators give PRF output only when a passkey is used, not when it is created.
  return seedIn(credential) ?? seedFromPasskey(credential.rawId);
}
