import { expect, onTestFinished, test, vi } from "vitest";
import { resolveSettings } from "../../src/server/settings/settings.ts";
import { Database } from "../../src/sqlite/database.ts";
import { openDataDirectory } from "../../src/store/sqlite/data-directory.ts";
import { SqliteQueries } from "../../src/store/sqlite/queries.ts";
import { Writer } from "../../src/store/sqlite/writer.ts";
import { TeamReader } from "../../src/store/team/reader.ts";
import { teamSource } from "../../src/store/team/source.ts";
import { temporaryDirectory } from "../support/server.ts";

/** Only an operator adds to the first three, and samples are kept for 30 hours. */
const SMALL_TABLES = ["tokens", "bans", "policies", "samples", "sqlite_schema"];

/** The steps of a statement's plan whose cost grows with the store. */
function costlySteps(db, sql) {
  const named = [...sql.matchAll(/:(\w+)/g)].map(([, name]) => [name, 1]);
  const values = named.length > 0 ? [Object.fromEntries(named)] : (sql.match(/\?/g) ?? []).map(() => 1);
  const steps = db.prepare(`EXPLAIN QUERY PLAN ${sql}`).all(...values);
  const isSmall = (table) =>
    SMALL_TABLES.includes(table) || /^(\(subquery|CONSTANT|entries$|unread$)/.test(table);
  return steps
    .map(({ detail }) => detail)
    .filter((step) => {
      const [, scanned] = /^SCAN (\S+)/.exec(step) ?? /^SEARCH (\S+)$/.exec(step) ?? [];
      return scanned ? !isSmall(scanned) : /TEMP B-TREE|AUTOMATIC/.test(step);
    });
}

/** A team's queries are prepared when they are first needed. */
async function readAsTeam(team) {
  const range = { first: "a", end: "z" };
  const inbox = await team.inbox("ann");
  for (const whose of [{}, { inbox }])
    for (const newestFirst of [false, true])
      await team.feed({ ...whose, after: 0, before: 9, count: 1, newestFirst });
  await team.countUnread(inbox);
  await team.recordBody("lobby", 1);
  await team.claims(range, 1);
  await team.claimsOf("ann", 1);
  await team.settledTasks(range, 1);
  await team.activeNames(1);
  await team.namespaces("", 1);
}

test("no statement of a running server scans or sorts a table that grows", async () => {
  const { db, file, release } = openDataDirectory(temporaryDirectory());
  onTestFinished(release);
  const prepare = vi.spyOn(Database.prototype, "prepare");
  const queries = new SqliteQueries(db);
  const limits = resolveSettings({});
  const writer = new Writer({ path: db.path, file, limits });
  // Updates are prepared when they are first needed.
  const commands = [
    { kind: "say", room: "lobby", text: "text", from: "ann", client: "c" },
    { kind: "set", ns: "plain", key: "key", value: "value" },
    { kind: "take", ns: "files", name: "ann", paths: ["src"], ttlMs: 1000 },
    { kind: "next", ns: "plain", name: "ann", prefix: "", ttlMs: 1000 },
  ];
  for (const now of [1, 2])
    for (const command of commands)
      expect(writer.run({ kind: "batch", now, awakeSince: 1, commands: [command] }).failure).toBeUndefined();
  await readAsTeam(new TeamReader(queries, { limits, clock: () => 2 }));
  teamSource(queries.dialect, (sql, values) => queries.select(sql, values)).feedAfter(0, 1);
  queries.totals();
  queries.controls();
  writer.close();
  const statements = [...new Set(prepare.mock.calls.map(([sql]) => sql))];
  prepare.mockRestore();

  for (const wanted of [/^UPDATE rooms/, /task = 'open'/, /SELECT position FROM \S*inbox_entries/])
    expect(statements).toContainEqual(expect.stringMatching(wanted));
  expect(statements.flatMap((sql) => costlySteps(db, sql).map((step) => `${step}: ${sql}`))).toEqual([]);
  for (const wasteful of ["SELECT key FROM notes WHERE value = ?", "SELECT max(bytes) FROM rooms"])
    expect(costlySteps(db, wasteful)).toHaveLength(1);
});
