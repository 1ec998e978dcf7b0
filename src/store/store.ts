import type { Logger } from "pino";
import type { Command, ResultOf } from "../rules/commands.ts";
import type { Limits } from "../rules/limits.ts";
import type { Timeline } from "../rules/operator/restore.ts";
import type { Extent, Selection, SeqRange } from "../rules/rooms/range.ts";
import type { ControlTable, Note, Room, Rows, Totals } from "../rules/rows.ts";
import type { Bucket, Rate } from "../rules/token-bucket.ts";
import type { StoredRecord } from "./read/stored-record.ts";
import type { Utf8 } from "./utf8.ts";

/** A room as readers see it, without its expired records. An absent room has one too. */
export interface RoomState extends Extent {
  generation: number;
  /** When it goes if nobody writes. Infinite if it is absent or stays for ever. */
  expiresAt: number;
  exists: boolean;
  /** How many of its records have been rewritten. */
  edits: number;
  /** The store's timeline, which its sequence numbers belong to. */
  timeline: string;
  /** Its `head` in the backup that the store was last restored from; 0 if it was not in one. */
  restoredHead: number;
}

export interface RoomPage {
  room: RoomState;
  /** The sequence numbers that were asked for and that `records` holds all the survivors of. */
  range: SeqRange;
  records: readonly StoredRecord[];
  /** For a room that others are reading too: a number that stands for it in exactly this state. */
  version?: number | undefined;
}

/** The stored lines of a stretch of a room, separated by newlines. */
export interface Chunk {
  range: SeqRange;
  lines: Utf8;
  /** Whether a trim took records of this stretch after the scan began. */
  overtaken: boolean;
}

export interface RoomScan {
  room: RoomState;
  /** In bounded slices, between which other requests are served. */
  chunks(range: SeqRange, order: "oldest-first" | "newest-first"): AsyncIterable<Chunk>;
}

export interface ListedRoom extends Pick<Room, "head" | "bytes" | "writtenAt"> {
  name: string;
  /** Its place in the directory. A later write has a greater one. */
  position: number;
  topic: string | null;
  window: Window;
}

/** Who wrote a room's newest records. */
export interface Window {
  records: number;
  /** Each once. */
  writers: readonly string[];
  /** How many of the newest have one writer. */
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

/** Hears how far a long job has come in one of its phases. */
export type Progress = (phase: string, done: number, total?: number) => void;

/** What every engine is opened with. */
export interface StoreOptions {
  limits: Limits;
  clock: () => number;
  /** Milliseconds that never step. Without it, all the time that `clock` shows has passed. */
  steadyClock?: (() => number) | undefined;
  logger: Logger;
  /** Hears of each batch of callers' writes once it is synced. */
  onBatch?: (writes: number, ms: number) => void;
}

/** A timed snapshot of `/stats`, which the store keeps without looking into it. */
export interface Sample {
  at: number;
  json: string;
}

/** The rooms, by name, and notes, by id, that a commit changed, or `"all"` if an operator acted or the store has lost track. */
export type Changed = { rooms: readonly string[]; notes: readonly string[] } | "all";

/** Where servers that share a store keep their clients' buckets. */
export interface SharedBudgets {
  /** How many servers draw on them. */
  readonly servers: number;
  /** Takes as many whole tokens as there are, up to `wanted`. */
  take(name: string, rate: Rate, wanted: number, now: number): Promise<{ taken: number; left: Bucket }>;
}

/** What the server needs of storage. Nothing is readable, or announced, before it is durable. */
export interface Store {
  /**
   * If other servers share the store: resolves once reads, `controls` and listeners reflect all that any
   * of them acknowledged before this call.
   */
  catchUp(): Promise<void> | undefined;
  readonly sharedBudgets: SharedBudgets | undefined;
  /** Resolves once the write is synced. Rejects with a `Refusal`. A full queue still takes one write of each `client`. */
  write<C extends Command>(command: C, client?: string): Promise<ResultOf<C>>;
  readRoom(name: string, selection: Selection): Promise<RoomPage>;
  scanRoom(name: string): Promise<RoomScan>;
  /** Listed rooms, latest write first. */
  listRooms(selection: DirectorySelection): Promise<DirectoryPage>;
  readNote(ns: string, key: string): Promise<ReadNote | undefined>;
  /** Listed keys, ascending. */
  listKeys(ns: string, selection: KeySelection): Promise<string[]>;
  totals(): Promise<Totals>;
  /** How many notes the largest namespace has. */
  fullestNamespace(): Promise<number>;
  readonly controls: Controls;
  readonly timeline: Timeline;
  /** The newest entries with an id below `before`, oldest first. */
  audit(before: number, limit: number): Promise<AuditEntry[]>;
  /** The seed of the key that signs receipts, made at first start. */
  serverSeed(): Promise<Uint8Array>;
  /** Oldest first. */
  samples(): Promise<Sample[]>;
  /** Adds a sample and drops those from before `keepSince`. */
  addSample(sample: Sample, keepSince: number): Promise<void>;
  /** Saves the settings that the store was opened with, as those of its latest start. */
  rememberSettings(): Promise<void>;
  /** Expires and trims, in slices between writes, until nothing is due. */
  upkeep(): Promise<void>;
  /** A write is answered only after its listeners have heard of it. */
  onCommit(listener: (changed: Changed) => void): void;
  /** Finishes the queued writes first. */
  close(): Promise<void>;
}

/** A fault that stops a start, a backup or an import, and that the operator can mend. Its message is one line. */
export class StartupError extends Error {
  override readonly name = "StartupError";
}
