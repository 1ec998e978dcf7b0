import type { Limits } from "./limits.ts";
import type {
  ControlTable,
  InboxEntry,
  NewRecord,
  RecordSize,
  Room,
  Rows,
  TableName,
  Totals,
} from "./rows.ts";

/** The indexes on which upkeep finds its work. Each orders the rows of one table by a time. */
export type ExpiryIndex =
  | "otherRooms"
  | "singleMessageRooms"
  | "expiringRooms"
  | "roomsWithPolicy"
  | "reapedRooms"
  | "notes"
  | "expiringNotes"
  | "nonces"
  | "writeIds"
  | "claims";

/** The saved state, as an engine shows it to the rules. It does not change during a batch. */
export interface Source {
  row<Name extends TableName>(table: Name, key: string): Rows[Name] | undefined;
  totals(): Totals;
  keys(table: ControlTable): string[];
  line(roomId: number, seq: number): string | undefined;
  /** Up to `count` of a room's records, from `fromSeq` up. */
  recordSizes(roomId: number, fromSeq: number, count: number): RecordSize[];
  /** Whether a room has this id, with either sign. */
  hasRoomId(id: number): boolean;
  hasNonces(scope: string): boolean;
  /** The keys of up to `count` rows whose time is at most `until`, oldest first. */
  due(index: ExpiryIndex, until: number, count: number): string[];
  /** The keys of up to `count` rows whose time is later than `after`. */
  ahead(index: ExpiryIndex, after: number, count: number): string[];
  /** The names of up to `count` rooms of the highest size class above 0. */
  largestRooms(count: number): string[];
  readonly team: TeamSource;
}

/** Keys from `first` up to, but not including, `end`. */
export type KeyRange = { first: string; end: string };

/** The lookups that only a team server's rules need. Those that give keys give them in ascending order. */
export interface TeamSource {
  /** The claims of one name in a range, whether or not they have expired. */
  claimsOf(name: string, range: KeyRange): string[];
  /** Up to `count` claims in a range that are live at `now`, and that `name` does not hold. */
  claimsOfOthers(name: string, range: KeyRange, now: number, count: number): string[];
  /** The ids of up to `count` open tasks in a range, less those on which another name has a live claim. */
  openTasks(name: string, range: KeyRange, now: number, count: number): string[];
  /** The first `count` records of the feed after a position. */
  feedAfter(
    position: number,
    count: number,
  ): { position: number; roomId: number; at: number; line: string }[];
}

export interface RowChange<Row> {
  readonly before: Row | undefined;
  after: Row | undefined;
}

/** One table, with a batch's changes laid over the saved rows. Rows are replaced, never mutated. */
export class DraftTable<Row> {
  readonly #rows = new Map<string, RowChange<Row>>();
  readonly #load: (key: string) => Row | undefined;

  constructor(load: (key: string) => Row | undefined) {
    this.#load = load;
  }

  get(key: string): Row | undefined {
    return this.#track(key).after;
  }

  /** `undefined` deletes the row. */
  set(key: string, row: Row | undefined): void {
    this.#track(key).after = row;
  }

  forEachChange(visit: (key: string, change: RowChange<Row>) => void): void {
    for (const [key, change] of this.#rows) if (change.before !== change.after) visit(key, change);
  }

  #track(key: string): RowChange<Row> {
    let change = this.#rows.get(key);
    if (!change) {
      const saved = this.#load(key);
      change = { before: saved, after: saved };
      this.#rows.set(key, change);
    }
    return change;
  }
}

/**
 * The first fetch is enough for a usual trim of short messages. A few trims need far more, so each further fetch is
 * larger.
 */
const FIRST_FETCH = 512;
const FETCH_GROWTH = 4;

/**
 * The state that one batch reads and the changes that it makes, in memory. A rule makes all its
 * checks before its first change, so a refusal leaves the draft as it was.
 *
 * The engine saves each table's changes, `totals` and the lists. It then deletes the records
 * below each changed room's `oldestSeq`. A record that is deleted or rewritten loses its body and inbox entries.
 */
export class Draft {
  readonly source: Source;
  readonly limits: Limits;
  readonly now: number;
  readonly totalsBefore: Readonly<Totals>;
  readonly totals: Totals;
  readonly rooms = this.#table("rooms");
  readonly reapedRooms = this.#table("reapedRooms");
  readonly notes = this.#table("notes");
  readonly noteBodies = this.#table("noteBodies");
  readonly names = this.#table("names");
  readonly claims = this.#table("claims");
  readonly tokenUses = this.#table("tokenUses");
  readonly namespaces = this.#table("namespaces");
  readonly nonces = this.#table("nonces");
  readonly writeIds = this.#table("writeIds");
  readonly tokens = this.#table("tokens");
  readonly bans = this.#table("bans");
  readonly policies = this.#table("policies");
  readonly copies = this.#table("copies");
  readonly createBudgets = this.#table("createBudgets");
  /** New records, by room id. */
  readonly appended = new Map<number, NewRecord[]>();
  readonly rewritten: { roomId: number; seq: number; line: string }[] = [];
  readonly inboxEntries: InboxEntry[] = [];
  readonly audit: { at: number; json: string }[] = [];

  constructor(source: Source, limits: Limits, now: number) {
    this.source = source;
    this.limits = limits;
    this.now = now;
    this.totalsBefore = source.totals();
    this.totals = { ...this.totalsBefore };
  }

  append(roomId: number, record: NewRecord): void {
    const records = this.appended.get(roomId);
    if (records) records.push(record);
    else this.appended.set(roomId, [record]);
  }

  /** The line of a stored record, whether it is saved or was appended by this batch. */
  line(room: Pick<Room, "id">, seq: number): string | undefined {
    const appended = this.appended.get(room.id)?.find((record) => record.seq === seq);
    return appended?.line ?? this.source.line(room.id, seq);
  }

  /** A room's records, oldest first: the saved ones, then this batch's. */
  *records(room: Room): Generator<RecordSize> {
    let nextSeq = room.oldestSeq;
    for (let count = FIRST_FETCH, hasMore = true; hasMore; count *= FETCH_GROWTH) {
      const saved = this.source.recordSizes(room.id, nextSeq, count);
      yield* saved;
      hasMore = saved.length === count;
      nextSeq = (saved.at(-1)?.seq ?? nextSeq - 1) + 1;
    }
    for (const record of this.appended.get(room.id) ?? []) if (record.seq >= nextSeq) yield record;
  }

  #table<Name extends TableName>(name: Name): DraftTable<Rows[Name]> {
    return new DraftTable((key) => this.source.row(name, key));
  }
}
