import type { TeamSource } from "../../rules/draft.ts";
import { type Dialect, IN_KEY_RANGE, LIMIT_COUNT, overRecords, type Values } from "./dialect.ts";

/** The team rules' lookups, on an engine that runs a query with `select`. */
export function teamSource(dialect: Dialect, select: (sql: string, values: Values) => unknown[]): TeamSource {
  const { schema, roomId } = dialect;
  const keys = (sql: string, values: Values): string[] =>
    (select(sql, values) as { key: string }[]).map(({ key }) => key);
  const isOthers = "claims.name <> :name AND claims.expires_at > :now";
  return {
    claimsOf: (name, range) =>
      keys(`SELECT key FROM ${schema}.claims WHERE name = :name AND ${IN_KEY_RANGE} ORDER BY key`, {
        name,
        ...range,
      }),

    claimsOfOthers: (name, range, now, count) =>
      keys(
        `SELECT key FROM ${schema}.claims WHERE ${IN_KEY_RANGE} AND ${isOthers} ORDER BY key ${LIMIT_COUNT}`,
        {
          name,
          ...range,
          now,
          count,
        },
      ),

    // The key of a claim on a task is the id of its note, with a slash after it.
    openTasks: (name, range, now, count) =>
      keys(
        `SELECT key FROM ${schema}.notes WHERE task = 'open' AND ${IN_KEY_RANGE}
         AND NOT EXISTS (SELECT 1 FROM ${schema}.claims WHERE claims.key = notes.key || '/' AND ${isOthers})
         ORDER BY key ${LIMIT_COUNT}`,
        { name, ...range, now, count },
      ),

    feedAfter: (position, count) =>
      select(
        `${overRecords(dialect, (from) => `SELECT position, ${roomId} AS "roomId", at, line FROM ${from} WHERE position > :position`)}
         ORDER BY position ${LIMIT_COUNT}`,
        { position, count },
      ) as ReturnType<TeamSource["feedAfter"]>,
  };
}
