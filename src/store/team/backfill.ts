import { EVENTS_ROOM } from "../../protocol/names.ts";
import type { Totals } from "../../rules/rows.ts";
import { LATEST_TIME, POSITIONS_PER_MS } from "../../rules/team/feed.ts";
import { type Dialect, overRecords } from "./dialect.ts";

// Messages and notes that were imported, or written by a public or format 1 server, are in no feed and are no
// tasks. A team server adds them in one transaction when it starts. Upkeep then puts the messages into inboxes.

/** The statements that do it. They leave the positions that they gave out in the temporary table `backfilled`. */
export function backfillSql(dialect: Dialect, { feedHead }: Totals): string {
  const { schema, roomId, recordKey, recordTables, greatest } = dialect;
  const key = recordKey.join(", ");
  const listedRooms = `SELECT id FROM ${schema}.rooms WHERE position IS NOT NULL AND key <> '${EVENTS_ROOM}'`;
  const time = `CASE WHEN at < ${LATEST_TIME} THEN at ELSE 0 END`;
  // A time can go back within a room, but the feed must keep each room's order.
  const missing = overRecords(
    dialect,
    (from) => `SELECT ${key}, max(${time}) OVER (PARTITION BY ${roomId} ORDER BY ${key}) AS at FROM ${from}
      WHERE record.position IS NULL AND ${roomId} IN (${listedRooms})`,
  );
  const numbered = `SELECT ${key}, at, row_number() OVER (ORDER BY at, ${key}) AS number FROM (${missing}) AS missing`;
  // This is `nextPosition` for all rows at once: each is at least its time, and above the one before.
  const position = `number + ${greatest}(${feedHead}, max(at * ${POSITIONS_PER_MS} - number) OVER (ORDER BY number))`;
  const isSameRecord = recordKey.map((column) => `record.${column} = backfilled.${column}`).join(" AND ");
  return [
    `CREATE ${dialect.scratchTable} backfilled AS SELECT ${key}, ${position} AS position FROM (${numbered}) AS numbered`,
    ...recordTables.map(
      (table) =>
        `UPDATE ${schema}.${table} AS record SET position = backfilled.position FROM backfilled WHERE ${isSameRecord}`,
    ),
    `UPDATE ${schema}.notes SET task = 'open' WHERE task IS NULL AND key NOT LIKE '%!%'`,
  ].join(";\n");
}

export const LAST_BACKFILLED = "SELECT max(position) AS position FROM backfilled";
export const END_BACKFILL = "DROP TABLE backfilled";

export function totalsAfterBackfill(totals: Totals, lastPosition: number | null): Totals {
  if (lastPosition === null) return { ...totals, needsBackfill: false };
  const undelivered = { after: totals.undelivered?.after ?? totals.feedHead, through: lastPosition };
  return { ...totals, needsBackfill: false, feedHead: lastPosition, undelivered };
}
