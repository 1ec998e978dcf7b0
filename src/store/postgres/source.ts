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
import type { Parameters } from "./parameters.ts";
import { DIALECT, type FoundRow, numbered, type RowId, rowKey, selectRows, sqlName } from "./rows.ts";

const ROOM_IDS_PER_FETCH = 4096;

interface Query {
  text: string;
  values: (string | number)[];
}

/** What one run of the rules has asked for. */
interface Reads {
  rows: Map<string, RowId>;
  queries: Map<string, Query>;
}

/** The result of {@link FetchingSource.fetchSql}, from one snapshot. */
export interface Fetched {
  format: number;
  version: number;
  totals: Partial<Totals>;
  rows: FoundRow[] | null;
  /** Each query's rows, as JSON. */
  answers: string[];
}

const noReads = (): Reads => ({ rows: new Map(), queries: new Map() });

function answersSql({ queries }: Reads, parameters: Parameters): string {
  const answers = Array.from(queries.values(), ({ text, values }) => {
    const sql = text.replace(/\$(\d+)/g, (_, place) => parameters.bind(values[place - 1] ?? ""));
    return `(SELECT coalesce(json_agg(answer), '[]')::text FROM (${sql}) AS answer)`;
  });
  return `ARRAY[${answers}]::text[]`;
}

/**
 * The rules are synchronous, so they cannot wait for a query. This source reports a row that it has not fetched as
 * absent, and notes that it was wanted. The engine fetches those rows and runs the rules again, until a run wants
 * nothing new. Only that last run is saved, and only if all that it has read is still true.
 */
export class FetchingSource implements Source {
  readonly team = teamSource(DIALECT, (sql, named) => {
    const { text, values } = numbered(sql, named);
    return this.#ask(text, ...values);
  });
  /** The commit that the latest fetch saw. */
  version: number | undefined;
  /** Whether every fetch saw that commit. If not, what they found may never have been true together. */
  isConsistent = true;
  #totals: Totals = EMPTY_TOTALS;
  #firstFreeRoomId: number | undefined;
  readonly #rows = new Map<string, FoundRow | undefined>();
  readonly #answers = new Map<string, { json: string; rows: unknown[] }>();
  #used = noReads();
  #missing = noReads();

  get isMissingSomething(): boolean {
    return this.version === undefined || this.#missing.rows.size + this.#missing.queries.size > 0;
  }

  beginRun(): void {
    this.#used = noReads();
    this.#missing = noReads();
  }

  /** SQL for what the last run lacked. Hand its result to `learn`. */
  fetchSql(parameters: Parameters): string {
    // The first run had no totals or rows, so its queries have the wrong arguments.
    if (this.version === undefined) this.#missing.queries.clear();
    return readSql(this.#missing, parameters);
  }

  learn({ version, totals, rows, answers }: Fetched): void {
    this.isConsistent &&= (this.version ?? version) === version;
    this.version = version;
    this.#totals = { ...EMPTY_TOTALS, ...totals };
    for (const id of this.#missing.rows.keys()) this.#rows.set(id, undefined);
    for (const found of rows ?? []) this.#rows.set(found.id, found);
    for (const [index, id] of [...this.#missing.queries.keys()].entries()) {
      const json = answers[index] ?? "[]";
      this.#answers.set(id, { json, rows: JSON.parse(json) });
    }
  }

  /** Conditions that are true while all that the last run has read is unchanged. */
  conditions(parameters: Parameters): string[] {
    const { rows, queries } = this.#used;
    const versions = [...rows.keys()].flatMap((id) => {
      const found = this.#rows.get(id);
      return found ? [[id, found.version]] : [];
    });
    const answers = Array.from(queries.keys(), (id) => this.#answers.get(id)?.json);
    return [
      `(SELECT coalesce(jsonb_object_agg(id, version), '{}') FROM (${selectRows(rows.values(), "versions")}) AS found)
        = ${parameters.json(Object.fromEntries(versions), "jsonb")}`,
      `to_jsonb(${answersSql(this.#used, parameters)}) = ${parameters.json(answers, "jsonb")}`,
    ];
  }

  /** SQL for all that the last run has read. Hand its result to `startOver`. */
  fetchAgainSql(parameters: Parameters): string {
    return readSql(this.#used, parameters);
  }

  startOver(fetched: Fetched): FetchingSource {
    const fresh = new FetchingSource();
    fresh.#missing = this.#used;
    fresh.#firstFreeRoomId = this.#firstFreeRoomId;
    fresh.learn(fetched);
    return fresh;
  }

  row<Name extends TableName>(table: Name, key: string): Rows[Name] | undefined {
    const id = rowKey(table, key);
    (this.#rows.has(id) ? this.#used : this.#missing).rows.set(id, [table, key]);
    return this.#rows.get(id)?.row as Rows[Name] | undefined;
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
    const missingBefore = this.#missing.queries.size;
    const next = this.#ask<RecordSize>(sql, roomId, fromSeq, fromSeq + count - 1, count);
    if (next.length === count || this.#missing.queries.size > missingBefore) return next;
    return this.#ask(sql, roomId, fromSeq, MAX_SEQ, count);
  }

  hasRoomId(id: number): boolean {
    if (this.version === undefined) return false;
    // Ids are fetched in ranges that start at the next one to be given out. The first range is almost always unused.
    this.#firstFreeRoomId ??= this.#totals.lastRoomId + 1;
    const next = this.#firstFreeRoomId;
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

  #keys(text: string, ...values: Query["values"]): string[] {
    return this.#ask<{ key: string }>(text, ...values).map(({ key }) => key);
  }

  #ask<Row>(text: string, ...values: Query["values"]): Row[] {
    const id = `${text} ${JSON.stringify(values)}`;
    (this.#answers.has(id) ? this.#used : this.#missing).queries.set(id, { text, values });
    return (this.#answers.get(id)?.rows as Row[] | undefined) ?? [];
  }
}

function readSql(reads: Reads, parameters: Parameters): string {
  return `SELECT json_build_object('format', format, 'version', version, 'totals', totals::json,
    'rows', (SELECT json_agg(found) FROM (${selectRows(reads.rows.values())}) AS found),
    'answers', ${answersSql(reads, parameters)}) FROM technocore.state`;
}
