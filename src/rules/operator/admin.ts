import type { ErasureJson, RecordId } from "../../protocol/admin.ts";
import { isOwnable, isPrivate, ROOM_ALLOW, ROOM_OWNERS } from "../../protocol/names.ts";
import { decodeRecord, redactRecord } from "../../protocol/record.ts";
import { digest } from "../digest.ts";
import type { Draft, DraftTable } from "../draft.ts";
import { isTeam } from "../limits.ts";
import { findNote, removeNote, saveNote } from "../notes/lifecycle.ts";
import { ownerOf, settleOwnership } from "../notes/ownership.ts";
import { refuse } from "../refusals.ts";
import { reapRoom, roomLifetimeMs, saveRoom } from "../rooms/lifecycle.ts";
import type { ControlTable, Policy, Rows, Token } from "../rows.ts";
import { seeName } from "../team/names.ts";

// The operator's actions. The HTTP layer has already checked the form of their arguments.

/** The most tokens, the most bans and the most room policies. Every server holds all of them in memory. */
export const MAX_CONTROLS = 10_000;

const NO_POLICY: Policy = { frozen: 0, idleSeconds: null, maxBytes: null };

const ACTIONS = {
  "create-token"(draft: Draft, { name, token }: { name: string; token: Omit<Token, "createdAt"> }): void {
    if (draft.tokens.get(name))
      throw refuse(
        "admin-conflict",
        `a token named ${name} exists. Revoke it first, or choose another name.`,
      );
    addControl(draft, "tokens", name, { ...token, createdAt: draft.now });
    if (isTeam(draft.limits)) seeName(draft, name, 0);
  },

  "rotate-token"(draft: Draft, { name, hash }: { name: string; hash: string }): void {
    const token = draft.tokens.get(name);
    if (!token) throw refuse("admin-not-found", `token named ${name}`);
    draft.tokens.set(name, { ...token, hash });
  },

  "revoke-token"(draft: Draft, { name }: { name: string }): void {
    removeControl(draft.tokens, name, `token named ${name}`);
    draft.tokenUses.set(name, undefined);
  },

  ban(draft: Draft, { target }: { target: string }): void {
    if (!draft.bans.get(target)) addControl(draft, "bans", target, { createdAt: draft.now });
  },

  unban(draft: Draft, { target }: { target: string }): void {
    removeControl(draft.bans, target, `ban on ${target}`);
  },

  // These three count an erasure even when their target is gone, because the files may still hold its text.

  redact(draft: Draft, args: RecordId | { records: RecordId[] }): ErasureJson {
    const named = "records" in args ? args.records : [args];
    const distinct = new Map(named.map(({ room, seq }) => [`${room}/${seq}`, { room, seq }]));
    // Everything is looked up before the first check, so that PostgreSQL can fetch it together.
    const targets = Array.from(distinct.values(), (id) => {
      const room = draft.rooms.get(id.room);
      const head = (room ?? draft.reapedRooms.get(id.room))?.head ?? 0;
      return { id, head, line: room && id.seq <= head ? draft.source.line(room.id, id.seq) : undefined };
    });
    const unknown = targets.find(({ id, head }) => id.seq > head)?.id;
    if (unknown)
      throw refuse("admin-not-found", `record ${unknown.seq} in ${forTheLog("room", unknown.room)}`);

    const gone: RecordId[] = [];
    for (const { id, line } of targets) {
      const room = draft.rooms.get(id.room);
      if (!room || line === undefined) {
        gone.push(id);
        continue;
      }
      const redacted = redactRecord(decodeRecord(line));
      draft.rewritten.push({ roomId: room.id, seq: id.seq, line: redacted });
      // A record's size includes its body, which goes too.
      const [old] = draft.source.recordSizes(room.id, id.seq, 1);
      const bytes = room.bytes - (old?.bytes ?? 0) + Buffer.byteLength(redacted) + 1;
      saveRoom(draft, id.room, { ...room, bytes, edits: room.edits + 1 });
    }
    draft.totals.erasures++;
    return gone.length > 0 ? { gone } : {};
  },

  "delete-room"(draft: Draft, { room: name }: { room: string }): ErasureJson {
    const room = draft.rooms.get(name);
    if (room) reapRoom(draft, name, room);
    draft.totals.erasures++;
    return room ? {} : { absent: true };
  },

  "delete-note"(draft: Draft, { ns, key }: { ns: string; key: string }): ErasureJson {
    const note = findNote(draft, ns, key);
    // A note whose `ttl` has ended is not found, but keeps its row until the next upkeep.
    removeNote(draft, ns, key);
    draft.totals.erasures++;
    return note ? {} : { absent: true };
  },

  freeze(draft: Draft, { room }: { room: string }): void {
    changePolicy(draft, room, { frozen: 1 });
  },

  unfreeze(draft: Draft, { room }: { room: string }): void {
    if (!draft.policies.get(room)?.frozen) throw refuse("admin-not-found", "frozen room of that name");
    changePolicy(draft, room, { frozen: 0 });
  },

  "set-retention"(draft: Draft, { room, ...retention }: { room: string } & Omit<Policy, "frozen">): void {
    changePolicy(draft, room, retention);
  },

  /** `null` leaves the room without an owner. */
  "set-owner"(
    draft: Draft,
    { room, did }: { room: string; did: string | null },
  ): { previous: string | null } {
    if (!isOwnable(room)) throw refuse("not-ownable", { room });
    const previous = ownerOf(draft, room) ?? null;
    if (did === null) for (const ns of [ROOM_OWNERS, ROOM_ALLOW]) removeNote(draft, ns, room);
    else {
      saveNote(draft, ROOM_OWNERS, room, { value: did });
      // The allow-list is emptied, because the old owner chose it and may be the reason for the change.
      settleOwnership(draft, room, previous !== did);
    }
    return { previous };
  },
};

export type AdminActionName = keyof typeof ACTIONS;
export type AdminArguments<Name extends AdminActionName> = Parameters<(typeof ACTIONS)[Name]>[1];

/** An operator's command. It runs in a draft of its own, because it may rewrite records that are already saved. */
export interface Administer {
  kind: "admin";
  action: AdminActionName;
  args: object;
}

/** The engine adds `wiped` and `obstacle`. */
export interface Administered extends ErasureJson {
  previous?: string | null;
}

export function administer(draft: Draft, { action, args }: Administer): Administered {
  const result =
    (ACTIONS[action] as (draft: Draft, args: object) => Administered | undefined)(draft, args) ?? {};
  draft.audit.push({ at: draft.now, json: JSON.stringify({ action, ...args, ...result }, forTheLog) });
  return result;
}

/** The audit log outlives the data, so it shows a private name only as a digest, and leaves out a token's hash. */
function forTheLog(member: string, value: unknown): unknown {
  if (member === "hash") return undefined;
  return ["room", "ns", "key"].includes(member) && isPrivate(String(value))
    ? `private:${digest(String(value)).slice(0, 8)}`
    : value;
}

function addControl<Name extends ControlTable>(
  draft: Draft,
  table: Name,
  key: string,
  row: Rows[Name],
): void {
  const tables: { [Each in ControlTable]: DraftTable<Rows[Each]> } = draft;
  if (!tables[table].get(key) && draft.source.keys(table).length >= MAX_CONTROLS) {
    throw refuse("admin-conflict", `there are already ${MAX_CONTROLS} ${table}. Remove one first.`);
  }
  tables[table].set(key, row);
}

function removeControl<Row>(table: DraftTable<Row>, key: string, what: string): void {
  if (!table.get(key)) throw refuse("admin-not-found", what);
  table.set(key, undefined);
}

function changePolicy(draft: Draft, name: string, change: Partial<Policy>): void {
  const { limits, now } = draft;
  const before = draft.policies.get(name);
  const policy = { ...NO_POLICY, ...before, ...change };
  if (policy.frozen || policy.idleSeconds !== null || policy.maxBytes !== null)
    addControl(draft, "policies", name, policy);
  else draft.policies.set(name, undefined);

  const room = draft.rooms.get(name);
  if (!room) return;
  // This is the grace rule for one room: a shorter lifetime starts now, so the change itself deletes nothing.
  const isShortened =
    roomLifetimeMs(room.isSingle === 1, limits, policy) < roomLifetimeMs(room.isSingle === 1, limits, before);
  saveRoom(draft, name, {
    ...room,
    writtenAt: isShortened ? Math.max(room.writtenAt, now) : room.writtenAt,
    // Upkeep may have put off its next look at the room under the old policy.
    indexedAt: Math.min(room.indexedAt, room.writtenAt),
    policyDueAt: now,
  });
}
