import { ROOM_NONCE } from "../../protocol/names.ts";
import type { Draft, DraftTable } from "../draft.ts";
import { BYTES_PER_SLICE, retentionMs, trimsWhenFull } from "../limits.ts";
import { noteGoesAt, ROOM_NOTES, removeNote } from "../notes/lifecycle.ts";
import { ownerOf, ownershipScope } from "../notes/ownership.ts";
import { dropSlice, slicesToDrop } from "../rooms/large-rooms.ts";
import { dropOldest, reapRoom, roomLifetimeMs, shrinkRoom, TRIM_UNFINISHED } from "../rooms/lifecycle.ts";
import { WRITE_ID_MS } from "../rooms/write-ids.ts";
import { type Expiring, parseNoteId, type Room } from "../rows.ts";
import { endClaims } from "../team/claims.ts";
import { deliverBackfilled } from "../team/feed.ts";
import { DAY_MS } from "../token-bucket.ts";
import { CLOCK_TOLERANCE_MS, endOfLifetime, expiryCutoff } from "./grace.ts";

// Writes wait while a slice runs, so each task handles at most this many rows, or `BYTES_PER_SLICE`.
const ROWS_PER_SLICE = 256;

export interface UpkeepReport {
  /** Whether the slice found work. If so, there may be more. */
  busy: boolean;
  /** Whether ephemeral text was deleted, which the engine must then wipe from its files. */
  expiredText: boolean;
  /** Nonces and reaped rooms dropped before their time, because of the cap. */
  forgottenEarly: number;
}

/** Does one bounded slice of all expiry and trimming. It must run in a draft of its own. */
export function upkeep(draft: Draft): UpkeepReport {
  // This takes a whole slice, so that no message is put into an inbox by the commit that deletes it.
  if (deliverBackfilled(draft)) return { busy: true, expiredText: false, forgottenEarly: 0 };
  const expiredText = expireRecords(draft);
  const { visited, forgottenEarly } = forgetOldest(draft);
  const work = [
    reapIdleRooms(draft, true),
    reapIdleRooms(draft, false),
    applyPolicies(draft),
    endLeases(draft),
    expireNotes(draft),
    redateFutureLeases(draft),
    forgetWriteIds(draft),
    shrinkLargest(draft),
    endClaims(draft, ROWS_PER_SLICE),
  ];
  return { busy: expiredText || visited || work.includes(true), expiredText, forgottenEarly };
}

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
  // Text that a wrong clock dated far in the future is dropped too. It would otherwise stay until that date.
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

function reapIdleRooms(draft: Draft, isSingle: boolean): boolean {
  const until = expiryCutoff(draft, roomLifetimeMs(isSingle, draft.limits));
  const names = draft.source.due(isSingle ? "singleMessageRooms" : "otherRooms", until, ROWS_PER_SLICE);
  return visitRooms(draft, names, (name, room) => {
    const policy = draft.policies.get(name);
    const lifetimeMs = roomLifetimeMs(isSingle, draft.limits, policy);
    if (room.writtenAt > expiryCutoff(draft, lifetimeMs))
      return draft.rooms.set(name, {
        ...room,
        indexedAt: room.writtenAt > until ? room.writtenAt : draft.now,
      });
    if (slicesToDrop(room) > 0) return void dropSlice(draft, { room: name });
    reapRoom(draft, name, room);
    const wentEarly = lifetimeMs < roomLifetimeMs(false, draft.limits, policy);
    draft.totals[wentEarly ? "reapedStillborn" : "reapedIdle"]++;
  });
}

/**
 * Applies each room's own retention and size, which the other indexes know nothing of. It also finishes a trim that
 * was too large for the write that began it.
 */
function applyPolicies(draft: Draft): boolean {
  const { source, totals, now } = draft;
  // A room is never postponed by more than a day, so one that is due later than that was dated by a wrong clock.
  const names = [
    ...source.due("roomsWithPolicy", now, ROWS_PER_SLICE),
    ...source.ahead("roomsWithPolicy", now + DAY_MS + CLOCK_TOLERANCE_MS, ROWS_PER_SLICE),
  ];
  return visitRooms(draft, names, (name, room) => {
    const policy = draft.policies.get(name);
    if (policy?.frozen) return draft.rooms.set(name, { ...room, policyDueAt: null });
    const idleAt = endOfLifetime(totals, room.writtenAt, retentionMs(policy?.idleSeconds ?? 0));
    // Only a write starts a trim to the server's cap on room size. Upkeep just finishes one.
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

/** Restarts each lease that a wrong clock dated in the future. It would otherwise be held until that date. */
function redateFutureLeases(draft: Draft): boolean {
  const { now } = draft;
  const ids = draft.source.ahead("notes", now + CLOCK_TOLERANCE_MS, ROWS_PER_SLICE);
  for (const id of ids) {
    const note = draft.notes.get(id);
    if (!note) continue;
    const lease = note.expiresAt !== null && {
      writtenAt: now,
      expiresAt: now + note.expiresAt - note.writtenAt,
    };
    draft.notes.set(id, { ...note, ...lease, indexedAt: now });
  }
  return ids.length > 0;
}

/** Write ids are counted apart from nonces, against a cap of the same size, so that they can never push a nonce out. */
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
    // A note with a `ttl` ends by that alone, so it is moved to the end of this index.
    const indexedAt = note.expiresAt === null ? Math.min(draft.now, goesAt - idleMs) : draft.now;
    if (goesAt > draft.now) draft.notes.set(id, { ...note, indexedAt });
    else for (const each of ROOM_NOTES.includes(ns) ? ROOM_NOTES : [ns]) removeNote(draft, each, key);
  }
  return ids.length > 0;
}

/** Deletes the rows of used nonces and reaped rooms when they expire, or sooner if there are too many. */
function forgetOldest(draft: Draft): { visited: boolean; forgottenEarly: number } {
  const { limits, totals } = draft;
  const until = expiryCutoff(draft, retentionMs(limits.nonceRetentionSeconds));
  const isOverCap = (): boolean => totals.remembered > limits.maxNonces;
  const candidates = (["nonces", "reapedRooms"] as const)
    .flatMap((name) => {
      const table: DraftTable<Expiring> = draft[name];
      const keys = draft.source.due(name, isOverCap() ? Number.MAX_SAFE_INTEGER : until, ROWS_PER_SLICE);
      return keys.map((key) => ({ table, key, row: table.get(key) as Expiring }));
    })
    .sort((a, b) => a.row.indexedAt - b.row.indexedAt)
    .slice(0, ROWS_PER_SLICE);

  let forgottenEarly = 0;
  // A row that was written again since it was indexed is only reindexed here. To keep eviction oldest first,
  // no row newer than that one is evicted in this pass.
  let oldestReindexed = Number.POSITIVE_INFINITY;
  for (const { table, key, row } of candidates) {
    if (row.writtenAt > row.indexedAt) {
      table.set(key, { ...row, indexedAt: row.writtenAt });
      oldestReindexed = Math.min(oldestReindexed, row.writtenAt);
    } else if (row.indexedAt <= until || (isOverCap() && row.indexedAt <= oldestReindexed)) {
      table.set(key, undefined);
      totals.remembered--;
      if (row.indexedAt > until) forgottenEarly++;
    }
  }
  return { visited: candidates.length > 0, forgottenEarly };
}
