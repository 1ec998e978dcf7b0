import { rmSync } from "node:fs";
import { join } from "node:path";
import { backUp, restore } from "../../src/store/sqlite/backup.ts";
import { succeeded } from "./cli.ts";
import { postgresPrograms, sql } from "./postgres.ts";
import { run } from "./programs.ts";
import { launchServer, temporaryDirectory } from "./server.ts";

const quietly = () => {};

export async function runPostgres(program, args) {
  succeeded(await run(join(postgresPrograms(), program), args));
}

/** Backs up a running server with its engine's own tools. */
export async function backupOf({ root, databaseUrl }) {
  const file = join(temporaryDirectory(), "backup");
  if (!databaseUrl) await backUp(root, file, quietly);
  else
    await runPostgres("pg_dump", ["--format=custom", "--schema=technocore", `--file=${file}`, databaseUrl]);
  return file;
}

/** Replaces the store of a stopped server with a backup, or with an empty one. */
async function replaceStore({ root, databaseUrl }, file = undefined) {
  if (databaseUrl) await sql(databaseUrl, "DROP SCHEMA technocore CASCADE");
  else rmSync(root, { recursive: true });
  if (!file) return;
  if (databaseUrl) await runPostgres("pg_restore", [`--dbname=${databaseUrl}`, "--single-transaction", file]);
  else await restore(file, root, quietly);
}

/** Puts a backup, or else an empty store, behind the server's address, and writes to it before any reader can get there. */
export function goBack(server, file, write) {
  return server.restart({}, async () => {
    await replaceStore(server, file);
    const hidden = await launchServer({ root: server.root, databaseUrl: server.databaseUrl });
    await write(hidden).finally(() => hidden.stop());
  });
}
