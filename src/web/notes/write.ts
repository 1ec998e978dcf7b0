import { RefusedError } from "../../client/core/errors.ts";
import { sendSigned } from "../../client/core/nonces.ts";
import { notePayload, type Signature } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { requestJson } from "../api/http.ts";
import { identity } from "../identity/current.ts";
import { type Identity, signingKey } from "../identity/ed25519.ts";

const WANTS_SIGNATURE = ["signed-note", "claim-unsigned", "already-owned", "not-owner"];

/** The note's `ttl`, from the server's own times. Saving without it would make a lease last for ever. */
function ttlOf({ has_ttl, ts = "", expires }: NoteJson): number | undefined {
  return has_ttl && expires
    ? Math.max(1, Math.round((Date.parse(expires) - Date.parse(ts)) / 1000))
    : undefined;
}

/** Writes only if the note is still at the revision of `base`. @returns the note as it is then. */
export async function replaceNote(base: NoteJson, text: string, signer?: Identity): Promise<NoteJson> {
  const { ns, key, rev } = base;
  const value = sweepSingleLine(text);
  const ttl = ttlOf(base);
  const send = async (signature?: Signature): Promise<NoteJson> => {
    const request = { query: { if_rev: rev, ttl }, body: { value, ...signature } };
    const written = await requestJson<NoteJson>(`kv/${ns}/${key}`, request);
    return { ...written, value, has_ttl: base.has_ttl, ...signature };
  };
  if (signer) return sendSigned(signingKey(signer), (nonce) => notePayload(ns, key, nonce, value), send);
  try {
    return await send();
  } catch (error) {
    // Ordinary notes refuse a signature, so one is added only where the server asks for it.
    if (!identity.value || !(error instanceof RefusedError) || !WANTS_SIGNATURE.includes(error.code ?? ""))
      throw error;
    return replaceNote(base, value, identity.value);
  }
}

export async function deleteNote({ ns, key, rev }: NoteJson): Promise<NoteJson> {
  await requestJson(`kv/${ns}/${key}/delete`, { query: { if_rev: rev }, body: {} });
  return { ns, key, value: null, rev: 0 };
}
