import type { Logger } from "pino";
import type { Inspection } from "../inspection.ts";
import { Database } from "./database.ts";
import { parseTotals } from "./rows.ts";
import { checkedFormat, explainStartup, MIGRATIONS } from "./schema.ts";

/** @returns nothing if the database has no store yet. */
export async function inspectPostgres(url: string, logger: Logger): Promise<Inspection | undefined> {
  const database = new Database(url, logger, true);
  const value = (text: string): Promise<string> =>
    database
      .withSession(async (session) => (await session.query({ text, rowMode: "array" })).rows[0]?.[0])
      .catch((error) => Promise.reject(explainStartup(error, database.name)));
  try {
    const format = await database.withSession((session) => checkedFormat(session, database.name));
    if (format === 0) return void (await database.close());
    return {
      format,
      isOutdated: format < MIGRATIONS.length,
      // The lock makes this wait for a `technocore migrate` that is still filling the database.
      totals: parseTotals(await value("SELECT totals FROM technocore.state FOR SHARE")),
      schema: "technocore",
      number: async (sql) => Number(await value(sql)),
      close: () => database.close(),
    };
  } catch (error) {
    await database.close();
    throw explainStartup(error, database.name);
  }
}
