import { isDid } from "../../protocol/did.ts";
import { parseObject } from "../../protocol/json.ts";
import { ROOM_NONCE } from "../../protocol/names.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { checkSupported, parseNoteText } from "../compat/python-server.ts";
import { UnexpectedReplyError } from "../core/errors.ts";
import { notePlace, query } from "../core/paths.ts";
import { boundedWait } from "../core/polling.ts";
import type { Answer, Transport } from "../core/transport.ts";
import { verifyNote } from "../keys/signing.ts";

export interface NoteName {
  ns: string;
  key: string;
}

export interface Note extends NoteName {
  /** Untrusted. */
  value: string;
  /** Grows with each write. This and the times are `undefined` on a server that has no revisions. */
  rev: number | undefined;
  ts: string | undefined;
  /** `null` if never. */
  expires: string | null | undefined;
  /** The DID whose signature over this value has been verified here. */
  signedBy: string | undefined;
}

export function toNote(json: NoteJson): Note | undefined {
  const { ns, key, value, rev, ts, expires, did = "", nonce = "", sig = "" } = json;
  if (typeof value !== "string") return undefined;
  const signedBy = isDid(did) && verifyNote(did, ns, key, nonce, value, sig) ? did : undefined;
  return { ns, key, value, rev, ts, expires, signedBy };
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
