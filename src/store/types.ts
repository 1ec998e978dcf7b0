import type { Logger } from "pino";
import type { Limits } from "../rules/limits.ts";
import type { Extent, SeqRange } from "../rules/rooms/range.ts";
import type { ControlTable, Note, Room, Rows } from "../rules/rows.ts";
import type { Bucket, Rate } from "../rules/token-bucket.ts";
import type { StoredRecord } from "./read/stored-record.ts";
import type { Utf8 } from "./utf8.ts";

/** A room as readers see it, without its expired records. An absent room has one too. */
export interface RoomState extends Extent, Pick<Room, "generation" | "edits" | "restoredHead"> {
  /** When it goes if nobody writes. Infinite if it is absent or stays for ever. */
  expiresAt: number;
  exists: boolean;
  /** The store's timeline, which its sequence numbers belong to. */
  timeline: string;
}

export interface RoomPage {
  room: RoomState;
  /** The seqs that were read. `records` has those of them that are still stored. */
  range: SeqRange;
  records: readonly StoredRecord[];
  /** Set if the room is cached. It changes whenever the room does, so readers with the same one can share a reply. */
  version?: number | undefined;
}

/** The stored lines of a stretch of a room, separated by newlines. */
export interface Chunk {
  range: SeqRange;
  lines: Utf8;
  /** Whether some of these records were trimmed after the scan began. */
  overtaken: boolean;
}

export interface RoomScan {
  room: RoomState;
  /** In bounded slices, between which other requests are served. */
  chunks(range: SeqRange, order: "oldest-first" | "newest-first"): AsyncIterable<Chunk>;
}

export interface ListedRoom extends Pick<Room, "head" | "bytes" | "writtenAt"> {
  name: string;
  position: number;
  topic: string | null;
  window: Window;
}

/** Who wrote a room's newest records. */
export interface Window {
  records: number;
  /** Without repeats. */
  writers: readonly string[];
  /** How many of the newest records in a row are by the same writer. */
  unanswered: number;
}

export interface DirectorySelection {
  limit: number;
  /** Only rooms at a lower position. */
  below?: number | undefined;
  matches?: ((name: string, topic: string | null) => boolean) | undefined;
  /** Called before each slice but the first. It ends the search by throwing. */
  beforeSlice?: (() => void) | undefined;
}

export interface DirectoryPage {
  rooms: ListedRoom[];
  hasMore: boolean;
  /** If a search stopped at its bound: the `below` with which it goes on. */
  stoppedAt?: number | undefined;
}

export interface ReadNote {
  note: Note;
  /** When it goes if nobody writes. Infinite if never. */
  goesAt: number;
}

export interface KeySelection {
  prefix: string;
  after: string;
  limit: number;
}

export type Controls = { readonly [Name in ControlTable]: ReadonlyMap<string, Rows[Name]> };

export interface AuditEntry {
  id: number;
  at: number;
  json: string;
}

/** The audit log keeps this many entries, and drops the oldest. */
export const MAX_AUDIT_ENTRIES = 100_000;

export type Progress = (phase: string, done: number, total?: number) => void;

export interface StoreOptions {
  limits: Limits;
  clock: () => number;
  /** Milliseconds that never step. Without it, all the time that `clock` shows has passed. */
  steadyClock?: (() => number) | undefined;
  logger: Logger;
  /** Called after each batch of callers' writes is synced. */
  onBatch?: (writes: number, ms: number) => void;
  /** A long scan awaits this between slices, so that other work can run. */
  nextSlice: () => Promise<void>;
}

/** A timed snapshot of `/stats`, which the store keeps without looking into it. */
export interface Sample {
  at: number;
  json: string;
}

/** The rooms, by name, the notes, by id, and the team's channels that a commit changed, or `"all"` if an operator acted or the store has lost track. */
export type Changed =
  { rooms: readonly string[]; notes: readonly string[]; team?: readonly string[] | undefined } | "all";

/** Where servers that share a store keep their clients' buckets. */
export interface SharedBudgets {
  readonly servers: number;
  /** Takes as many whole tokens as there are, up to `wanted`. */
  take(name: string, rate: Rate, wanted: number, now: number): Promise<{ taken: number; left: Bucket }>;
}
