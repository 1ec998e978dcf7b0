import pg from "pg";
import { EMPTY_TOTALS, type TableName, type Totals } from "../../rules/rows.ts";
import { DURABLE_TABLES, type DurableTable, snakeCase } from "../columns.ts";
import type { Dialect, Values } from "../team/dialect.ts";

export type RowId = [table: TableName, key: string];

/**
 * The rules look up some keys before validating them. A key that does not match this is never stored, so it is not
 * queried.
 */
const STORABLE_KEY = /^[ -~]{1,200}$/;

export const isDurable = (table: string): table is DurableTable => table in DURABLE_TABLES;
export const sqlName = (table: string): string => `technocore.${snakeCase(table)}`;
/** Names a row of any table. A table that may be forgotten is kept in `scratch` under this key. */
export const rowKey = (table: string, key: string): string => `${table} ${key}`;

export const parseTotals = (json: string): Totals => ({ ...EMPTY_TOTALS, ...JSON.parse(json) });

/** SQL for a row as the JSON object that the rules know. */
export function rowAsJson(table: DurableTable): string {
  return `json_build_object(${DURABLE_TABLES[table].map((member) => `'${member}', ${snakeCase(member)}`)})`;
}

/**
 * SQL that gives the {@link rowKey} of each row that exists, with its JSON unless only versions are wanted. A row's
 * version is the id of the transaction that last wrote it.
 */
export function selectRows(ids: Iterable<RowId>, columns: "all" | "versions" = "all"): string {
  const wanted = new Map<TableName, Set<string>>();
  for (const [table, key] of ids) {
    const keys = wanted.get(table) ?? new Set<string>();
    if (STORABLE_KEY.test(key)) wanted.set(table, keys.add(isDurable(table) ? key : rowKey(table, key)));
  }
  const selects = Array.from(wanted, ([table, keys]) => {
    // Within printable ASCII, JSON quotes a string as an array's literal does.
    const matches = `key = ANY(${pg.escapeLiteral(`{${JSON.stringify([...keys]).slice(1, -1)}}`)})`;
    const [id, json, from] = isDurable(table)
      ? [`'${table} ' || key`, rowAsJson(table), sqlName(table)]
      : ["key", "json::json", sqlName("scratch")];
    return `SELECT ${id} AS id, xmin::text AS version${columns === "all" ? `, ${json} AS row` : ""} FROM ${from} WHERE ${matches}`;
  });
  return selects.join(" UNION ALL ") || "SELECT '' AS id, '' AS version WHERE false";
}

export type FoundRow = { id: string; version: string; row: unknown };

export const byRowKey = (rows: FoundRow[]): Map<string, unknown> =>
  new Map(rows.map(({ id, row }) => [id, row]));

export const DIALECT: Dialect = {
  schema: "technocore",
  recordTables: ["records"],
  roomId: "record.room_id",
  recordKey: ["room_id", "seq"],
  isRecord: "room_id = :roomId AND seq = :seq",
  greatest: "greatest",
  // A temporary table would need a right on the database, where our user may own only the schema.
  scratchTable: "UNLOGGED TABLE",
  joinLines: (column) => `convert_to(string_agg(${column}, E'\\n'), 'UTF8')`,
};

/** Turns the named parameters of a query that is written for both engines into numbered ones. */
export function numbered(sql: string, named: Values): { text: string; values: Values[string][] } {
  const values: Values[string][] = [];
  return {
    text: sql.replace(/:(\w+)/g, (_, name) => `$${values.push(named[name] as Values[string])}`),
    values,
  };
}
