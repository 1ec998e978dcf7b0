import { ROOM_OWNERS, TOPICS } from "../../protocol/names.ts";
import { nonceExceeds, type Signature } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import { checkName, checkNotBanned } from "../checks.ts";
import type { Draft } from "../draft.ts";
import { spendNonce } from "../nonces.ts";
import { Refusal, type RefusalData, refuse } from "../refusals.ts";
import { type Note, noteId } from "../rows.ts";
import { checkMayDelete, checkMayWrite, isOwnershipNote, noteNonceId } from "./access.ts";
import { checkNoteSpace, findNote, type NoteContent, noteGoesAt, removeNote, saveNote } from "./lifecycle.ts";
import { lastOwnershipNonce, settleOwnership } from "./ownership.ts";
import { isRetirement } from "./retirement.ts";

export interface NoteCondition {
  ifValue?: string | undefined;
  ifAbsent?: boolean | undefined;
  /** 0 stands for an absent note. */
  ifRev?: number | undefined;
}

export interface SetNote extends NoteCondition, NoteContent {
  kind: "set";
  ns: string;
  key: string;
  conditionRefusal?: RefusalData | undefined;
}

export interface DeleteNote extends NoteCondition {
  kind: "delete";
  ns: string;
  key: string;
}

export interface NoteSet {
  rev: number;
  writtenAt: number;
  goesAt: number;
}

/** Writes a note. The checks stand in the order in which the protocol refuses. */
export function setNote(draft: Draft, command: SetNote): NoteSet {
  const { ns, key, value, signature, conditionRefusal } = command;
  checkNotBanned(draft, signature);
  checkMayWrite(draft, ns, key, value, signature?.did);
  if (conditionRefusal) throw new Refusal(conditionRefusal);
  if (command.ttlMs !== undefined && (signature || isRetirement(ns, key, value)))
    throw refuse("unsigned-change", "ttl");
  if (signature) checkNonce(draft, ns, key, signature);

  const current = findNote(draft, checkName(ns), checkName(key));
  if (!current) checkCondition(command, undefined, draft.now);
  checkNoteSpace(draft, ns, key, command);
  if (current) checkCondition(command, current, draft.now);
  if (current) checkBodyWasSeen(draft, command, current);

  const note = saveNote(draft, ns, key, command);
  draft.totals.notesWritten++;
  if (ns === TOPICS) draft.totals.topicsWritten++;
  if (signature) spendNonce(draft, noteNonceId(ns, key, signature.did), signature);
  if (isOwnershipNote(ns)) settleOwnership(draft, key, ns === ROOM_OWNERS && !current);
  return { rev: note.rev, writtenAt: note.writtenAt, goesAt: noteGoesAt(draft, ns, key, note) };
}

/** @returns the time of the deletion. */
export function deleteNote(draft: Draft, command: DeleteNote): number {
  const { ns, key } = command;
  checkMayDelete(draft, checkName(ns), checkName(key));
  const current = findNote(draft, ns, key);
  checkCondition(command, current, draft.now);
  if (!current) throw refuse("no-note", { ns, key });
  removeNote(draft, ns, key);
  return draft.now;
}

function checkNonce(draft: Draft, ns: string, key: string, { did, nonce }: Signature): void {
  const last = isOwnershipNote(ns)
    ? lastOwnershipNonce(draft, key, did)
    : draft.nonces.get(noteNonceId(ns, key, did))?.nonce;
  if (last === undefined || nonceExceeds(nonce, last)) return;
  throw refuse("used-nonce", { path: isOwnershipNote(ns) ? `/r/${key}` : `/kv/${ns}/${key}`, nonce, last });
}

function checkCondition(
  { ns, key, ifAbsent, ifValue, ifRev }: SetNote | DeleteNote,
  current: Note | undefined,
  now: number,
): void {
  if (current && ifAbsent) throw refuse("note-exists", { ns, key, current, now });
  if (
    (ifValue !== undefined && ifValue !== current?.value) ||
    (ifRev !== undefined && ifRev !== (current?.rev ?? 0))
  ) {
    throw refuse("note-changed", { ns, key, current, now });
  }
}

/** A plain read shows only a note's line. So a writer who compares just that would destroy a body without knowing of it. */
function checkBodyWasSeen(draft: Draft, { ns, key, ifValue, ifRev, body }: SetNote, current: Note): void {
  if (current.bodySha256 === null || ifValue === undefined || ifRev !== undefined || body) return;
  const stored: string = JSON.parse(draft.noteBodies.get(noteId(ns, key))?.json ?? '""');
  const isCovered = ifValue.includes(`sha256:${current.bodySha256}`) || sweepSingleLine(stored) === ifValue;
  if (!isCovered) throw refuse("unseen-body", { ns, key, rev: current.rev });
}
