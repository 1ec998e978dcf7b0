import type pg from "pg";
import { totalsAfterRestore } from "../../rules/operator/restore.ts";
import { newGenerationSql } from "../restore.ts";
import { parseTotals } from "./rows.ts";

// PostgreSQL is restored with its own tools, so the server has to notice. The state row records where it was
// last served: the cluster, its WAL timeline, the database and the table. A restored dump is in a new table, and
// point-in-time recovery or the promotion of a replica starts a new WAL timeline, which leads a WAL file's name.
const CURRENT_ORIGIN = `concat_ws(' ',
  (SELECT system_identifier FROM pg_control_system()),
  left(pg_walfile_name(pg_current_wal_lsn()), 8),
  (SELECT oid FROM pg_database WHERE datname = current_database()),
  tableoid)`;
const MOVED_STATE = `SELECT origin, ${CURRENT_ORIGIN} AS current, totals, server_seed FROM technocore.state
  WHERE origin IS DISTINCT FROM ${CURRENT_ORIGIN}`;

/**
 * Begins a new timeline if the store is not where it was last served. Any number of servers may call it at once.
 * It fails on a database that is still in recovery, which has no current WAL position. That is wanted: a connection
 * that was opened then would go on to write after the promotion, with the restore unnoticed.
 */
export async function noticeRestore(session: Pick<pg.ClientBase, "query">): Promise<void> {
  if ((await session.query(MOVED_STATE)).rows.length === 0) return;
  await session.query("BEGIN ISOLATION LEVEL READ COMMITTED");
  const [state] = (await session.query(`${MOVED_STATE} FOR UPDATE`)).rows;
  if (state?.origin) {
    const seed = Buffer.from(state.server_seed, "hex");
    const totals = totalsAfterRestore(parseTotals(state.totals), seed, Date.now());
    await session.query(newGenerationSql("technocore", totals.restore));
    // A version with no entry in the log of commits makes every running server drop its caches.
    await session.query("UPDATE technocore.state SET totals = $1, version = version + 1", [
      JSON.stringify(totals),
    ]);
  }
  if (state) await session.query("UPDATE technocore.state SET origin = $1", [state.current]);
  await session.query("COMMIT");
}
