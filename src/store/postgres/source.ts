import type pg from "pg";
import { MAX_SEQ } from "../../protocol/record.ts";
import type { ExpiryIndex, Source } from "../../rules/draft.ts";
import {
  type ControlTable,
  EMPTY_TOTALS,
  nonceId,
  type RecordSize,
  type Rows,
  type TableName,
  type Totals,
} from "../../rules/rows.ts";
import { EXPIRY_INDEXES, RECORD_BYTES } from "../columns.ts";
import { teamSource } from "../team/source.ts";
import type { Session } from "./database.ts";
import {
  DIALECT,
  type FoundRow,
  numbered,
  parseTotals,
  type RowId,
  rowKey,
  selectRows,
  sqlName,
} from "./rows.ts";

const ROOM_IDS_PER_FETCH = 4096;

/**
 * The rules are synchronous, so they cannot wait for a query. This source reports a row that it has not fetched as
 * absent, and notes that it was wanted. The engine fetches those rows and runs the rules again, until a run wants
 * nothing new. Only that last run is saved.
 */
export class FetchingSource implements Source {
  readonly team = teamSource(DIALECT, (sql, named) => {
    const { text, values } = numbered(sql, named);
    return this.#ask(text, ...values);
  });
  #totals: Totals = EMPTY_TOTALS;
  readonly #known = new Map<string, unknown>();
  readonly #wantedRows = new Map<string, RowId>();
  readonly #wantedQueries = new Map<string, { text: string; values: unknown[] }>();

  get isMissingSomething(): boolean {
    return this.#wantedRows.size + this.#wantedQueries.size > 0;
  }

  /**
   * Begins the transaction, and in the same round trip fetches the rows that the dry run wanted. Its other queries
   * are dropped, because their arguments came from rows that were missing.
   * @param opening statements, of which the last selects the state.
   */
  async begin(session: Session, opening: string): Promise<{ format: number; version: number }> {
    const results = await session.query(`${opening}; ${selectRows(this.#wantedRows.values())}`);
    const [state, found] = (results as unknown as pg.QueryResult[]).slice(-2).map(({ rows }) => rows);
    this.#totals = parseTotals(state?.[0].totals);
    this.#learn(found ?? []);
    this.#wantedQueries.clear();
    return state?.[0];
  }

  async fetch(session: Session): Promise<void> {
    if (this.#wantedRows.size > 0)
      this.#learn((await session.query(selectRows(this.#wantedRows.values()))).rows);
    for (const [id, query] of this.#wantedQueries) this.#known.set(id, (await session.query(query)).rows);
    this.#wantedQueries.clear();
  }

  row<Name extends TableName>(table: Name, key: string): Rows[Name] | undefined {
    const id = rowKey(table, key);
    if (!this.#known.has(id)) this.#wantedRows.set(id, [table, key]);
    return this.#known.get(id) as Rows[Name] | undefined;
  }

  totals(): Totals {
    return this.#totals;
  }

  keys(table: ControlTable): string[] {
    return this.#keys(`SELECT key FROM ${sqlName(table)}`);
  }

  line(roomId: number, seq: number): string | undefined {
    return this.#ask<{ line: string }>(
      "SELECT line FROM technocore.records WHERE room_id = $1 AND seq = $2",
      roomId,
      seq,
    )[0]?.line;
  }

  recordSizes(roomId: number, fromSeq: number, count: number): RecordSize[] {
    const sql = `SELECT seq, at, ${RECORD_BYTES} AS bytes FROM technocore.records
      WHERE room_id = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq LIMIT $4`;
    // With no upper bound and stale statistics, the planner sorts the whole room. So the unbounded query runs only if
    // the bounded one came back short.
    const next = this.#ask<RecordSize>(sql, roomId, fromSeq, fromSeq + count - 1, count);
    if (next.length === count || this.isMissingSomething) return next;
    return this.#ask(sql, roomId, fromSeq, MAX_SEQ, count);
  }

  hasRoomId(id: number): boolean {
    // Ids are fetched in ranges that start at the next one to be given out. The first range is almost always unused.
    const next = this.#totals.lastRoomId + 1;
    const first = next + Math.floor((id - next) / ROOM_IDS_PER_FETCH) * ROOM_IDS_PER_FETCH;
    const sql = `SELECT json_object_agg(abs(id), true) AS taken FROM technocore.rooms
      WHERE id >= $1 AND id < $2 OR id <= -$1 AND id > -$2`;
    const [row] = this.#ask<{ taken: Record<number, true> | null }>(sql, first, first + ROOM_IDS_PER_FETCH);
    return row?.taken?.[id] ?? false;
  }

  hasNonces(scope: string): boolean {
    const sql = "SELECT key FROM technocore.nonces WHERE key BETWEEN $1 AND $2 LIMIT 1";
    return this.#keys(sql, nonceId(scope, ""), nonceId(scope, "~")).length > 0;
  }

  due(index: ExpiryIndex, until: number, count: number): string[] {
    return this.#keysByTime(index, "<=", until, count);
  }

  ahead(index: ExpiryIndex, after: number, count: number): string[] {
    return this.#keysByTime(index, ">", after, count);
  }

  largestRooms(count: number): string[] {
    const largest = "SELECT max(size_class) FROM technocore.rooms WHERE size_class > 0";
    return this.#keys(
      `SELECT key FROM technocore.rooms WHERE size_class > 0 AND size_class = (${largest}) LIMIT $1`,
      count,
    );
  }

  #keysByTime(index: ExpiryIndex, comparison: "<=" | ">", bound: number, count: number): string[] {
    const { table, time, filter } = EXPIRY_INDEXES[index];
    if (!Number.isFinite(bound)) return [];
    return this.#keys(
      `SELECT key FROM technocore.${table} WHERE ${filter} AND ${time} ${comparison} $1 ORDER BY ${time} LIMIT $2`,
      bound,
      count,
    );
  }

  #learn(found: FoundRow[]): void {
    for (const id of this.#wantedRows.keys()) this.#known.set(id, undefined);
    for (const { id, row } of found) this.#known.set(id, row);
    this.#wantedRows.clear();
  }

  #keys(text: string, ...values: unknown[]): string[] {
    return this.#ask<{ key: string }>(text, ...values).map(({ key }) => key);
  }

  #ask<Row>(text: string, ...values: unknown[]): Row[] {
    const id = `${text} ${values}`;
    if (!this.#known.has(id)) this.#wantedQueries.set(id, { text, values });
    return (this.#known.get(id) as Row[] | undefined) ?? [];
  }
}
