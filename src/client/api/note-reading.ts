import { isDid } from "../../protocol/did.ts";
import { parseObject } from "../../protocol/json.ts";
import { ROOM_NONCE } from "../../protocol/names.ts";
import { hasDigest } from "../../protocol/signing.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { checkSupported, parseNoteText } from "../compat/python-server.ts";
import { RefusedError, UnexpectedReplyError } from "../core/errors.ts";
import { notePlace, query } from "../core/paths.ts";
import { boundedWait } from "../core/polling.ts";
import { type BodyInfo, readBody, sha256Hex } from "../core/team/bodies.ts";
import type { Answer, Transport } from "../core/transport.ts";
import { verifyNote } from "../keys/signing.ts";

export interface NoteName {
  ns: string;
  key: string;
}

export interface Note extends NoteName {
  /** Untrusted. If the note has a body, this is the body, byte for byte. */
  value: string;
  /** If `value` is the body: the one line that the server shows and compares. */
  summary?: string | undefined;
  body?: BodyInfo | undefined;
  /** The name of the token that it was written with. */
  by?: string | undefined;
  /** Grows with each write. This and the times are `undefined` on a server that has no revisions. */
  rev: number | undefined;
  ts: string | undefined;
  /** `null` if never. */
  expires: string | null | undefined;
  /** The DID whose signature over this value has been verified here. */
  signedBy: string | undefined;
}

export function toNote(json: NoteJson): Note | undefined {
  const { ns, key, value, rev, ts, expires, by, body, did = "", nonce = "", sig = "" } = json;
  if (typeof value !== "string") return undefined;
  const signedBy = isDid(did) && verifyNote(did, ns, key, nonce, value, sig) ? did : undefined;
  return { ns, key, value, rev, ts, expires, by, body, signedBy };
}

/** A note's body as its value, and its line as the summary. It is `undefined` if the note has changed meanwhile. */
export async function exactValue(
  transport: Transport,
  { ns, key, value, body }: Pick<Note, "ns" | "key" | "value" | "body">,
  signal?: AbortSignal,
): Promise<Pick<Note, "value" | "summary"> | undefined> {
  if (!body) return { value };
  const text = await readBody(transport, notePlace(ns, key), { signal }).catch((error) => {
    if (error instanceof RefusedError && error.status === 404) return undefined;
    throw error;
  });
  return text && (await sha256Hex(text)) === body.sha256 ? { value: text, summary: value } : undefined;
}

/** The note with its body as its value. If it is rewritten before the body is read, this gives the newer one. */
export async function withBody(
  transport: Transport,
  note: Note | undefined,
  signal?: AbortSignal,
): Promise<Note | undefined> {
  if (!note?.body) return note;
  const exact = await exactValue(transport, note, signal);
  const isCovered = hasDigest(note.value, note.body.sha256);
  if (exact) return { ...note, ...exact, signedBy: isCovered ? note.signedBy : undefined };
  const newer = await getNote(transport, note, { signal });
  if (newer?.rev === note.rev)
    throw new UnexpectedReplyError(
      `the body of ${notePlace(note.ns, note.key).label} does not match its digest`,
    );
  return withBody(transport, newer, signal);
}

export interface GetOptions {
  since?: number;
  waitSeconds?: number;
  signal?: AbortSignal | undefined;
}

export const isAbsent = ({ facts }: Answer): boolean => facts.isNoteAbsent === true;

export async function getNote(
  transport: Transport,
  { ns, key }: NoteName,
  options: GetOptions = {},
): Promise<Note | undefined> {
  const { since, signal } = options;
  const waitSeconds = boundedWait(options.waitSeconds);
  const { path, label } = notePlace(ns, key);
  if (since !== undefined) await checkSupported(transport, "waiting for a note", signal);
  const search = query({ format: "json", since, wait: waitSeconds });
  const answer = await transport.send({
    kind: "read",
    path: path + search,
    label,
    waitSeconds,
    signal,
    isDone: isAbsent,
  });
  if (isAbsent(answer)) return undefined;

  const json = parseNoteText(answer.text) ?? parseObject(answer.text);
  const note = json && toNote({ ...json, ns, key } as NoteJson);
  if (!note) throw new UnexpectedReplyError(`the reply for ${label} is not a note`);
  return note;
}

/** The nonce that a claim, hand-over or allow-list must exceed. On a Python server, all of a room's owners share it. */
export async function ownershipNonceFloor(
  { transport }: { transport: Transport },
  room: string,
): Promise<string | undefined> {
  const counter = await getNote(transport, { ns: ROOM_NONCE, key: room });
  return /^\d{1,19}$/.exec(counter?.value ?? "")?.[0];
}
