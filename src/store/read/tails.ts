import { LRUCache } from "lru-cache";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { SeqRange } from "../../rules/rooms/range.ts";
import type { Room } from "../../rules/rows.ts";
import { toUtf8 } from "../utf8.ts";
import { StoredRecord } from "./stored-record.ts";

const MAX_CACHE_BYTES = 24 * 1024 * 1024;
/**
 * How many records a tail keeps: at least those of a write's reply, and at most a full page for a reader who is a
 * little behind.
 */
const DEPTH = { least: 20, most: MAX_LIMIT + 80 };
/** Old records are removed this many at a time, so that the array is not shifted at every write. */
const CUT_STEP = 8;
const MAX_SEEN_ROOMS = 512;
const MAX_TAIL_BYTES = 8 * 1024 * 1024;
const TAIL_OVERHEAD_BYTES = 400;

/** Estimates a cached record's memory: its line, its rendered text and the objects that hold them. */
const weigh = (record: StoredRecord): number => 2 * record.line.length + 160;
const totalWeight = (records: readonly StoredRecord[]): number =>
  records.reduce((sum, record) => sum + weigh(record), 0);

/** A room's row and its newest records, which run without a hole up to its head. */
export interface Tail {
  readonly name: string;
  readonly room: Room;
  /** A commit appends to this array in place, so it may extend past the `head` of an older `Tail` of the room. */
  readonly records: StoredRecord[];
  readonly bytes: number;
  /** How many records its readers have asked for. Keeping more would only fill the heap. */
  readonly depth: number;
  /** Given when it is cached, and different for every state of every room. */
  version: number | undefined;
}

export class Tails {
  readonly #cache = new LRUCache<string, Tail>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: (tail) => tail.bytes + TAIL_OVERHEAD_BYTES,
  });
  /** The ids of rooms that were lately used but not cached. */
  readonly #seen = new LRUCache<number, true>({ max: MAX_SEEN_ROOMS });

  #lastVersion = 0;

  /**
   * Makes a tail from `records`, which must end at the room's head. It drops those no longer stored, by changing the
   * array.
   */
  static make(
    name: string,
    room: Room,
    records: StoredRecord[] = [],
    depth = DEPTH.least,
    bytes = totalWeight(records),
  ): Tail {
    const stored = room.head - room.oldestSeq + 1;
    let dropped = 0;
    for (const record of records) {
      if (records.length - dropped <= stored && bytes <= MAX_TAIL_BYTES) break;
      bytes -= weigh(record);
      dropped++;
    }
    if (dropped > 0) records.splice(0, dropped);
    return { name, room, records, bytes, depth, version: undefined };
  }

  static slice({ records }: Tail, { first, last }: SeqRange): StoredRecord[] | undefined {
    const firstCached = records[0]?.seq ?? Number.POSITIVE_INFINITY;
    return first < firstCached ? undefined : records.slice(first - firstCached, last - firstCached + 1);
  }

  get(name: string): Tail | undefined {
    return this.#cache.get(name);
  }

  /** Does not count as a use. */
  peek(name: string): Tail | undefined {
    return this.#cache.peek(name);
  }

  /**
   * Records that a room was used without being cached.
   * @returns whether that also happened a short while ago. Only then is it worth caching, since rooms that are read
   * once, as by a crawler, would push out the busy ones.
   */
  noteUse({ id }: Room): boolean {
    const isRepeat = this.#seen.has(id);
    this.#seen.set(id, true);
    return isRepeat;
  }

  set(tail: Tail): Tail {
    tail.version ??= ++this.#lastVersion;
    this.#cache.set(tail.name, tail);
    return tail;
  }

  /** Adds records that were read from storage to a tail, if the tail is still current and they join up with it. */
  offer(tail: Tail, { first, last }: SeqRange, records: readonly StoredRecord[]): void {
    const missing = tail.room.head - last;
    if (this.peek(tail.name) !== tail || records.length !== last - first + 1 || missing > tail.records.length)
      return;
    // A tail can exist for a single waiter. It grows only if its older records are read repeatedly.
    if (!this.noteUse(tail.room)) return;
    const longer = records.concat(tail.records.slice(tail.records.length - missing)).slice(-DEPTH.most);
    const depth = Math.max(tail.depth, longer.length);
    this.set({ ...Tails.make(tail.name, tail.room, longer, depth), version: tail.version });
  }

  /** Appends a commit's records to a tail. If the commit changed the room in any other way, the tail is dropped. */
  follow(tail: Tail, room: Room | undefined, lines: readonly string[]): void {
    const { id, edits, head } = tail.room;
    if (room?.id === id && room.edits === edits && room.head === head + lines.length) {
      const appended = lines.map((line) => new StoredRecord(toUtf8(line)));
      const { name, records, depth } = tail;
      // Cut before appending, since the reply to the batch's first write needs the records that come before it.
      const excess = records.length - depth;
      const cutBytes = excess >= CUT_STEP ? totalWeight(records.splice(0, excess)) : 0;
      for (const record of appended) records.push(record);
      this.set(Tails.make(name, room, records, depth, tail.bytes - cutBytes + totalWeight(appended)));
    } else {
      this.#cache.delete(tail.name);
      this.noteUse(tail.room);
    }
  }

  clear(): void {
    this.#cache.clear();
  }
}
