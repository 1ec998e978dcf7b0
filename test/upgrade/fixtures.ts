import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { createServer } from "../../src/server/index.ts";
import { Database } from "../../src/sqlite/database.ts";
import { emptyDatabase } from "../cluster/nodes.ts";
import { bearer } from "../operations/operator.ts";
import { succeeded } from "../support/cli.ts";
import { exchange } from "../support/http.ts";
import { postgresPrograms, sql } from "../support/postgres.ts";
import { PROJECT, runCli } from "../support/programs.ts";
import { manualClock, temporaryDirectory } from "../support/server.ts";

export const FIXTURES = ["directory", "killed", "backup", "postgres"];

export const skipWithoutPostgres = (context) =>
  context.skip(!postgresPrograms(), "PostgreSQL is not installed");

/** A fresh copy of a fixture: its record, and the `place` at which a server finds it. */
export async function unpack(name, context) {
  const [source, files] = [join(PROJECT, "test/upgrade/format-1", name), temporaryDirectory()];
  for (const file of readdirSync(source))
    writeFileSync(join(files, basename(file, ".br")), brotliDecompressSync(readFileSync(join(source, file))));
  const read = (file) => readFileSync(join(files, file), "utf8");
  const place = { root: files, databaseUrl: "" };
  if (name === "backup") {
    place.root = temporaryDirectory();
    succeeded(await runCli(["restore", join(files, "backup"), "--root", place.root]));
  }
  if (name === "postgres") {
    skipWithoutPostgres(context);
    place.databaseUrl = await emptyDatabase();
    await sql(place.databaseUrl, read("dump.sql"));
  }
  return { ...JSON.parse(read("record.json")), name, place };
}

export async function formatOf({ root, databaseUrl }) {
  if (databaseUrl) return (await sql(databaseUrl, "SELECT format FROM technocore.state"))[0].format;
  const db = new Database(join(root, "technocore.db"), { readOnly: true });
  onTestFinished(() => void db.close());
  return db.pragma("user_version");
}

/** Starts today's server on a fixture. Unlike `startServer`, it names no profile of its own. */
export async function serve({ settings, place, now, tokens }, given = {}, clock = manualClock(now)) {
  const logged = [];
  const server = await createServer(
    { ...settings, ...place, port: 0, ...given },
    { clock, logger: pino({}, { write: (line) => logged.push(JSON.parse(line).msg) }) },
  );
  onTestFinished(() => server.close());
  const headersFor = (token) => ({ "x-stats-token": settings.statsToken, ...(token && bearer(token)) });
  /** A GET as the operator for an operator's route, and otherwise with the token of `ann`, if the store has one. */
  const get = (target, token = target.startsWith("/admin/") ? settings.adminToken : tokens.ann) =>
    exchange(server.url, target, { headers: headersFor(token) });
  return { server, get, logged, headers: headersFor(tokens.ann) };
}
