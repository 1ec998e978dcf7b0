import { chownSync, statSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { expect, inject, onTestFinished, test } from "vitest";
import { EMPTY_TOTALS } from "../../src/rules/rows.ts";
import { openPostgresArchive } from "../../src/store/postgres/archive.ts";
import { succeeded } from "../support/cli.ts";
import { expectOk, expectRefusal } from "../support/expectations.ts";
import { freePort, PASSWORD, sql } from "../support/postgres.ts";
import { requireProgram, run, runCli } from "../support/programs.ts";
import { manualClock, temporaryDirectory } from "../support/server.ts";
import {
  emptyDatabase,
  needsPostgres,
  ownCluster,
  PATIENTLY,
  spawnNode,
  startNode,
  threeNodes,
} from "./nodes.ts";

needsPostgres();

const didOf = async (node) => (await node.get("/.well-known/agent.json")).text.match(/did:key:z\w{40,}/)[0];
const countOf = async (url, rows) => Number((await sql(url, `SELECT count(*) FROM ${rows}`))[0].count);

test("nodes that start together on an empty database get one key", async () => {
  const nodes = await threeNodes();
  expect(new Set(await Promise.all(nodes.map(didOf))).size).toBe(1);
  expect(await countOf(nodes[0].databaseUrl, "technocore.state")).toBe(1);
});

test("a node that starts during a migration waits for it, and takes the key that it brings", async () => {
  const url = await emptyDatabase();
  const archive = await openPostgresArchive(url, pino({ level: "silent" }));
  onTestFinished(() => archive.close());
  const starting = startNode(url);
  const waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
  await expect.poll(() => countOf(url, waiting), PATIENTLY).toBe(1);
  await archive.commit({ totals: EMPTY_TOTALS, serverSeed: "ab".repeat(32) });
  expect(await didOf(await starting)).toBe(await didOf(await startNode(url)));
});

test("upkeep that all nodes find due is done once", async () => {
  const clock = manualClock();
  const nodes = await threeNodes({ statsToken: "stats", stillbornSeconds: 60 }, { clock });
  for (const node of nodes) await node.roomWith(["alone"], "p-");
  clock.advance(61);
  await Promise.all(nodes.map((node) => node.upkeep()));
  const { rooms, counters } = (await nodes[0].get("/stats", { "x-stats-token": "stats" })).json;
  expect([rooms.total, counters.reaped_stillborn]).toEqual([0, 3]);
});

test("another node does the upkeep of one that was killed", async () => {
  const url = await emptyDatabase();
  const first = await spawnNode(url);
  await first.put("ns", "lease", "mine", { ttl: 600 });
  const clock = manualClock(Date.now());
  await startNode(url, {}, { clock });
  first.child.kill("SIGKILL");
  expect(await countOf(url, "technocore.notes")).toBe(1);
  clock.advance(601);
  await expect.poll(() => countOf(url, "technocore.notes"), PATIENTLY).toBe(0);
});

test("once a newer version has upgraded the database, an older node writes no more and is not ready", async () => {
  const node = await startNode(await emptyDatabase());
  expectOk(await node.say("lobby", "before"));
  await sql(node.databaseUrl, "UPDATE technocore.state SET format = format + 1");
  expectRefusal(await node.say("lobby", "after"), "503 storage failed (a newer server");
  expectRefusal(await node.get("/readyz"), "503 storage failed (a newer server");
  await expect(startNode(node.databaseUrl)).rejects.toThrow(/newer version of Technocore/);
});

async function databaseMadeWith(name, ...statements) {
  for (const statement of statements) await sql(`${inject("cluster")}/postgres`, statement);
  return `${inject("cluster")}/${name}`;
}

test("a database that is published for logical replication takes writes", async () => {
  const url = await emptyDatabase();
  await sql(url, "CREATE PUBLICATION everything FOR ALL TABLES");
  const imported = await startNode(url);
  expectOk(await imported.say("lobby", "hello"));
  await imported.stop();
  const node = await startNode(url, { profile: "team" });
  expect((await node.json("/feed")).messages).toMatchObject([{ text: "hello" }]);
});

test("a user who owns only the schema can run a server", async () => {
  const url = await emptyDatabase();
  await sql(
    url,
    `CREATE USER tenant PASSWORD '${PASSWORD}'; CREATE SCHEMA technocore AUTHORIZATION tenant;
     REVOKE TEMPORARY ON DATABASE ${new URL(url).pathname.slice(1)} FROM PUBLIC`,
  );
  const first = await startNode(url.replace("chat:", "tenant:"));
  expectOk(await first.say("lobby", "hello"));
  await first.stop();
  const node = await startNode(first.databaseUrl, { profile: "team" });
  expect((await node.json("/feed")).messages).toMatchObject([{ text: "hello" }]);
});

test("TLS settings are taken as libpq takes them, or refused in one line that gives the form that works", async (context) => {
  const { databaseUrl } = await ownCluster();
  const [{ data_directory: directory }] = await sql(databaseUrl, "SHOW data_directory");
  const certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db.example.org";
  const files = "-keyout server.key -out server.crt";
  succeeded(
    await run(requireProgram(context, "openssl"), `${certificate} ${files}`.split(" "), { cwd: directory }),
  );
  const { uid, gid } = statSync(directory);
  chownSync(join(directory, "server.key"), uid, gid);
  await sql(databaseUrl, "ALTER SYSTEM SET ssl = on");
  await sql(databaseUrl, "SELECT pg_reload_conf()");
  await expect.poll(() => sql(databaseUrl, "SHOW ssl"), PATIENTLY).toEqual([{ ssl: "on" }]);

  const authority = `sslrootcert=${join(directory, "server.crt")}`;
  for (const query of [`sslmode=require&${authority}`, `sslmode=verify-ca&${authority}`, "sslmode=no-verify"])
    expectOk(await (await startNode(`${databaseUrl}?${query}`)).say("lobby", "hello"));
  for (const [query, line] of [
    ["sslmode=require", /unknown authority. Add sslrootcert=/],
    ["sslrootcert=system", /unknown authority/],
    [`sslmode=verify-full&${authority}`, /ALTNAME.*Check sslmode/],
  ]) {
    const env = { CHAT_DATABASE_URL: `${databaseUrl}?${query}` };
    const { stderr } = await runCli(["serve", "--port", "0", "--root", temporaryDirectory()], { env });
    expect(stderr).toMatch(/^technocore: .*\n$/);
    expect(stderr).toMatch(line);
  }
});

test.for([
  ["a wrong password", (url) => url.replace(PASSWORD, `${PASSWORD}x`), /28P01.*user and password/],
  ["a slash in the password", (url) => url.replace(PASSWORD, `1/${PASSWORD}`), /Percent-encode/],
  ["a URL that does not parse", (url) => url.replace("127.0.0.1", "[["), /CHAT_DATABASE_URL/],
  ["no such database", (url) => `${url}_missing`, /3D000.*Create that database/],
  [
    "nothing on the port",
    async (url) => url.replace(/:\d+\//, `:${await freePort()}/`),
    /ECONNREFUSED.*running/,
  ],
  ["another host and no word on TLS", (url) => url.replace("127.0.0.1", "0.0.0.0"), /without TLS.*sslmode/],
  [
    "a missing database on a host that is trusted without TLS",
    (url) => `${url.replace("127.0.0.1", "0.0.0.0")}_missing?sslmode=disable`,
    /3D000/,
  ],
  [
    "several hosts",
    (url) => `${url.replace(/127.0.0.1:\d+/, "$&,$&")}?target_session_attrs=read-write`,
    /several hosts. Name one/,
  ],
  ["no TLS on the server", (url) => `${url}?sslmode=verify-full`, /Check sslmode/],
  [
    "no certificate file",
    (url) => `${url}?sslmode=verify-full&sslrootcert=missing.pem`,
    /ENOENT.*sslrootcert/,
  ],
  [
    "another encoding",
    () => databaseMadeWith("latin", "CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'"),
    /LATIN1.*UTF8/,
  ],
  [
    "a database that is read-only",
    () =>
      databaseMadeWith(
        "ro",
        "CREATE DATABASE ro",
        "ALTER DATABASE ro SET default_transaction_read_only = on",
      ),
    /25006.*primary/,
  ],
  [
    "a user who owns nothing",
    async () =>
      (await databaseMadeWith("postgres", `CREATE USER guest PASSWORD '${PASSWORD}'`)).replace(
        "chat:",
        "guest:",
      ),
    /42501.*owner/,
  ],
])("%s stops the start with one line that has no password", async ([, urlFrom, line]) => {
  const env = { CHAT_DATABASE_URL: await urlFrom(`${inject("cluster")}/postgres`) };
  const { code, stdout, stderr } = await runCli(["serve", "--port", "0", "--root", temporaryDirectory()], {
    env,
  });
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(/^technocore: .*\n$/);
  expect(stderr).toMatch(line);
  expect(stderr).not.toContain(PASSWORD);
});
