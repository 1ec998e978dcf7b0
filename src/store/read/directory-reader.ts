import { LRUCache } from "lru-cache";
import { locateFields } from "../../protocol/record.ts";
import type { Room } from "../../rules/rows.ts";
import type { DirectoryEntry, Queries } from "../engine.ts";
import type { DirectoryPage, DirectorySelection, ListedRoom, StoreOptions, Window } from "../types.ts";
import { detach } from "../utf8.ts";

/** A room's engagement figures cover its newest records: this many at most, and no more than `WINDOW_BYTES`. */
export const WINDOW_RECORDS = 200;
const WINDOW_BYTES = 64 * 1024;
const MAX_CACHED_WINDOWS = 1000;
const ROOMS_PER_SLICE = 1000;
/** One search looks at this many rooms. The next goes on from there. */
const MAX_EXAMINED_ROOMS = 10_000;

type RoomSize = Pick<Room, "id" | "head" | "oldestSeq" | "bytes">;

interface CachedWindow extends Window, Omit<RoomSize, "bytes"> {
  /** Of each record, newest first. */
  authors: string[];
  sizes: number[];
}

/** Lists rooms from the index of latest writes, so a page costs the same in a store of any size. */
export class DirectoryReader {
  readonly #queries: Queries;
  readonly #options: StoreOptions;
  readonly #windows = new LRUCache<string, CachedWindow>({ max: MAX_CACHED_WINDOWS });

  constructor(queries: Queries, options: StoreOptions) {
    this.#queries = queries;
    this.#options = options;
  }

  async list(selection: DirectorySelection): Promise<DirectoryPage> {
    const { limit, matches, beforeSlice } = selection;
    let below = selection.below ?? Number.MAX_SAFE_INTEGER;
    const found: DirectoryEntry[] = [];
    let examined = 0;
    let stoppedAt: number | undefined;
    // A search reads a page's worth first, since that is often enough.
    for (let count = limit + 1; ; count = ROOMS_PER_SLICE) {
      const entries = await this.#queries.directory(below, count, this.#options.clock());
      found.push(...entries.filter(([, name, topic]) => !matches || matches(name, topic)));
      if (found.length > limit || entries.length < count) break;
      below = entries.at(-1)?.[0] ?? 0;
      examined += count;
      if (examined >= MAX_EXAMINED_ROOMS) {
        stoppedAt = below;
        break;
      }
      await this.#options.nextSlice();
      beforeSlice?.();
    }
    const rooms: ListedRoom[] = [];
    for (const [position, name, topic, id, head, oldestSeq, bytes, writtenAt] of found.slice(0, limit)) {
      const cached = this.#windows.get(name);
      const known = cached?.id === id && cached.head <= head ? cached : undefined;
      const isCurrent = known?.head === head && known.oldestSeq === oldestSeq;
      const window = isCurrent ? known : await this.#extend(name, { id, head, oldestSeq, bytes }, known);
      rooms.push({ name, position, topic, head, bytes, writtenAt, window });
    }
    return { rooms, hasMore: found.length > limit, stoppedAt };
  }

  forget(): void {
    this.#windows.clear();
  }

  /** Finds who wrote a room's newest records. If an earlier answer is cached, only the records since then are read. */
  async #extend(name: string, room: RoomSize, known: CachedWindow | undefined): Promise<Window> {
    const { id, head, oldestSeq } = room;
    const most = Math.min(WINDOW_RECORDS, head - oldestSeq + 1);
    const oldestWanted = Math.max(head - most, known?.head ?? 0) + 1;
    const [authors, sizes]: [string[], number[]] = [[], []];
    let bytes = 0;
    const add = (author: string, size: number): void => {
      bytes += size;
      if (bytes > WINDOW_BYTES || authors.length === most) return;
      authors.push(author);
      sizes.push(size);
    };

    // V8 keeps a whole string alive for as long as a slice of it exists, so each name is copied out, once.
    const names = new Map<string, string>();
    const perFetch = Math.ceil((WINDOW_BYTES * (head - oldestSeq + 1)) / room.bytes) + 1;
    for (let last = head; last >= oldestWanted && bytes <= WINDOW_BYTES; last -= perFetch) {
      const lines = await this.#queries.lines(id, {
        first: Math.max(oldestWanted, last - perFetch + 1),
        last,
      });
      for (const line of lines === "" ? [] : lines.split("\n").reverse()) {
        const { from, fromEnd } = locateFields(line);
        const author = line.slice(from, fromEnd);
        let copy = names.get(author);
        if (copy === undefined) {
          copy = detach(author);
          names.set(copy, copy);
        }
        add(copy, line.length + 1);
      }
      // The fetch was sized by the room's mean record. If it was much larger than that, other requests run first.
      if (lines.length > 2 * WINDOW_BYTES) await this.#options.nextSlice();
    }
    for (const [index, author] of known?.authors.entries() ?? []) add(author, known?.sizes[index] ?? 0);

    const other = authors.findIndex((author) => author !== authors[0]);
    const unanswered = other === -1 ? authors.length : other;
    const writers = [...new Set(authors)];
    const window = { id, head, oldestSeq, authors, sizes, records: authors.length, writers, unanswered };
    this.#windows.set(name, window);
    return window;
  }
}
