import { ROOM_NONCE } from "../../protocol/names.ts";
import { nonceExceeds, type Signature } from "../../protocol/signing.ts";
import type { Draft } from "../draft.ts";
import { spendNonce } from "../nonces.ts";
import { findNote, saveNote } from "../notes/lifecycle.ts";
import { ANY_SIGNER, ownershipScope } from "../notes/ownership.ts";
import { createRoom, growRoom } from "../rooms/lifecycle.ts";
import { type LifetimeCounter, type NewRecord, nonceId } from "../rows.ts";

// Stores another server's data as it is. Caps and rings do not apply, and idle times start now. Nothing that the
// store already has is replaced, so an import can be run again.

export interface ImportedRecord extends NewRecord {
  /** Without `sig` if the old server did not keep it. */
  signature?: (Omit<Signature, "sig"> & { sig?: string | undefined }) | undefined;
}

export type ImportItem =
  /** The records' seqs must be above the room's `head`. */
  | { type: "records"; room: string; generation: number; records: ImportedRecord[] }
  | { type: "note"; ns: string; key: string; value: string }
  | { type: "reaped"; room: string; generation: number; head: number }
  | { type: "counters"; counters: Partial<Record<LifetimeCounter, number>> };

export interface Import {
  kind: "import";
  items: ImportItem[];
}

export type Imported = ("added" | "same" | "differs")[];

export function importItems(draft: Draft, { items }: Import): Imported {
  return items.map((item) => {
    if (item.type === "note") return importNote(draft, item.ns, item.key, item.value);
    if (item.type === "records") return importRecords(draft, item.room, item.generation, item.records);
    if (item.type === "reaped") {
      if (draft.rooms.get(item.room) ?? draft.reapedRooms.get(item.room)) return "same";
      draft.reapedRooms.set(item.room, {
        generation: item.generation,
        head: item.head,
        writtenAt: draft.now,
        indexedAt: draft.now,
      });
      draft.totals.remembered++;
      return "added";
    }
    for (const [name, count] of Object.entries(item.counters) as [LifetimeCounter, number][]) {
      draft.totals[name] = Math.max(draft.totals[name], count);
    }
    return "added";
  });
}

function importNote(draft: Draft, ns: string, key: string, value: string): Imported[number] {
  // The Python server had one nonce for all owners of a room, so every key must now exceed it.
  if (ns === ROOM_NONCE && /^\d{1,19}$/.test(value)) {
    raiseNonce(draft, nonceId(ownershipScope(key), ANY_SIGNER), BigInt(value).toString());
  }
  const current = findNote(draft, ns, key);
  if (current) return current.value === value ? "same" : "differs";
  saveNote(draft, ns, key, { value });
  return "added";
}

function importRecords(
  draft: Draft,
  name: string,
  generation: number,
  records: ImportedRecord[],
): Imported[number] {
  const firstSeq = records[0]?.seq ?? 0;
  const existing = draft.rooms.get(name);
  if (firstSeq <= ((existing ?? draft.reapedRooms.get(name))?.head ?? 0)) return "differs";
  let room = existing ?? { ...createRoom(draft, name), generation, head: firstSeq - 1, oldestSeq: firstSeq };
  for (const { signature, ...record } of records) {
    room = growRoom(draft, name, room, record);
    if (signature)
      raiseNonce(draft, nonceId(name, signature.did), signature.nonce, signature.sig, record.seq);
  }
  return "added";
}

function raiseNonce(draft: Draft, id: string, nonce: string, sig = "", seq?: number): void {
  const last = draft.nonces.get(id)?.nonce;
  if (last === undefined || nonceExceeds(nonce, last)) spendNonce(draft, id, { nonce, sig }, seq);
}
