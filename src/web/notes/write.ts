import { RefusedError } from "../../client/core/errors.ts";
import { sendSigned } from "../../client/core/nonces.ts";
import { notePlace } from "../../client/core/paths.ts";
import { readBody } from "../../client/core/team/bodies.ts";
import { composeNote } from "../../client/core/team/compose.ts";
import { isOwnable, ROOM_OWNERS, TOPICS } from "../../protocol/names.ts";
import { notePayload, type Signature } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { readNote, requestJson, transport } from "../api/http.ts";
import { identity } from "../identity/current.ts";
import { type Identity, signingKey } from "../identity/ed25519.ts";

const WANTS_SIGNATURE = ["signed-note", "claim-unsigned", "already-owned", "not-owner"];

/** A note as the user edits it. */
export interface EditableNote extends NoteJson {
  /** Its value, with the line breaks that its body has kept. */
  text: string;
  /** A body that is not the value's own text. A save keeps it. */
  attachment?: string | undefined;
}

export async function withBody(note: NoteJson, signal?: AbortSignal): Promise<EditableNote> {
  const value = note.value ?? "";
  if (!note.body) return { ...note, text: value };
  const body = await readBody(transport, notePlace(note.ns, note.key), { signal });
  // A text too long for one line has a summary with its digest for a value.
  const isText =
    value.replace(` sha256:${note.body.sha256}`, "") === sweepSingleLine(body) ||
    (!note.did && value.endsWith(note.body.sha256));
  return isText ? { ...note, text: body } : { ...note, text: value, attachment: body };
}

/** The server takes an unsigned topic even from the room's owner, but then lets anyone overwrite it. */
async function signerOfTopic({ ns, key }: NoteJson): Promise<Identity | undefined> {
  const own = identity.value;
  if (!own || ns !== TOPICS || !isOwnable(key)) return undefined;
  return (await readNote(ROOM_OWNERS, key)).value === own.did ? own : undefined;
}

/** The note's `ttl`, from the server's own times. Saving without it would make a lease last for ever. */
function ttlOf({ has_ttl, ts = "", expires }: NoteJson): number | undefined {
  return has_ttl && expires
    ? Math.max(1, Math.round((Date.parse(expires) - Date.parse(ts)) / 1000))
    : undefined;
}

/** Writes only if the note is still at the revision of `base`. @returns the note as it is then. */
export async function replaceNote(
  base: NoteJson & Partial<EditableNote>,
  text: string,
  signWith?: Identity,
): Promise<EditableNote> {
  const { ns, key, rev, has_ttl, attachment } = base;
  const signer = signWith ?? (await signerOfTopic(base));
  const { text: value, body } = await composeNote(transport, text, { body: attachment, isSigned: !!signer });
  const send = async (signature?: Signature): Promise<EditableNote> => {
    const request = { query: { if_rev: rev, ttl: ttlOf(base) }, body: { value, body, ...signature } };
    const written = await requestJson<NoteJson>(`kv/${ns}/${key}`, request);
    return { ...written, value, text: body && !attachment ? body : value, attachment, has_ttl, ...signature };
  };
  if (signer) return sendSigned(signingKey(signer), (nonce) => notePayload(ns, key, nonce, value), send);
  try {
    return await send();
  } catch (error) {
    // Ordinary notes refuse a signature, so one is added only where the server asks for it.
    if (!identity.value || !(error instanceof RefusedError) || !WANTS_SIGNATURE.includes(error.code ?? ""))
      throw error;
    return replaceNote(base, text, identity.value);
  }
}

export async function deleteNote({ ns, key, rev }: NoteJson): Promise<EditableNote> {
  await requestJson(`kv/${ns}/${key}/delete`, { query: { if_rev: rev }, body: {} });
  return { ns, key, value: null, rev: 0, text: "" };
}
