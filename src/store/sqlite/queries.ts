import { TOPICS } from "../../protocol/names.ts";
import { refuse } from "../../rules/refusals.ts";
import type { SeqRange } from "../../rules/rooms/range.ts";
import type { Rows, Totals } from "../../rules/rows.ts";
import type { Database } from "../../sqlite/database.ts";
import { SqliteError } from "../../sqlite/errors.ts";
import { type DirectoryEntry, type Queries, READABLE_TABLES, type ReadableTable } from "../engine.ts";
import { LIMIT_COUNT, limitTo, type Values } from "../team/dialect.ts";
import type { AuditEntry, Controls, Sample } from "../types.ts";
import { blobToUtf8, type Utf8 } from "../utf8.ts";
import { RowTable, readControls, totalsReader } from "./row-table.ts";
import { type Bounds, bounds, DIALECT, forRecordTables, IN_RANGE, RECORD_SEQ } from "./schema.ts";

type Tables = { [Name in ReadableTable]: RowTable<Name> };

/** Reads run on the server's main thread. Each takes microseconds, which is less than a message to another thread. */
export class SqliteQueries implements Queries {
  onReadFailure: Queries["onReadFailure"];
  readonly dialect = DIALECT;
  readonly #db: Database;
  readonly #tables: Tables;
  readonly #totals: () => Totals;
  readonly #records;
  readonly #sql;
  #isBeingWritten = false;
  #hasSnapshot = false;

  constructor(db: Database) {
    this.#db = db;
    this.#tables = Object.fromEntries(
      READABLE_TABLES.map((name) => [name, new RowTable(db, name)]),
    ) as Tables;
    this.#totals = totalsReader(db);
    this.#records = forRecordTables((table) => ({
      lines: db
        .prepare<Bounds, Uint8Array | null>(
          // A range of rowids is scanned in order. Asking for that order would take a subquery, which copies each line.
          `SELECT ${DIALECT.joinLines("line")} FROM ${table} WHERE ${IN_RANGE}`,
        )
        .pluck(),
      size: db
        .prepare<Bounds, number>(`SELECT total(octet_length(line)) FROM ${table} WHERE ${IN_RANGE}`)
        .pluck(),
      firstAfter: db.prepare<[...Bounds, number], { seq: number; at: number }>(
        `SELECT ${RECORD_SEQ} AS seq, at FROM ${table} WHERE ${IN_RANGE} AND at > ? ORDER BY id LIMIT 1`,
      ),
    }));
    this.#sql = {
      directory: db
        .prepare<number[], DirectoryEntry>(
          `SELECT position, rooms.key, notes.value, id, head, oldest_seq, bytes, rooms.written_at
           FROM rooms LEFT JOIN notes ON notes.key = '${TOPICS}/' || rooms.key AND (expires_at IS NULL OR expires_at > ?)
           WHERE position < ? ORDER BY position DESC ${limitTo("?")}`,
        )
        .raw(),
      // Expired notes that await deletion are few. Excluding them by rowid lets SQLite answer from the index alone.
      noteIds: db
        .prepare<[object], string>(
          `SELECT substr(key, :skip + 1) FROM notes WHERE key >= :first AND key < :end
           AND rowid NOT IN (SELECT rowid FROM notes WHERE expires_at <= :now) ORDER BY key ${LIMIT_COUNT}`,
        )
        .pluck(),
      fullestNamespace: db.prepare<[], number | null>("SELECT max(notes) FROM namespaces").pluck(),
      audit: db.prepare<[number, number], AuditEntry>(
        `SELECT id, at, json FROM audit WHERE id < ? ORDER BY id DESC ${limitTo("?")}`,
      ),
      samples: db.prepare<[], Sample>("SELECT at, json FROM samples ORDER BY at"),
      serverSeed: db
        .prepare<[], Uint8Array>("SELECT unhex(value) FROM singletons WHERE key = 'server-seed'")
        .pluck(),
    };
  }

  select(sql: string, values: Values): unknown[] {
    return this.#read(() => this.#db.prepare(sql).all(values));
  }

  row<Name extends ReadableTable>(table: Name, key: string): Rows[Name] | undefined {
    return this.#read(() => this.#tables[table].get(key));
  }

  lines(roomId: number, range: SeqRange): Utf8 {
    return blobToUtf8(this.#read(() => this.#records(roomId).lines.get(...bounds(roomId, range))));
  }

  size(roomId: number, range: SeqRange): number {
    return this.#read(() => this.#records(roomId).size.get(...bounds(roomId, range)) ?? 0);
  }

  firstAfter(roomId: number, range: SeqRange, time: number): { seq: number; at: number } | undefined {
    return this.#read(() => this.#records(roomId).firstAfter.get(...bounds(roomId, range), time));
  }

  directory(below: number, count: number, now: number): DirectoryEntry[] {
    return this.#read(() => this.#sql.directory.all(now, below, count));
  }

  noteIds(range: object): string[] {
    return this.#read(() => this.#sql.noteIds.all(range));
  }

  totals(): Totals {
    return this.#read(this.#totals);
  }

  fullestNamespace(): number {
    return this.#read(() => this.#sql.fullestNamespace.get() ?? 0);
  }

  controls(): Controls {
    return this.#read(() => readControls(this.#db));
  }

  audit(before: number, count: number): AuditEntry[] {
    return this.#read(() => this.#sql.audit.all(before, count));
  }

  samples(): Sample[] {
    return this.#read(() => this.#sql.samples.all());
  }

  serverSeed(): Uint8Array {
    return this.#read(() => this.#sql.serverSeed.get() as Uint8Array);
  }

  /**
   * Beginning a read transaction costs as much as a short query. So all reads between two writes share one. It ends
   * before each write, since it would hide that write and keep the log from being emptied.
   */
  protected async whileWriting<Result>(write: () => Promise<Result>): Promise<Result> {
    if (this.#db.inTransaction) this.#db.prepare("ROLLBACK").run();
    this.#hasSnapshot = false;
    this.#isBeingWritten = true;
    try {
      return await write();
    } finally {
      this.#isBeingWritten = false;
    }
  }

  #read<Value>(query: () => Value): Value {
    try {
      if (!this.#hasSnapshot && !this.#isBeingWritten) {
        this.#db.prepare("BEGIN").run();
        this.#hasSnapshot = true;
      }
      return query();
    } catch (error) {
      if (!(error instanceof SqliteError)) throw error;
      const { code, message } = error;
      this.onReadFailure?.({ blame: "storage", code, detail: `${this.#db.path}: ${message}` });
      throw refuse("storage-failed", { cause: code, retryAfter: 2 });
    }
  }
}
