import { LRUCache } from "lru-cache";
import { MAX_SEQ } from "../../protocol/record.ts";
import type { Draft, DraftTable, ExpiryIndex, RowChange, Source, TeamSource } from "../../rules/draft.ts";
import {
  type ControlTable,
  nonceId,
  type RecordSize,
  type Room,
  type Rows,
  type TableName,
  type Totals,
} from "../../rules/rows.ts";
import type { Database } from "../../sqlite/database.ts";
import type { Statement } from "../../sqlite/statement.ts";
import { DURABLE_TABLES, type DurableTable, EXPIRY_INDEXES, RECORD_BYTES } from "../columns.ts";
import { droppedRecords } from "../engine.ts";
import { limitTo } from "../team/dialect.ts";
import { teamSource } from "../team/source.ts";
import { type Controls, MAX_AUDIT_ENTRIES } from "../types.ts";
import { RowTable, readControls, totalsReader } from "./row-table.ts";
import { DIALECT, forRecordTables, IN_RANGE, RECORD_ID, RECORD_SEQ } from "./schema.ts";

const MAX_DUPLICATE_KEYS = 65_536;
const MAX_CACHED_ROOMS = 4096;
const MAX_CREATE_BUDGETS = 20_000;

type ByExpiryIndex = Map<string, Statement<[bound: number, count: number], string>>;

interface Table<Row> {
  get(key: string): Row | undefined;
  save(key: string, change: RowChange<Row>): void;
}

/** For rows that a restart may lose. Past `max`, the least recently used go. */
function memoryTable<Row extends object>(max: number): Table<Row> {
  const rows = new LRUCache<string, Row>({ max });
  return { get: (key) => rows.get(key), save: (key, { after }) => void rows.set(key, after) };
}

export class SqliteSource implements Source {
  readonly team: TeamSource;
  readonly #tables: { [Name in TableName]: Table<Rows[Name]> };
  readonly #due: ByExpiryIndex;
  readonly #ahead: ByExpiryIndex;
  readonly #records;
  readonly #sql;
  readonly #db: Database;
  /** A cache of the rooms that were written last. It cannot go stale, since nothing else writes to the file. */
  readonly #rooms = new LRUCache<string, Room>({ max: MAX_CACHED_ROOMS });
  #totals: Totals;
  #controls: Controls;
  /** The controls after the draft that is being saved, if it changed any. They take effect once it is committed. */
  #savedControls: Controls | undefined;

  constructor(db: Database) {
    this.#db = db;
    this.team = teamSource(DIALECT, (sql, values) => db.prepare(sql).all(values));
    const rooms = new RowTable(db, "rooms");
    // Every write checks these tables, so they are read from memory.
    const control = <Name extends ControlTable>(name: Name): Table<Rows[Name]> => {
      const saved = new RowTable(db, name);
      return { get: (key) => this.#controls[name].get(key), save: (key, change) => saved.save(key, change) };
    };
    this.#tables = {
      rooms: {
        get: (key) => this.#rooms.get(key) ?? rooms.get(key),
        save: (key, change) => rooms.save(key, change),
      },
      reapedRooms: new RowTable(db, "reapedRooms"),
      notes: new RowTable(db, "notes"),
      noteBodies: new RowTable(db, "noteBodies"),
      names: new RowTable(db, "names"),
      claims: new RowTable(db, "claims"),
      tokenUses: new RowTable(db, "tokenUses"),
      namespaces: new RowTable(db, "namespaces"),
      nonces: new RowTable(db, "nonces"),
      writeIds: new RowTable(db, "writeIds"),
      tokens: control("tokens"),
      bans: control("bans"),
      policies: control("policies"),
      copies: memoryTable(MAX_DUPLICATE_KEYS),
      createBudgets: memoryTable(MAX_CREATE_BUDGETS),
    };
    const keys = <Bound extends unknown[]>(sql: string): Statement<Bound, string> =>
      db.prepare<Bound, string>(sql).pluck();
    const byTime = (comparison: "<=" | ">"): ByExpiryIndex =>
      new Map(
        Object.entries(EXPIRY_INDEXES).map(([index, { table, time, filter }]) => [
          index,
          keys<[number, number]>(
            `SELECT key FROM ${table} WHERE ${filter} AND ${time} ${comparison} ? ORDER BY ${time} ${limitTo("?")}`,
          ),
        ]),
      );
    this.#due = byTime("<=");
    this.#ahead = byTime(">");
    this.#records = forRecordTables((table) => ({
      // A full ring needs one of these rows for each write, and the driver makes arrays faster than objects.
      sizes: db
        .prepare<number[], [seq: number, at: number, bytes: number]>(
          `SELECT ${RECORD_SEQ}, at, ${RECORD_BYTES} FROM ${table} WHERE ${IN_RANGE} ORDER BY id ${limitTo("?")}`,
        )
        .raw(),
      line: keys<[number, number]>(`SELECT line FROM ${table} WHERE id = ${RECORD_ID}`),
      insert: db.prepare(`INSERT INTO ${table} VALUES (${RECORD_ID}, ?, ?, ?, ?)`),
      rewrite: db.prepare(`UPDATE ${table} SET line = ?, body = NULL WHERE id = ${RECORD_ID}`),
      removeFromInboxes: db.prepare(
        `DELETE FROM inbox_entries WHERE position IN (SELECT position FROM ${table} WHERE ${IN_RANGE})`,
      ),
      delete: db.prepare(`DELETE FROM ${table} WHERE ${IN_RANGE}`),
    }));
    this.#sql = {
      roomWithId: keys<[number, number]>("SELECT key FROM rooms WHERE id IN (?, ?)"),
      nonceInRange: keys<[string, string]>("SELECT key FROM nonces WHERE key BETWEEN ? AND ? LIMIT 1"),
      largestRooms: keys<[number]>(
        `SELECT key FROM rooms WHERE size_class > 0
         AND size_class = (SELECT max(size_class) FROM rooms WHERE size_class > 0) ${limitTo("?")}`,
      ),
      addInboxEntry: db.prepare(
        "INSERT OR IGNORE INTO inbox_entries VALUES (:name, :position, :writer, :ephemeralAt)",
      ),
      addAudit: db.prepare("INSERT INTO audit (at, json) VALUES (?, ?)"),
      trimAudit: db.prepare(`DELETE FROM audit WHERE id <= last_insert_rowid() - ${MAX_AUDIT_ENTRIES}`),
      saveTotals: db.prepare("UPDATE singletons SET value = ? WHERE key = 'totals'"),
    };
    this.#totals = totalsReader(db)();
    this.#controls = readControls(db);
  }

  row<Name extends TableName>(table: Name, key: string): Rows[Name] | undefined {
    return this.#tables[table].get(key);
  }

  totals(): Totals {
    return this.#totals;
  }

  keys(table: ControlTable): string[] {
    return [...this.#controls[table].keys()];
  }

  line(roomId: number, seq: number): string | undefined {
    return this.#records(roomId).line.get(roomId, seq);
  }

  recordSizes(roomId: number, fromSeq: number, count: number): RecordSize[] {
    return this.#records(roomId)
      .sizes.all(roomId, fromSeq, roomId, MAX_SEQ, count)
      .map(([seq, at, bytes]) => ({ seq, at, bytes }));
  }

  hasRoomId(id: number): boolean {
    return this.#sql.roomWithId.get(id, -id) !== undefined;
  }

  hasNonces(scope: string): boolean {
    return this.#sql.nonceInRange.get(nonceId(scope, ""), nonceId(scope, "~")) !== undefined;
  }

  due(index: ExpiryIndex, until: number, count: number): string[] {
    return this.#due.get(index)?.all(until, count) ?? [];
  }

  ahead(index: ExpiryIndex, after: number, count: number): string[] {
    return this.#ahead.get(index)?.all(after, count) ?? [];
  }

  largestRooms(count: number): string[] {
    return this.#sql.largestRooms.all(count);
  }

  save(draft: Draft): void {
    for (const [roomId, records] of draft.appended) {
      for (const { seq, at, line, position, bodyJson } of records)
        this.#records(roomId).insert.run(roomId, seq, at, line, position ?? null, bodyJson ?? null);
    }
    for (const entry of draft.inboxEntries) this.#sql.addInboxEntry.run(entry);
    for (const { roomId, seq, line } of draft.rewritten) {
      this.#records(roomId).removeFromInboxes.run(roomId, seq, roomId, seq);
      this.#records(roomId).rewrite.run(line, roomId, seq);
    }
    for (const { at, json } of draft.audit) {
      this.#sql.addAudit.run(at, json);
      this.#sql.trimAudit.run();
    }
    for (const { roomId, below } of droppedRecords(draft)) {
      if (draft.totals.feedHead > 0)
        this.#records(roomId).removeFromInboxes.run(roomId, 0, roomId, below - 1);
      this.#records(roomId).delete.run(roomId, 0, roomId, below - 1);
    }
    this.#saveTables(draft, Object.keys(DURABLE_TABLES) as DurableTable[]);
    this.#savedControls = draft.audit.length > 0 ? readControls(this.#db) : undefined;
    const totals = JSON.stringify(draft.totals);
    // A batch that changed nothing must not cost a sync.
    if (totals !== JSON.stringify(this.#totals)) this.#sql.saveTotals.run(totals);
  }

  /** Updates the state in memory. A rollback would not undo that, so it is called after the commit. It cannot fail. */
  committed(draft: Draft): void {
    this.#totals = draft.totals;
    draft.rooms.forEachChange((name, { after }) => this.#rooms.set(name, after));
    this.#controls = this.#savedControls ?? this.#controls;
    this.#saveTables(draft, ["copies", "createBudgets"]);
  }

  #saveTables<Name extends TableName>(draft: Draft, names: Name[]): void {
    const drafts: { [Each in TableName]: DraftTable<Rows[Each]> } = draft;
    for (const name of names)
      drafts[name].forEachChange((key, change) => this.#tables[name].save(key, change));
  }
}
