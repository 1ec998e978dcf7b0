import { isPrivate, ROOM_ALLOW, ROOM_NONCE, ROOM_OWNERS, TOPICS } from "../../protocol/names.ts";
import type { Signature } from "../../protocol/signing.ts";
import type { Draft } from "../draft.ts";
import { isTeam, type Limits, retentionMs } from "../limits.ts";
import { refuse } from "../refusals.ts";
import { endOfLifetime } from "../retention/grace.ts";
import { roomLifetimeMs } from "../rooms/lifecycle.ts";
import { type Expiring, type Note, noteId, type Policy, type Totals } from "../rows.ts";

// How a note is stored, counted and aged. Who may write one is decided elsewhere.

/** A room's owner, allow-list and topic expire together. A write to the room or to any of them keeps all three. */
export const ROOM_NOTES: readonly string[] = [ROOM_OWNERS, ROOM_ALLOW, TOPICS];

/** What a note's expiry depends on. The rules pass their draft, and a read passes the rows that it has fetched. */
export interface LifetimeContext {
  notes: { get(id: string): Note | undefined };
  rooms: { get(name: string): Expiring | undefined };
  reapedRooms: { get(name: string): Expiring | undefined };
  policies: { get(room: string): Policy | undefined };
  limits: Limits;
  totals: Pick<Totals, "graceFrom">;
}

export interface NoteContent {
  value: string;
  ttlMs?: number | undefined;
  signature?: Signature | undefined;
  /** The name of the caller's token. */
  by?: string | undefined;
  body?: { text: string; bytes: number; sha256: string } | undefined;
}

const sizeOf = (note: Pick<Note, "value" | "bodyBytes"> | undefined): number =>
  note ? Buffer.byteLength(note.value) + (note.bodyBytes ?? 0) : 0;

/** A note is gone from the moment that its `ttl` ends, however late upkeep deletes its row. */
export function liveNote(note: Note | undefined, now: number): Note | undefined {
  return note && (note.expiresAt === null || note.expiresAt > now) ? note : undefined;
}

export function findNote(draft: Draft, ns: string, key: string): Note | undefined {
  return liveNote(draft.notes.get(noteId(ns, key)), draft.now);
}

export function checkNoteSpace(draft: Draft, ns: string, key: string, content: NoteContent): void {
  const { limits, totals } = draft;
  const row = draft.notes.get(noteId(ns, key));
  if (!row && (draft.namespaces.get(ns)?.notes ?? 0) >= limits.maxNotesPerNs) {
    throw refuse("note-limit", `${limits.maxNotesPerNs} notes in this namespace`);
  }
  if (!row && totals.notes >= limits.maxNotesTotal) {
    throw refuse("note-limit", `${limits.maxNotesTotal} notes across all namespaces`);
  }
  const growth = sizeOf({ value: content.value, bodyBytes: content.body?.bytes ?? null }) - sizeOf(row);
  if (growth > 0 && totals.noteBytes + growth > limits.maxTotalNoteBytes) {
    throw refuse("note-limit", `${limits.maxTotalNoteBytes} bytes of notes across all namespaces`);
  }
}

export function saveNote(
  draft: Draft,
  ns: string,
  key: string,
  { value, ttlMs, signature, by, body }: NoteContent,
): Note {
  const { now } = draft;
  const old = draft.notes.get(noteId(ns, key));
  const indexedAt = old?.indexedAt ?? now;
  draft.totals.needsBackfill ||= !isTeam(draft.limits);
  const note: Note = {
    value,
    rev: ++draft.totals.lastRev,
    expiresAt: ttlMs === undefined ? null : now + ttlMs,
    signature: signature ? `${signature.did} ${signature.nonce} ${signature.sig}` : null,
    writtenBy: by ?? null,
    bodyBytes: body?.bytes ?? null,
    bodySha256: body?.sha256 ?? null,
    task: isTeam(draft.limits) && !isPrivate(key) ? "open" : null,
    givenTo: old?.givenTo ?? null,
    givenRev: old?.givenRev ?? null,
    writtenAt: now,
    // Even if the clock steps back, upkeep must find a note that is due, and a lease that is dated in the future.
    indexedAt: ns === ROOM_OWNERS ? indexedAt : ttlMs === undefined ? Math.min(indexedAt, now) : now,
  };
  replaceNote(draft, ns, key, note);
  if (body) draft.noteBodies.set(noteId(ns, key), { rev: note.rev, json: JSON.stringify(body.text) });
  return note;
}

export function removeNote(draft: Draft, ns: string, key: string): void {
  replaceNote(draft, ns, key, undefined);
}

export function signatureOf({ signature }: Note): Signature | undefined {
  if (signature === null) return undefined;
  const [did = "", nonce = "", sig = ""] = signature.split(" ");
  return { did, nonce, sig };
}

function replaceNote(draft: Draft, ns: string, key: string, note: Note | undefined): void {
  const id = noteId(ns, key);
  const row = draft.notes.get(id);
  draft.notes.set(id, note);
  if (row?.bodySha256) draft.noteBodies.set(id, undefined);
  if (row && row.writtenAt > (note?.writtenAt ?? 0) && ROOM_NOTES.includes(ns)) {
    keepOwnerSince(draft, key, row.writtenAt);
    reindexRoomNotes(draft, key);
  }

  // A `room-nonce` note only shows a spent nonce, so it counts against the cap on nonces and not those on notes.
  if (ns === ROOM_NONCE) return;
  draft.totals.noteBytes += sizeOf(note) - sizeOf(row);
  const added = Number(note !== undefined) - Number(row !== undefined);
  if (added === 0) return;
  draft.totals.notes += added;
  const notes = (draft.namespaces.get(ns)?.notes ?? 0) + added;
  draft.namespaces.set(ns, notes > 0 ? { notes } : undefined);
}

/**
 * Deleting a room's topic must not make its owner expire sooner, so the time of the deleted note's last write is
 * saved in the owner note's `indexedAt`.
 */
function keepOwnerSince(draft: Draft, room: string, writtenAt: number): void {
  const id = noteId(ROOM_OWNERS, room);
  const owner = draft.notes.get(id);
  if (owner && owner.indexedAt < writtenAt) draft.notes.set(id, { ...owner, indexedAt: writtenAt });
}

/** Upkeep may have postponed these notes because the one just deleted kept them alive, so it must check them again. */
function reindexRoomNotes(draft: Draft, room: string): void {
  for (const id of [noteId(ROOM_ALLOW, room), noteId(TOPICS, room)]) {
    const note = draft.notes.get(id);
    if (note && note.indexedAt > note.writtenAt) draft.notes.set(id, { ...note, indexedAt: note.writtenAt });
  }
}

/** When a note goes if nobody writes. Infinite if it has no end of its own. */
export function noteGoesAt(world: LifetimeContext, ns: string, key: string, note: Note): number {
  if (ns === ROOM_NONCE) return Number.POSITIVE_INFINITY;
  const idleMs = retentionMs(world.limits.idleSeconds);
  const { totals } = world;
  if (note.expiresAt !== null || !ROOM_NOTES.includes(ns))
    return note.expiresAt ?? endOfLifetime(totals, note.writtenAt, idleMs);

  const room = world.rooms.get(key);
  const related = [
    room ?? world.reapedRooms.get(key),
    ...ROOM_NOTES.map((other) => world.notes.get(noteId(other, key))),
  ];
  // A room that an operator keeps for longer must not lose its owner meanwhile.
  const roomGoesAt = room
    ? endOfLifetime(totals, room.writtenAt, roomLifetimeMs(false, world.limits, world.policies.get(key)))
    : 0;
  const ownerKeptSince = world.notes.get(noteId(ROOM_OWNERS, key))?.indexedAt ?? 0;
  const lastWrite = Math.max(ownerKeptSince, ...related.map((row) => row?.writtenAt ?? 0));
  return Math.max(roomGoesAt, endOfLifetime(totals, lastWrite, idleMs));
}
