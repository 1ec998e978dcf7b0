import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Inspection } from "../inspection.ts";
import { DATABASE_FILE, openDataDirectory } from "./data-directory.ts";
import { totalsReader } from "./row-table.ts";
import { formatVersion, MIGRATIONS } from "./schema.ts";

/** @returns nothing if the directory has no store yet. */
export function inspectSqlite(root: string): Inspection | undefined {
  if (!existsSync(join(root, DATABASE_FILE))) return undefined;
  const { db, release } = openDataDirectory(root, { upgrade: false });
  const format = formatVersion(db);
  if (format === 0) return void release();
  return {
    format,
    isOutdated: format < MIGRATIONS.length,
    totals: totalsReader(db)(),
    schema: "main",
    number: async (sql) => Number(db.prepare(sql).pluck().get()),
    close: async () => release(),
  };
}
