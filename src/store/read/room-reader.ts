import { retentionMs } from "../../rules/limits.ts";
import type { LifetimeContext } from "../../rules/notes/lifecycle.ts";
import type { Timeline } from "../../rules/operator/restore.ts";
import { endOfLifetime } from "../../rules/retention/grace.ts";
import { roomLifetimeMs } from "../../rules/rooms/lifecycle.ts";
import { type Selection, type SeqRange, selectRange } from "../../rules/rooms/range.ts";
import type { Room } from "../../rules/rows.ts";
import type { Queries, RoomChange } from "../engine.ts";
import type { Chunk, RoomPage, RoomScan, RoomState, StoreOptions } from "../types.ts";
import { detach, type Utf8 } from "../utf8.ts";
import { StoredRecord } from "./stored-record.ts";
import { type Tail, Tails } from "./tails.ts";

const CHUNK_BYTES = 64 * 1024;
const CHUNK_RECORDS = 2048;

type StoreState = Pick<LifetimeContext, "policies" | "totals"> & { timeline: Timeline };

/**
 * Reads rooms through the cache of their tails. A commit reaches the database a moment before this cache hears of it,
 * so every read stops at the cached row's `head`. Otherwise a reader could see a record, and then a lower `head`.
 */
export class RoomReader {
  readonly #queries: Queries;
  readonly #options: StoreOptions;
  readonly #state: StoreState;
  readonly #tails = new Tails();
  /** Loads in progress, so that all the waiters of one commit share one. A commit to the room removes its entry. */
  readonly #loadingTails = new Map<string, Promise<Tail | undefined>>();
  readonly #loadingRecords = new Map<string, Promise<StoredRecord[]>>();

  constructor(queries: Queries, options: StoreOptions, state: StoreState) {
    this.#queries = queries;
    this.#options = options;
    this.#state = state;
  }

  async read(name: string, selection: Selection): Promise<RoomPage> {
    const tail = this.#currentTail(name) ?? (await this.#loadTail(name));
    const room = tail ? this.#liveState(tail) : await this.#absentState(name);
    const range = selectRange(room, selection);
    if (!tail || range.first > range.last) return { room, range, records: [] };
    const records = Tails.slice(tail, range) ?? (await this.#loadRecords(tail, range));
    return { room, range, records, version: tail.version };
  }

  async scan(name: string): Promise<RoomScan> {
    const tail = this.#currentTail(name) ?? (await this.#loadTail(name));
    const room = tail ? this.#liveState(tail) : await this.#absentState(name);
    return { room, chunks: (range, order) => this.#chunks(tail, range, order === "newest-first") };
  }

  /** A caller has seen this `head` in the directory, so no later read may show a lower one. */
  dropStaleTail(name: string, head: number): void {
    if ((this.#tails.peek(name)?.room.head ?? head) < head) this.follow({ name });
  }

  isCached(name: string): boolean {
    return this.#tails.peek(name) !== undefined;
  }

  follow({ name, room, appended = [] }: RoomChange): void {
    this.#loadingTails.delete(name);
    const tail = this.#tails.peek(name);
    if (tail) this.#tails.follow(tail, room, appended);
    // A room that was just written is about to be read, so this counts towards caching it.
    else if (room) this.#tails.noteUse(room);
  }

  forget(): void {
    this.#loadingTails.clear();
    this.#tails.clear();
  }

  #currentTail(name: string): Tail | undefined {
    const tail = this.#tails.get(name);
    return tail && !this.#hasExpired(tail.room) ? tail : undefined;
  }

  #expiredUntil(): number {
    return this.#options.clock() - retentionMs(this.#options.limits.ephemeralTtlSeconds);
  }

  #hasExpired({ expiringSince }: Room): boolean {
    return expiringSince !== null && expiringSince <= this.#expiredUntil();
  }

  #loadTail(name: string): Promise<Tail | undefined> {
    const load = async (): Promise<Tail | undefined> => {
      const cached = this.#tails.peek(name);
      const stored = cached?.room ?? (await this.#queries.row("rooms", name));
      const room = stored && this.#hasExpired(stored) ? await this.#withoutExpired(stored) : stored;
      if (!room) return undefined;
      if (this.#loadingTails.get(name) !== loading || !(cached || this.#tails.noteUse(room)))
        return Tails.make(name, room);
      return this.#tails.set(Tails.make(detach(name), room, cached?.records.slice(), cached?.depth));
    };
    const loading: Promise<Tail | undefined> = shared(this.#loadingTails, name, load);
    return loading;
  }

  /** Hides records as soon as they expire, however late upkeep deletes them. */
  async #withoutExpired(room: Room): Promise<Room> {
    const until = this.#expiredUntil();
    const left = { first: room.oldestSeq, last: room.head };
    // The answer is nearly always at the start. After a stop it can be far into a large room, so this bisects.
    for (
      let first = left.first;
      left.last - left.first > 2 * CHUNK_RECORDS;
      first = Math.floor((left.first + left.last) / 2)
    ) {
      const live = await this.#queries.firstAfter(room.id, { first, last: first + CHUNK_RECORDS - 1 }, until);
      if (live) left.last = live.seq;
      else left.first = first + CHUNK_RECORDS;
    }
    const oldest = await this.#queries.firstAfter(room.id, left, until);
    return { ...room, oldestSeq: oldest?.seq ?? room.head + 1, expiringSince: oldest?.at ?? null };
  }

  #liveState({ name, room }: Tail): RoomState {
    const { generation, head, oldestSeq, edits, restoredHead } = room;
    const lifetimeMs = roomLifetimeMs(
      room.isSingle === 1,
      this.#options.limits,
      this.#state.policies.get(name),
    );
    const expiresAt = endOfLifetime(this.#state.totals, room.writtenAt, lifetimeMs);
    return {
      generation,
      head,
      oldestSeq,
      edits,
      timeline: this.#state.timeline.id,
      restoredHead,
      expiresAt,
      exists: true,
    };
  }

  async #absentState(name: string): Promise<RoomState> {
    const reaped = await this.#queries.row("reapedRooms", name);
    // If the room was created again between the two lookups, both missed it. Reporting head 0 would rewind its
    // readers.
    const revived = reaped ? undefined : await this.#queries.row("rooms", name);
    const generation = revived ? revived.generation - 1 : (reaped?.generation ?? 0);
    const head = revived ? revived.oldestSeq - 1 : (reaped?.head ?? 0);
    return {
      generation: Math.max(0, generation),
      head,
      oldestSeq: head + 1,
      edits: 0,
      timeline: this.#state.timeline.id,
      restoredHead: 0,
      expiresAt: Number.POSITIVE_INFINITY,
      exists: false,
    };
  }

  #loadRecords(tail: Tail, range: SeqRange): Promise<StoredRecord[]> {
    const { id, edits } = tail.room;
    return shared(this.#loadingRecords, `${id} ${edits} ${range.first} ${range.last}`, async () => {
      const lines = await this.#queries.lines(id, range);
      const records = lines === "" ? [] : lines.split("\n").map((line) => new StoredRecord(line as Utf8));
      this.#tails.offer(tail, range, records);
      return records;
    });
  }

  async *#chunks(tail: Tail | undefined, wanted: SeqRange, backwards: boolean): AsyncGenerator<Chunk> {
    if (!tail) return;
    const { name, room } = tail;
    const left = { first: Math.max(wanted.first, room.oldestSeq), last: Math.min(wanted.last, room.head) };
    while (left.first <= left.last) {
      const range = await this.#sliceOf(room, left, backwards);
      const lines = await this.#queries.lines(room.id, range);
      const current = lines.startsWith(`{"seq":${range.first},`)
        ? room
        : await this.#queries.row("rooms", name);
      yield { range, lines, overtaken: current?.id !== room.id || current.oldestSeq > range.first };
      if (backwards) left.last = range.first - 1;
      else left.first = range.last + 1;
      if (left.first <= left.last) await this.#options.nextSlice();
    }
  }

  async #sliceOf(room: Room, left: SeqRange, backwards: boolean): Promise<SeqRange> {
    const take = (count: number): SeqRange =>
      backwards
        ? { first: Math.max(left.first, left.last - count + 1), last: left.last }
        : { first: left.first, last: Math.min(left.last, left.first + count - 1) };
    if (room.bytes <= CHUNK_BYTES) return take(CHUNK_RECORDS);
    // The mean record size gives a first guess. It can be far off, so the true size is checked.
    let count = Math.min(
      CHUNK_RECORDS,
      Math.ceil((CHUNK_BYTES * (room.head - room.oldestSeq + 1)) / room.bytes),
    );
    while (count > 1 && (await this.#queries.size(room.id, take(count))) > 2 * CHUNK_BYTES) count >>= 1;
    return take(count);
  }
}

function shared<Value>(
  underWay: Map<string, Promise<Value>>,
  key: string,
  load: () => Promise<Value>,
): Promise<Value> {
  let loading = underWay.get(key);
  if (!loading) {
    const forget = (): unknown => underWay.get(key) === loading && underWay.delete(key);
    loading = load();
    underWay.set(key, loading);
    loading.then(forget, forget);
  }
  return loading;
}
