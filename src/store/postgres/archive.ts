import type { Logger } from "pino";
import { ARCHIVED_TABLES, type Archive, CHARS_PER_PIECE, ROWS_PER_PIECE } from "../archive.ts";
import { StartupError } from "../startup-error.ts";
import { LIVE_SERVERS } from "./budgets.ts";
import { Database } from "./database.ts";
import { parseTotals } from "./rows.ts";
import { explainStartup, prepareSchema } from "./schema.ts";

/** @throws {StartupError} if a server is running on the database. */
export async function openPostgresArchive(url: string, logger: Logger): Promise<Archive> {
  const database = new Database(url, logger, true);
  await prepareSchema(database).finally(() => database.close());
  const client = database.newClient().on("error", () => {});
  try {
    await client.connect();
    // With the writers' lock held, nothing changes under a copy.
    await client.query(
      "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; SELECT FROM technocore.state FOR UPDATE",
    );
    if ((await client.query(LIVE_SERVERS)).rows[0].count > 0) {
      throw new StartupError(
        `a server is running on ${database.name}. Stop every one first, so that no write is left behind.`,
      );
    }
  } catch (error) {
    await client.end();
    throw explainStartup(error, database.name);
  }

  return {
    name: database.name,

    async identity() {
      const { totals, server_seed } = (await client.query("SELECT totals, server_seed FROM technocore.state"))
        .rows[0];
      return { totals: parseTotals(totals), serverSeed: server_seed };
    },

    async *read(table) {
      // Rows with a body can have megabytes each, so they are read apart and in smaller pieces.
      const hasBody = { records: "body IS NOT NULL", note_bodies: "true" }[table] ?? "false";
      const order = table === "records" ? "ORDER BY room_id, seq" : "";
      for (const [condition, count] of [
        [`NOT (${hasBody})`, ROWS_PER_PIECE],
        [hasBody, CHARS_PER_PIECE / 2 ** 20],
      ]) {
        await client.query(
          `DECLARE pieces NO SCROLL CURSOR FOR SELECT ${ARCHIVED_TABLES[table]} FROM technocore.${table} WHERE ${condition} ${order}`,
        );
        for (;;) {
          const { rows } = await client.query({ text: `FETCH ${count} FROM pieces`, rowMode: "array" });
          if (rows.length === 0) break;
          yield rows;
        }
        await client.query("CLOSE pieces");
      }
    },

    async write(table, rows) {
      const columns = ARCHIVED_TABLES[table] ?? [];
      const objects = rows.map((row) =>
        Object.fromEntries(columns.map((column, index) => [column, row[index]])),
      );
      const sql = `INSERT INTO technocore.${table} SELECT * FROM json_populate_recordset(NULL::technocore.${table}, $1)`;
      await client.query(sql, [JSON.stringify(objects)]);
    },

    async commit({ totals, serverSeed }) {
      await client.query("UPDATE technocore.state SET totals = $1, server_seed = $2", [
        JSON.stringify(totals),
        serverSeed,
      ]);
      // Without statistics, the first plans on a full table would be those for an empty one.
      await client.query(
        `ANALYZE ${Object.keys(ARCHIVED_TABLES).map((table) => `technocore.${table}`)}; COMMIT`,
      );
    },

    close: () => client.end(),
  };
}
