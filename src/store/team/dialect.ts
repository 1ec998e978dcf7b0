// The SQL for a team's feed, inboxes and claims is written once, for both engines.

/** Where the SQL of the two engines differs. */
export interface Dialect {
  /** Goes before the name of a table. */
  schema: string;
  recordTables: readonly string[];
  /** The room's id, in a table of records that is called `record`. */
  roomId: string;
  /** The columns that identify a record. Within a room they order it too. */
  recordKey: readonly string[];
  /** The condition for the record with the parameters `:roomId` and `:seq`. */
  isRecord: string;
  greatest: string;
  /** The kind of table for data that lasts for one transaction. */
  scratchTable: string;
  /** Joins a column's values, in the order of a subquery, with line breaks and as UTF-8 bytes. */
  joinLines(column: string): string;
}

/** The values of the parameters of a query, which are written as `:name`. */
export type Values = Record<string, string | number>;

/** One query for each table of records, combined. */
export function overRecords({ schema, recordTables }: Dialect, query: (from: string) => string): string {
  return recordTables.map((table) => query(`${schema}.${table} AS record`)).join(" UNION ALL ");
}

export const IN_KEY_RANGE = "key >= :first AND key < :end";

/** Without the cast, SQLite builds the bound number into its plan, and so compiles the statement at every call. */
export const limitTo = (parameter: string): string => `LIMIT CAST(${parameter} AS bigint)`;
export const LIMIT_COUNT = limitTo(":count");
