import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { bearer } from "../operations/operator.ts";
import { largestText } from "../support/api.ts";
import { succeeded, userOf } from "../support/cli.ts";
import { expectOk, textsOf } from "../support/expectations.ts";
import { PASSWORD, sql } from "../support/postgres.ts";
import { runCli } from "../support/programs.ts";
import { temporaryDirectory } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { teamOf } from "../support/team.ts";
import { admin, emptyDatabase, needsPostgres, startNode } from "./nodes.ts";
import { startRelay } from "./relay.ts";

needsPostgres();

const TEAM = { profile: "team" };

const migrate = (engine, url, root) =>
  runCli(["migrate", engine], { env: { CHAT_DATABASE_URL: url, CHAT_ROOT: root } });

async function expectRefused(finished, line) {
  const { code, stderr } = await finished;
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^technocore: .*\n$/) });
  expect(stderr).toMatch(line);
  expect(stderr).not.toContain(PASSWORD);
}

/** Every row of every table that the file has, so that a table left out of the copy would show. */
function contentsOf(root) {
  const db = new Database(join(root, "technocore.db"), { readBigInts: true });
  const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all();
  const contents = tables.map((table) => [table, db.prepare(`SELECT * FROM ${table} ORDER BY 1`).all()]);
  db.close();
  const { singletons, ...others } = Object.fromEntries(contents);
  // How far a file has been wiped is a fact of that file.
  return { ...others, singletons: singletons.filter(({ key }) => key !== "erasures-wiped") };
}

async function usedDirectory(use = (node) => node.say("lobby", "hello")) {
  const node = await startNode("", { ...TEAM, root: temporaryDirectory() });
  const result = await use(node);
  await node.stop();
  return { root: node.root, result };
}

const VIEWS = [
  "/r/lobby/export",
  "/r/d-news/export",
  "/r/events/export",
  "/kv/ns/key?format=json",
  "/r/gone?format=json",
  "/r/e-dev/export?bodies=1",
  "/kv/todo/first/body?raw=1",
  "/feed?since=0&limit=5&format=json",
  "/inbox/ci?format=json",
  "/claims/todo?format=json",
];

async function whatIsServed(node) {
  const pages = await Promise.all(VIEWS.map(async (view) => expectOk(await node.get(view)).text));
  const identity = (await node.get("/.well-known/agent.json")).text.match(/did:key:z\w{40,}/)[0];
  return [pages, identity, await admin(node, "controls"), await admin(node, "audit")];
}

test("a store moves to PostgreSQL and back, whole", async () => {
  const signer = createSigner();
  const { root, result: served } = await usedDirectory(async (node) => {
    expectOk(await node.say("lobby", `"quoted" \\u0000 \\ 'é' 日本`, { id: "an-id-that-moves-along" }));
    expectOk(await node.say("lobby", largestText(1), { lane: "POST" }));
    await node.fill("lobby", 1010);
    expectOk(await node.claim(signer, "d-news"));
    expectOk(await node.saySigned(signer, "d-news", "9223372036854775807", "signed"));
    await node.put("ns", "key", '{"é": "\\n 🚀"}', { ttl: 3600 });
    await node.say("gone", "soon");
    await admin(node, "delete-room", { room: "gone" });
    await admin(node, "redact", { room: "lobby", seq: 3 });
    const { token } = await admin(node, "create-token", { name: "ci", rate_write: 600 });
    const ci = teamOf(node.withHeaders(bearer(token)));
    for (const text of ["@ci read", "@all unread"])
      await teamOf(node).tell("ann", text, "e-dev", { body: "\0\r\n🚀" });
    await ci.inbox("ci", { done: (await ci.inbox("ci", { limit: 1 })).cursor });
    for (const key of ["first", "second"]) await node.put("todo", key, "a task", { body: '"\0"\n' });
    for (const query of [{}, { done: "first" }]) expectOk(await ci.next("ci", query));
    await admin(node, "ban", { target: "203.0.113.0/24" });
    await admin(node, "set-retention", { room: "lobby", idle_seconds: 0 });
    return whatIsServed(node);
  });
  const original = contentsOf(root);
  expect(Object.keys(original).filter((table) => original[table].length === 0)).toEqual([]);

  const [url, back] = [await emptyDatabase(), temporaryDirectory()];
  expect(succeeded(await migrate("postgres", url, root))).toMatch(/^copied \d+ rows to the database/);
  succeeded(await migrate("sqlite", url, back));
  expect(contentsOf(back)).toEqual(original);
  expect(contentsOf(root)).toEqual(original);

  const node = await startNode(url, TEAM);
  expect(await whatIsServed(node)).toEqual(served);
  expect((await node.saySigned(signer, "d-news", 5, "an old nonce")).status).toBe(400);
  expect(expectOk(await node.say("lobby", "next", { format: "json" })).json.posted.seq).toBe(1013);
});

test("a migration is refused while a server runs on either side, and into a store that is in use", async () => {
  const [{ root }, url] = [await usedDirectory(), await emptyDatabase()];
  const shared = await startNode(url);
  await expectRefused(migrate("postgres", url, root), /a server is running on the database/);
  await shared.say("lobby", "taken");
  await shared.stop();
  await expectRefused(migrate("postgres", url, root), /already holds a store/);
  await expectRefused(migrate("sqlite", url, root), /already holds a store/);
  await startNode("", { root });
  await expectRefused(
    migrate("postgres", await emptyDatabase(), root),
    /in use by another Technocore server/,
  );
});

test("a migration that is cut short leaves nothing, and can be run again", async () => {
  const [{ root }, url] = [await usedDirectory(), await emptyDatabase()];
  const relay = await startRelay(
    url,
    (sent, link) => void (sent.includes("INTO technocore.records") && link.cut()),
  );
  await expectRefused(migrate("postgres", relay.url, root), /the migration stopped/);
  expect(await sql(url, "SELECT key FROM technocore.rooms")).toEqual([]);
  succeeded(await migrate("postgres", url, root));
  expect(textsOf(await (await startNode(url)).exported("lobby"))).toEqual(["hello"]);
});

test("import and the admin commands work on PostgreSQL, beside running nodes", async () => {
  const url = await emptyDatabase();
  const [one, other] = [await startNode(url, { adminToken: "" }), await startNode(url, { adminToken: "" })];
  const operator = userOf(one, { CHAT_DATABASE_URL: url, CHAT_ROOT: one.root });
  const record = (seq) =>
    JSON.stringify({ seq, ts: "2026-08-01T10:00:00.000000Z", from: "ada", text: `old ${seq}` });
  for (const folder of ["rooms", "notes/team"])
    mkdirSync(join(operator.home, "old", folder), { recursive: true });
  writeFileSync(join(operator.home, "old/rooms/lobby.jsonl"), `${record(4)}\n${record(5)}\n`);
  writeFileSync(join(operator.home, "old/notes/team/plan.txt"), "ship it");

  expect(await operator.ok("import old")).toMatch(/^imported 2 records in 1 rooms, and 1 notes/);
  expect(textsOf((await one.read("lobby")).messages)).toEqual(["old 4", "old 5"]);
  expect(await other.note("team", "plan")).toBe("ship it");
  await operator.ok("admin redact lobby 4 --yes");
  await operator.ok("admin freeze lobby");
  expect((await other.get("/r/lobby")).text).not.toContain("old 4");
  expect((await other.say("lobby", "hello")).headers["x-error-code"]).toBe("room-frozen");
});
