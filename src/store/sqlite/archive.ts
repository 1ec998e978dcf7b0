import { resolve } from "node:path";
import { ARCHIVED_TABLES, type Archive, CHARS_PER_PIECE, ROWS_PER_PIECE } from "../archive.ts";
import { openDataDirectory } from "./data-directory.ts";
import { totalsReader } from "./row-table.ts";
import { forRecordTables, RECORD_ID, RECORD_ROOM, RECORD_SEQ, RECORD_TABLES } from "./schema.ts";

/** @throws {StartupError} if a server is running on the directory. */
export function openSqliteArchive(root: string): Archive {
  const { db, release } = openDataDirectory(root);
  db.exec("BEGIN IMMEDIATE");
  return {
    name: resolve(root),

    async identity() {
      const serverSeed = db
        .prepare<[], string>("SELECT value FROM singletons WHERE key = 'server-seed'")
        .pluck()
        .get();
      return { totals: totalsReader(db)(), serverSeed: serverSeed as string };
    },

    *read(table) {
      const select =
        table === "records"
          ? RECORD_TABLES.map(
              (each) => `SELECT ${RECORD_ROOM}, ${RECORD_SEQ}, at, line, position, body FROM ${each}`,
            ).join(" UNION ALL ")
          : `SELECT ${ARCHIVED_TABLES[table]} FROM ${table}`;
      let piece: unknown[][] = [];
      let chars = 0;
      for (const row of db.prepare<[], unknown[]>(select).raw().iterate()) {
        chars += String(row.at(-1)).length;
        if (piece.push(row) < ROWS_PER_PIECE && chars < CHARS_PER_PIECE) continue;
        yield piece;
        [piece, chars] = [[], 0];
      }
      if (piece.length > 0) yield piece;
    },

    async write(table, rows) {
      const columns = ARCHIVED_TABLES[table] ?? [];
      const insert = forRecordTables((records) =>
        db.prepare(
          table === "records"
            ? `INSERT INTO ${records} VALUES (${RECORD_ID}, ?, ?, ?, ?)`
            : `INSERT OR REPLACE INTO ${table} (${columns}) VALUES (${columns.map(() => "?")})`,
        ),
      );
      for (const row of rows) insert(Number(row[0])).run(...row);
    },

    async commit({ totals, serverSeed }) {
      const save = db.prepare("UPDATE singletons SET value = ? WHERE key = ?");
      save.run(JSON.stringify(totals), "totals");
      save.run(serverSeed, "server-seed");
      db.exec("COMMIT");
    },

    close: async () => release(),
  };
}
