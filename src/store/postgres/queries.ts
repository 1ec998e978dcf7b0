import { TOPICS } from "../../protocol/names.ts";
import type { SeqRange } from "../../rules/rooms/range.ts";
import { CONTROL_TABLES, type Rows, type Totals } from "../../rules/rows.ts";
import type { DirectoryEntry, Queries, ReadableTable } from "../engine.ts";
import type { Values } from "../team/dialect.ts";
import type { AuditEntry, Controls, Sample } from "../types.ts";
import { toUtf8, type Utf8 } from "../utf8.ts";
import { gather } from "./coalesce.ts";
import type { Database } from "./database.ts";
import {
  byRowKey,
  DIALECT,
  numbered,
  parseTotals,
  type RowId,
  rowAsJson,
  rowKey,
  selectRows,
  sqlName,
} from "./rows.ts";

const RECORDS_IN_RANGE = "technocore.records WHERE room_id = $1 AND seq BETWEEN $2 AND $3";

export class PostgresQueries implements Queries {
  readonly dialect = DIALECT;
  readonly #database: Database;
  readonly #load = gather(async (ids: RowId[]) => byRowKey(await this.#database.read(selectRows(ids))));

  constructor(database: Database) {
    this.#database = database;
  }

  select(sql: string, named: Values): Promise<unknown[]> {
    const { text, values } = numbered(sql, named);
    return this.#database.read(text, values);
  }

  async row<Name extends ReadableTable>(table: Name, key: string): Promise<Rows[Name] | undefined> {
    return (await this.#load([table, key])).get(rowKey(table, key)) as Rows[Name] | undefined;
  }

  async lines(roomId: number, { first, last }: SeqRange): Promise<Utf8> {
    const sql = `SELECT string_agg(line, E'\\n' ORDER BY seq) FROM ${RECORDS_IN_RANGE}`;
    return toUtf8((await this.#value<string | null>(sql, [roomId, first, last])) ?? "");
  }

  size(roomId: number, { first, last }: SeqRange): Promise<number> {
    return this.#value(`SELECT coalesce(sum(octet_length(line)), 0) FROM ${RECORDS_IN_RANGE}`, [
      roomId,
      first,
      last,
    ]);
  }

  async firstAfter(
    roomId: number,
    { first, last }: SeqRange,
    time: number,
  ): Promise<{ seq: number; at: number } | undefined> {
    const sql = `SELECT seq, at FROM ${RECORDS_IN_RANGE} AND at > $4 ORDER BY seq LIMIT 1`;
    return (await this.#database.read<{ seq: number; at: number }>(sql, [roomId, first, last, time]))[0];
  }

  directory(below: number, count: number, now: number): Promise<DirectoryEntry[]> {
    const topic = `SELECT value FROM technocore.notes WHERE key = '${TOPICS}/' || rooms.key AND (expires_at IS NULL OR expires_at > $3)`;
    const sql = `SELECT position, key, (${topic}), id, head, oldest_seq, bytes, written_at
      FROM technocore.rooms WHERE position < $1 ORDER BY position DESC LIMIT $2`;
    return this.#database.read(sql, [below, count, now], true);
  }

  async noteIds({ first, end, skip, count, now }: Parameters<Queries["noteIds"]>[0]): Promise<string[]> {
    const sql = `SELECT substr(key, $3 + 1) FROM technocore.notes
      WHERE key >= $1 AND key < $2 AND (expires_at IS NULL OR expires_at > $5) ORDER BY key LIMIT $4`;
    // PostgreSQL's text cannot hold U+0000, and no name sorts between that and U+0001.
    const [from, to] = [first, end].map((bound) => bound.replaceAll("\0", "\x01"));
    return (await this.#database.read<[string]>(sql, [from, to, skip, count, now], true)).flat();
  }

  async totals(): Promise<Totals> {
    return parseTotals(await this.#value("SELECT totals FROM technocore.state"));
  }

  fullestNamespace(): Promise<number> {
    return this.#value("SELECT coalesce(max(notes), 0) FROM technocore.namespaces");
  }

  async controls(): Promise<Controls> {
    const selects = CONTROL_TABLES.map(
      (table) => `SELECT '${table}', key, ${rowAsJson(table)} FROM ${sqlName(table)}`,
    );
    const rows = await this.#database.read<[keyof Controls, string, never]>(
      `${selects.join(" UNION ALL ")} ORDER BY key`,
      [],
      true,
    );
    const controls = { tokens: new Map(), bans: new Map(), policies: new Map() };
    for (const [table, key, row] of rows) controls[table].set(key, row);
    return controls;
  }

  audit(before: number, count: number): Promise<AuditEntry[]> {
    return this.#database.read(
      "SELECT id, at, json FROM technocore.audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
      [before, count],
    );
  }

  samples(): Promise<Sample[]> {
    return this.#database.read("SELECT at, json FROM technocore.samples ORDER BY at");
  }

  async serverSeed(): Promise<Uint8Array> {
    return Buffer.from(await this.#value<string>("SELECT server_seed FROM technocore.state"), "hex");
  }

  async #value<Value>(sql: string, values: unknown[] = []): Promise<Value> {
    return (await this.#database.read<[Value]>(sql, values, true))[0]?.[0] as Value;
  }
}
