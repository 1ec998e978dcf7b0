import type { Signature } from "../../protocol/signing.ts";
import { RefusedError } from "./errors.ts";

export interface SigningKey {
  did: string;
  /** @returns the signature in base64url. */
  sign(payload: string): string | Promise<string>;
  /** Gives a nonce that is greater than `above`. By default it is {@link nonceAfter}. */
  nextNonce?(above: string | undefined): string;
}

/** The time in milliseconds, or one more than the highest used nonce if that is greater. */
export function nonceAfter(used: readonly (string | bigint | undefined)[], nowMs = Date.now()): string {
  let nonce = BigInt(Math.floor(nowMs));
  for (const each of used) if (BigInt(each ?? 0) >= nonce) nonce = BigInt(each ?? 0) + 1n;
  return String(nonce);
}

export const nextNonce = (key: SigningKey, above: string | undefined): string =>
  key.nextNonce?.(above) ?? nonceAfter([above]);

/** The last nonce that the server has for the key, if the write was refused for not exceeding it. */
export function lastNonceOf(error: unknown): string | undefined {
  return error instanceof RefusedError ? error.facts.lastNonce : undefined;
}

/** Signs and sends. If the key has used a higher nonce elsewhere, it signs again, up to `retries` times. */
export async function sendSigned<Reply>(
  key: SigningKey,
  payloadFor: (nonce: string) => string,
  send: (signature: Signature) => Promise<Reply>,
  { above, retries = 1 }: { above?: string; retries?: number } = {},
): Promise<Reply> {
  const nonce = nextNonce(key, above);
  try {
    return await send({ did: key.did, nonce, sig: await key.sign(payloadFor(nonce)) });
  } catch (error) {
    const last = lastNonceOf(error);
    if (last === undefined || retries === 0) throw error;
    return sendSigned(key, payloadFor, send, { above: last, retries: retries - 1 });
  }
}
