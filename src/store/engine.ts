import type { Command, Outcome } from "../rules/commands.ts";
import { apply } from "../rules/commands.ts";
import type { Draft } from "../rules/draft.ts";
import { isTeam } from "../rules/limits.ts";
import { checkForInterruption, recordHeartbeat } from "../rules/retention/grace.ts";
import { rememberSettings } from "../rules/retention/remembered-settings.ts";
import { type UpkeepReport, upkeep } from "../rules/retention/upkeep.ts";
import type { SeqRange } from "../rules/rooms/range.ts";
import type { Room, Rows, Totals } from "../rules/rows.ts";
import { teamChannels } from "./team/channels.ts";
import type { Dialect, Values } from "./team/dialect.ts";
import type { AuditEntry, Controls, Sample, SharedBudgets } from "./types.ts";
import type { Utf8 } from "./utf8.ts";

// What a database must provide. Caching and batching are in `store.ts`, and every decision is in the rules.

/** SQLite answers at once, and PostgreSQL with a promise. */
export type MaybePromise<Value> = Value | Promise<Value>;

/** The tables whose rows are read by key outside the rules. */
export const READABLE_TABLES = ["rooms", "reapedRooms", "notes", "noteBodies", "names", "claims"] as const;
export type ReadableTable = (typeof READABLE_TABLES)[number];

export type DirectoryEntry = [
  position: number,
  name: string,
  topic: string | null,
  id: number,
  head: number,
  oldestSeq: number,
  bytes: number,
  writtenAt: number,
];

/** Reads of committed state. Each is one lookup or one range of an index. */
export interface Queries {
  /** Called with the cause of a failed read, unless the engine logs that itself. */
  onReadFailure?: ((failure: Failure) => void) | undefined;
  readonly dialect: Dialect;
  /** Runs a query that is written for both engines. */
  select(sql: string, values: Values): MaybePromise<unknown[]>;
  row<Name extends ReadableTable>(table: Name, key: string): MaybePromise<Rows[Name] | undefined>;
  /** The stored lines of a range, separated by newlines. */
  lines(roomId: number, range: SeqRange): MaybePromise<Utf8>;
  size(roomId: number, range: SeqRange): MaybePromise<number>;
  /** The first record of a range that is newer than `time`. */
  firstAfter(
    roomId: number,
    range: SeqRange,
    time: number,
  ): MaybePromise<{ seq: number; at: number } | undefined>;
  /** Highest position first, with topics that are live at `now`. */
  directory(below: number, count: number, now: number): MaybePromise<DirectoryEntry[]>;
  /**
   * The ids from `first` up to, but not including, `end` of notes that have not expired. Each loses its first `skip`
   * characters.
   */
  noteIds(range: {
    first: string;
    end: string;
    skip: number;
    count: number;
    now: number;
  }): MaybePromise<string[]>;
  totals(): MaybePromise<Totals>;
  fullestNamespace(): MaybePromise<number>;
  controls(): MaybePromise<Controls>;
  /** Entries with an id below `before`, newest first. */
  audit(before: number, count: number): MaybePromise<AuditEntry[]>;
  samples(): MaybePromise<Sample[]>;
  /** The seed of the key that signs receipts, made at the first start. */
  serverSeed(): MaybePromise<Uint8Array>;
}

export interface Moment {
  now: number;
  /** Since when this server has been running without a step of its clock. */
  awakeSince: number;
}

export type Job =
  | ({ kind: "batch"; commands: Command[] } & Moment)
  | ({ kind: "upkeep" } & Moment)
  | ({ kind: "start" } & Moment)
  | { kind: "sample"; sample: Sample; keepSince: number };

export interface RoomChange {
  name: string;
  /** Absent if the room was deleted, or if the engine knows only that it changed. */
  room?: Room | undefined;
  appended?: string[];
}

export interface Commit {
  rooms: RoomChange[];
  /** The ids of the notes that changed. */
  notes: string[];
  /** The channels of the feed, inboxes and claims that have news. */
  team?: string[] | undefined;
  /** Every cache must be dropped, because an operator acted, a grace period began, or commits were missed. */
  everything: boolean;
}

export interface Failure {
  /**
   * `job` means that one command may be at fault. `storage` means that nothing was written and that a smaller job
   * would fail too. `in-doubt` means that the commit may have succeeded.
   */
  blame: "job" | "storage" | "in-doubt";
  /** The database's own code, if it is the database that failed. */
  code: string | undefined;
  /** For the log. */
  detail: string;
}

export interface JobReport {
  /** One for each command of a batch. */
  outcomes?: Outcome[];
  upkeep?: UpkeepReport;
  failure?: Failure;
}

export interface Listener {
  /** Called for every commit to the store, in order, whichever server made it. */
  tell(commit: Commit): Promise<void>;
  /** The records that another server has added are fetched only for rooms that are cached here. */
  isCached(room: string): boolean;
}

export interface Engine extends Queries {
  /** Runs a job as one synced transaction, and tells the listener of it before resolving. One runs at a time. */
  run(job: Job): Promise<JobReport>;
  listener: Listener | undefined;
  /** If other servers share the store: false from a failed write until one succeeds, so that they get the traffic. */
  readonly isWritable?: boolean;
  /** If other servers share the store: resolves once the listener has heard of all that was committed before the call. */
  catchUp?(): Promise<void>;
  sharedBudgets?: SharedBudgets;
  close(): Promise<void>;
}

export const EVERYTHING: Commit = { rooms: [], notes: [], everything: true };

export function commitOf(draft: Draft): Commit {
  const everything = draft.audit.length > 0 || draft.totals.graceFrom !== draft.totalsBefore.graceFrom;
  const commit: Commit = { rooms: [], notes: [], everything };
  draft.rooms.forEachChange((name, { after: room }) => {
    commit.rooms.push({
      name,
      room,
      appended: (room && draft.appended.get(room.id))?.map(({ line }) => line),
    });
  });
  draft.notes.forEachChange((id) => commit.notes.push(id));
  if (isTeam(draft.limits)) commit.team = teamChannels(draft);
  return commit;
}

export function decide(draft: Draft, job: Job): JobReport {
  if (job.kind === "sample") return {};
  checkForInterruption(draft, job.awakeSince);
  const report: JobReport = {};
  if (job.kind === "batch") report.outcomes = job.commands.map((command) => apply(draft, command));
  else if (job.kind === "upkeep") report.upkeep = upkeep(draft);
  else rememberSettings(draft);
  recordHeartbeat(draft);
  return report;
}

/** The records that a saved draft has dropped: for each room, those below a `seq`. */
export function droppedRecords(draft: Draft): { roomId: number; below: number }[] {
  const dropped: { roomId: number; below: number }[] = [];
  draft.rooms.forEachChange((_, { before, after }) => {
    if (!after && before) dropped.push({ roomId: before.id, below: before.head + 1 });
    const firstSeq = before?.oldestSeq ?? (after && draft.appended.get(after.id)?.[0]?.seq);
    if (after && after.oldestSeq !== firstSeq) dropped.push({ roomId: after.id, below: after.oldestSeq });
  });
  return dropped;
}
