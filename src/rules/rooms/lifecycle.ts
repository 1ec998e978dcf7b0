import { hasClass, isEphemeral, isMailbox, isOwnable, isPrivate } from "../../protocol/names.ts";
import { encodeRecord, formatTimestamp, MAX_SEQ, type Members } from "../../protocol/record.ts";
import type { Signature } from "../../protocol/signing.ts";
import type { Draft } from "../draft.ts";
import { BYTES_PER_SLICE, isTeam, type Limits, retentionMs } from "../limits.ts";
import { CLOCK_TOLERANCE_MS } from "../retention/grace.ts";
import type { NewRecord, Policy, RecordSize, Room, Totals } from "../rows.ts";
import { deliver, isInFeed, nextPosition } from "../team/feed.ts";

// How a room is created, grown, trimmed and deleted. `say.ts` decides who may post.

export interface NewMessage {
  /** The nick, or the DID of a signed write. */
  from: string;
  text: string;
  signature?: Signature | undefined;
  members?: Members | undefined;
  /** `members.body` describes it. */
  body?: string | undefined;
}

export interface Said {
  seq: number;
  generation: number;
  /** The record's time. */
  at: number;
  /** `created` made the room too. `repeated` stored nothing, and describes the first write with this `id`. */
  effect: "appended" | "created" | "repeated";
  /** The names that it mentions and that nobody has used. */
  unknownNames?: string[];
}

/** A room's id and a `seq` must fit into one signed 64-bit key together. */
export const MAX_ROOM_ID = 2 ** 63 / (MAX_SEQ + 1) - 1;
const MAX_TRIM_STEP_BYTES = 64 * 1024;
const SIZE_CLASSES_PER_DOUBLING = 8;
/** The `policyDueAt` of a room that a write has left larger than its ring. Upkeep trims the rest at once. */
export const TRIM_UNFINISHED = 0;

/** How long a room lives after its last write. A frozen one stays, since nobody could write to keep it. */
export function roomLifetimeMs(isSingle: boolean, limits: Limits, policy?: Policy): number {
  if (policy?.frozen) return Number.POSITIVE_INFINITY;
  if (typeof policy?.idleSeconds === "number") return retentionMs(policy.idleSeconds);
  const idleMs = retentionMs(limits.idleSeconds);
  return isSingle ? Math.min(idleMs, retentionMs(limits.stillbornSeconds)) : idleMs;
}

/** Adds a record, creating the room if need be, and keeps the room within its ring. */
export function appendRecord(
  draft: Draft,
  name: string,
  { from, text, signature, members, body }: NewMessage,
): Said {
  const existing = draft.rooms.get(name);
  const room = existing ?? createRoom(draft, name);
  const seq = room.head + 1;
  const at = Math.max(draft.now, room.writtenAt);
  const record = {
    seq,
    ts: formatTimestamp(at),
    from,
    text,
    nonce: signature?.nonce,
    sig: signature?.sig,
    ...members,
  };
  const line = encodeRecord(record);
  const bodyJson = body === undefined ? undefined : JSON.stringify(body);
  const bytes = Buffer.byteLength(line) + 1 + Buffer.byteLength(bodyJson ?? "");
  const agesFrom = at - draft.now > CLOCK_TOLERANCE_MS ? draft.now : at;
  const position = isTeam(draft.limits) && isInFeed(name) ? nextPosition(draft, agesFrom) : undefined;
  if (position) deliver(draft, { roomId: room.id, position, at: agesFrom }, record);
  const grown = growRoom(draft, name, room, { seq, at: agesFrom, bytes, line, position, bodyJson });
  const ringBytes = draft.policies.get(name)?.maxBytes ?? draft.limits.maxRoomBytes;
  // A room can be far over a ring that was made smaller. Such a trim, and its memory, is too much for a write.
  if (room.bytes > ringBytes + BYTES_PER_SLICE)
    draft.rooms.set(name, { ...grown, policyDueAt: TRIM_UNFINISHED });
  else if (grown.bytes > ringBytes) shrinkRoom(draft, name, grown, ringBytes);
  return { seq, generation: room.generation, at, effect: existing ? "appended" : "created" };
}

export function growRoom(draft: Draft, name: string, room: Room, record: NewRecord): Room {
  draft.append(room.id, record);
  draft.totals.needsBackfill ||= record.position === undefined && isInFeed(name);
  const grown: Room = {
    ...room,
    head: record.seq,
    bytes: room.bytes + record.bytes,
    writtenAt: Math.max(draft.now, record.at, room.writtenAt),
    isSingle: draft.rooms.get(name) ? 0 : 1,
    position: room.position === null ? null : ++draft.totals.lastPosition,
    expiringSince: room.expiringSince ?? (isEphemeral(name) ? record.at : null),
  };
  saveRoom(draft, name, grown);
  return grown;
}

/**
 * Drops the oldest records until the room fits `maxBytes`, and up to a tenth more, so that the next append need not
 * trim again. The newest record always stays.
 */
export function shrinkRoom(draft: Draft, name: string, room: Room, maxBytes: number): void {
  const floorBytes = maxBytes - Math.min(maxBytes / 10, MAX_TRIM_STEP_BYTES);
  dropOldest(
    draft,
    name,
    room,
    (record, bytes) => record.seq < room.head && (bytes > maxBytes || bytes - record.bytes >= floorBytes),
  );
}

export function dropOldest(
  draft: Draft,
  name: string,
  room: Room,
  shouldDrop: (record: RecordSize, roomBytes: number) => boolean,
): void {
  let bytes = room.bytes;
  let oldest: RecordSize | undefined;
  for (const record of draft.records(room)) {
    if (!shouldDrop(record, bytes)) {
      oldest = record;
      break;
    }
    bytes -= record.bytes;
  }
  const expiringSince = oldest && isEphemeral(name) ? oldest.at : null;
  saveRoom(draft, name, { ...room, bytes, oldestSeq: oldest?.seq ?? room.head + 1, expiringSince });
}

/** Deletes a room and its records. Its last `seq` is remembered, so that a new room of that name continues from it. */
export function reapRoom(draft: Draft, name: string, { generation, head, writtenAt }: Room): void {
  saveRoom(draft, name, undefined);
  countRoom(draft.totals, name, -1);
  draft.reapedRooms.set(name, { generation, head, writtenAt, indexedAt: draft.now });
  draft.totals.remembered++;
}

/** A room with no record yet, to be saved with its first. */
export function createRoom(draft: Draft, name: string): Room {
  const { totals, now } = draft;
  const reaped = draft.reapedRooms.get(name);
  if (reaped) {
    draft.reapedRooms.set(name, undefined);
    totals.remembered--;
  }
  countRoom(totals, name, 1);
  // Ids wrap around like process ids, so none is reused until long after every cache has dropped it.
  do totals.lastRoomId = (totals.lastRoomId % MAX_ROOM_ID) + 1;
  while (draft.source.hasRoomId(totals.lastRoomId));
  const head = reaped?.head ?? 0;
  return {
    id: isEphemeral(name) ? -totals.lastRoomId : totals.lastRoomId,
    generation: (reaped?.generation ?? totals.restore?.at ?? 0) + 1,
    head,
    oldestSeq: head + 1,
    bytes: 0,
    sizeClass: 0,
    isSingle: 1,
    position: isPrivate(name) ? null : totals.lastPosition,
    expiringSince: null,
    edits: 0,
    restoredHead: 0,
    policyDueAt: draft.policies.get(name) ? now : null,
    writtenAt: reaped?.writtenAt ?? now,
    indexedAt: now,
  };
}

/** Saves a room and updates the totals of bytes. It sets `room.sizeClass` in place, so pass a fresh object. */
export function saveRoom(draft: Draft, name: string, room: Room | undefined): void {
  const growth = (room?.bytes ?? 0) - (draft.rooms.get(name)?.bytes ?? 0);
  draft.totals.roomBytes += growth;
  if (!isPrivate(name)) draft.totals.listedRoomBytes += growth;
  if (room) {
    room.sizeClass =
      room.oldestSeq < room.head ? Math.floor(Math.log2(room.bytes) * SIZE_CLASSES_PER_DOUBLING) : 0;
  }
  draft.rooms.set(name, room);
}

function countRoom(totals: Totals, name: string, change: 1 | -1): void {
  totals.rooms += change;
  if (!isPrivate(name)) totals.listedRooms += change;
  if (isMailbox(name)) totals.mailboxRooms += change;
  if (isOwnable(name)) totals.ownableRooms += change;
  if (isEphemeral(name)) totals.ephemeralRooms += change;
  if (!hasClass(name)) totals.openRooms += change;
}
