import { ROOM_NONCE } from "../../protocol/names.ts";
import type { Draft, DraftTable } from "../draft.ts";
import { BYTES_PER_SLICE, retentionMs, trimsWhenFull } from "../limits.ts";
import { noteGoesAt, ROOM_NOTES, removeNote } from "../notes/lifecycle.ts";
import { ownerOf, ownershipScope } from "../notes/ownership.ts";
import { dropSlice, slicesToDrop } from "../rooms/large-rooms.ts";
import { dropOldest, reapRoom, roomLifetimeMs, shrinkRoom, TRIM_UNFINISHED } from "../rooms/lifecycle.ts";
import { WRITE_ID_MS } from "../rooms/write-ids.ts";
import { type Filed, parseNoteId, type Room } from "../rows.ts";
import { DAY_MS } from "../token-bucket.ts";
import { CLOCK_TOLERANCE_MS, endOfLifetime, expiryCutoff } from "./grace.ts";

// Writes wait while a slice runs, so each task of a slice stops at this bound, or at `BYTES_PER_SLICE`.
const ROWS_PER_SLICE = 256;

export interface UpkeepReport {
  /** Whether the slice found work. If so, there may be more. */
  busy: boolean;
  /** Whether ephemeral text was deleted, which the engine then wipes from its logs. */
  expiredText: boolean;
  /** Nonces and reaped rooms dropped before their time, because of the cap. */
  forgottenEarly: number;
}

/** One bounded slice of everything that time, rather than a caller, changes. It needs a draft of its own. */
export function upkeep(draft: Draft): UpkeepReport {
  const expiredText = expireRecords(draft);
  const { visited, forgottenEarly } = forgetOldest(draft);
  const work = [
    reapIdleRooms(draft, true),
    reapIdleRooms(draft, false),
    applyPolicies(draft),
    endLeases(draft),
    expireNotes(draft),
    bringBackLeases(draft),
    forgetWriteIds(draft),
    shrinkLargest(draft),
  ];
  return { busy: expiredText || visited || work.includes(true), expiredText, forgottenEarly };
}

/** Visits the rooms that still exist, until enough bytes have been dropped for one slice. */
function visitRooms(draft: Draft, names: string[], visit: (name: string, room: Room) => void): boolean {
  const stopAtBytes = draft.totals.roomBytes - BYTES_PER_SLICE;
  for (const name of names) {
    const room = draft.rooms.get(name);
    if (room && draft.totals.roomBytes > stopAtBytes) visit(name, room);
  }
  return names.length > 0;
}

function expireRecords(draft: Draft): boolean {
  const ttlMs = retentionMs(draft.limits.ephemeralTtlSeconds);
  const until = draft.now - ttlMs;
  // Text from a clock that was far ahead, and has been corrected, would otherwise stay until that day came.
  const after = draft.now + Math.max(ttlMs, CLOCK_TOLERANCE_MS);
  const names = [
    ...draft.source.due("expiringRooms", until, ROWS_PER_SLICE),
    ...draft.source.ahead("expiringRooms", after, ROWS_PER_SLICE),
  ];
  return visitRooms(draft, names, (name, room) =>
    dropOldest(
      draft,
      name,
      room,
      ({ at }, bytes) => (at <= until || at > after) && room.bytes - bytes < BYTES_PER_SLICE,
    ),
  );
}

function reapIdleRooms(draft: Draft, lone: boolean): boolean {
  const lifetimeMs = roomLifetimeMs(lone, draft.limits);
  const until = expiryCutoff(draft, lifetimeMs);
  return visitRooms(
    draft,
    draft.source.due(lone ? "loneRooms" : "busyRooms", until, ROWS_PER_SLICE),
    (name, room) => {
      const policy = draft.policies.get(name);
      if (room.writtenAt > expiryCutoff(draft, roomLifetimeMs(lone, draft.limits, policy))) {
        return draft.rooms.set(name, {
          ...room,
          filedAt: room.writtenAt > until ? room.writtenAt : draft.now,
        });
      }
      if (slicesToDrop(room) > 0) return void dropSlice(draft, { room: name });
      reapRoom(draft, name, room);
      const wentEarly =
        roomLifetimeMs(lone, draft.limits, policy) < roomLifetimeMs(false, draft.limits, policy);
      draft.totals[wentEarly ? "reapedStillborn" : "reapedIdle"]++;
    },
  );
}

/**
 * A policy can end a room before the index would bring it up, or shrink one that nobody writes to.
 * This also finishes a trim that was too large for the write that began it.
 */
function applyPolicies(draft: Draft): boolean {
  const { source, totals, now } = draft;
  // A room is put off by a day at most, so one that is further ahead was dated by a clock that was wrong.
  const names = [
    ...source.due("roomsWithPolicy", now, ROWS_PER_SLICE),
    ...source.ahead("roomsWithPolicy", now + DAY_MS + CLOCK_TOLERANCE_MS, ROWS_PER_SLICE),
  ];
  return visitRooms(draft, names, (name, room) => {
    const policy = draft.policies.get(name);
    if (policy?.frozen) return draft.rooms.set(name, { ...room, policyDueAt: null });
    const idleAt = endOfLifetime(totals, room.writtenAt, retentionMs(policy?.idleSeconds ?? 0));
    // The server's own ring only applies to a room once it is written.
    const isBeingTrimmed = room.policyDueAt === TRIM_UNFINISHED;
    const maxBytes = policy?.maxBytes ?? (isBeingTrimmed ? draft.limits.maxRoomBytes : room.bytes);
    if (idleAt <= now) {
      if (slicesToDrop(room) > 0) return void dropSlice(draft, { room: name });
      reapRoom(draft, name, room);
      totals.reapedIdle++;
    } else if (room.sizeClass > 0 && room.bytes > maxBytes) {
      shrinkRoom(draft, name, room, Math.max(maxBytes, room.bytes - BYTES_PER_SLICE));
    } else {
      const policyDueAt = Number.isFinite(idleAt) ? Math.min(idleAt, now + DAY_MS) : null;
      draft.rooms.set(name, { ...room, policyDueAt });
    }
  });
}

function shrinkLargest(draft: Draft): boolean {
  const isOverBudget = (): boolean =>
    trimsWhenFull(draft.limits) && draft.totals.roomBytes >= draft.limits.maxTotalRoomBytes;
  return visitRooms(draft, isOverBudget() ? draft.source.largestRooms(ROWS_PER_SLICE) : [], (name, room) => {
    if (isOverBudget()) shrinkRoom(draft, name, room, room.bytes - 1);
  });
}

function endLeases(draft: Draft): boolean {
  const ended = draft.source.due("expiringNotes", draft.now, ROWS_PER_SLICE).map(parseNoteId);
  for (const { ns, key } of ended) removeNote(draft, ns, key);
  return ended.length > 0;
}

/** A lease from a clock that was far ahead starts again, since it would otherwise be held until that day came. */
function bringBackLeases(draft: Draft): boolean {
  const { now } = draft;
  const ids = draft.source.ahead("notes", now + CLOCK_TOLERANCE_MS, ROWS_PER_SLICE);
  for (const id of ids) {
    const note = draft.notes.get(id);
    if (!note) continue;
    const lease = note.expiresAt !== null && {
      writtenAt: now,
      expiresAt: now + note.expiresAt - note.writtenAt,
    };
    draft.notes.set(id, { ...note, ...lease, filedAt: now });
  }
  return ids.length > 0;
}

/** They have a cap of their own, the size of the one on nonces, so that they can never push a nonce out. */
function forgetWriteIds(draft: Draft): boolean {
  const excess = Math.min(ROWS_PER_SLICE, draft.totals.writeIds - draft.limits.maxNonces);
  const keys =
    excess > 0
      ? draft.source.due("writeIds", Number.MAX_SAFE_INTEGER, excess)
      : draft.source.due("writeIds", expiryCutoff(draft, WRITE_ID_MS), ROWS_PER_SLICE);
  for (const key of keys) draft.writeIds.set(key, undefined);
  draft.totals.writeIds -= keys.length;
  return keys.length > 0;
}

function expireNotes(draft: Draft): boolean {
  const idleMs = retentionMs(draft.limits.idleSeconds);
  const ids = draft.source.due("notes", expiryCutoff(draft, idleMs), ROWS_PER_SLICE);
  for (const id of ids) {
    const note = draft.notes.get(id);
    if (!note) continue;
    const { ns, key } = parseNoteId(id);
    const isOrphan =
      ns === ROOM_NONCE && !ownerOf(draft, key) && !draft.source.hasNonces(ownershipScope(key));
    const goesAt = isOrphan
      ? endOfLifetime(draft.totals, note.writtenAt, idleMs)
      : noteGoesAt(draft, ns, key, note);
    // A `ttl` can outlast an idle time that was lowered since. Filing the note now leaves it to its own index.
    const filedAt = note.expiresAt === null ? Math.min(draft.now, goesAt - idleMs) : draft.now;
    if (goesAt > draft.now) draft.notes.set(id, { ...note, filedAt });
    else for (const each of ROOM_NOTES.includes(ns) ? ROOM_NOTES : [ns]) removeNote(draft, each, key);
  }
  return ids.length > 0;
}

/** Forgets spent nonces and reaped rooms that are past their time or, oldest first, past their cap. */
function forgetOldest(draft: Draft): { visited: boolean; forgottenEarly: number } {
  const { limits, totals } = draft;
  const until = expiryCutoff(draft, retentionMs(limits.nonceRetentionSeconds));
  const isOverCap = (): boolean => totals.remembered > limits.maxNonces;
  const candidates = (["nonces", "reapedRooms"] as const)
    .flatMap((name) => {
      const table: DraftTable<Filed> = draft[name];
      const keys = draft.source.due(name, isOverCap() ? Number.MAX_SAFE_INTEGER : until, ROWS_PER_SLICE);
      return keys.map((key) => ({ table, key, row: table.get(key) as Filed }));
    })
    .sort((a, b) => a.row.filedAt - b.row.filedAt)
    .slice(0, ROWS_PER_SLICE);

  let forgottenEarly = 0;
  // A row that is filed again may still be older than the candidates after it. They must wait for it.
  let oldestRefiled = Number.POSITIVE_INFINITY;
  for (const { table, key, row } of candidates) {
    if (row.writtenAt > row.filedAt) {
      table.set(key, { ...row, filedAt: row.writtenAt });
      oldestRefiled = Math.min(oldestRefiled, row.writtenAt);
    } else if (row.filedAt <= until || (isOverCap() && row.filedAt <= oldestRefiled)) {
      table.set(key, undefined);
      totals.remembered--;
      if (row.filedAt > until) forgottenEarly++;
    }
  }
  return { visited: candidates.length > 0, forgottenEarly };
}
