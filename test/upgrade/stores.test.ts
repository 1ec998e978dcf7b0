import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { emptyDatabase } from "../cluster/nodes.ts";
import { verdict } from "../operations/operator.ts";
import { connect } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { expectOk, textsOf } from "../support/expectations.ts";
import { runCli } from "../support/programs.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { temporaryDirectory } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { FIXTURES, serve, skipWithoutPostgres, unpack } from "./fixtures.ts";

/** How the release ran when it gave its answers. */
const AS_BEFORE = { profile: "public", idleSeconds: 0 };

/** Later versions may add members to a reply and reword a refusal. Everything else must be as it was. */
async function expectSameAnswers({ name, answers }, { get }) {
  for (const [target, { status, code, text }] of Object.entries(answers)) {
    const reply = await get(target);
    expect([reply.status, reply.headers["x-error-code"]], target).toEqual([status, code]);
    if (status !== 200) continue;
    if (target.endsWith("/export")) {
      expect(reply.text, target).toBe(text);
      continue;
    }
    // These two members of /stats describe the running process.
    const { requests, client_identity, ...stored } = JSON.parse(text);
    if (name === "backup" && "generation" in stored) {
      // A restore starts a new generation of every room, and a receipt's signature covers the generation.
      expect(reply.json.generation, target).toBeGreaterThan(stored.generation);
      stored.generation = reply.json.generation;
      if (stored.sig) stored.sig = expect.not.stringMatching(stored.sig);
    }
    expect(reply.json, target).toMatchObject(stored);
  }
}

/** What only a write can show: nonces, write ids, owners, controls, and where each counter had got to. */
async function expectWritesGoOn({ answers, seeds, tokens }, { server, get, headers }) {
  const api = connect(server, headers);
  const { owner, guest, banned } = Object.fromEntries(
    Object.entries(seeds).map(([name, seed]) => [name, createSigner(seed)]),
  );
  const post = async (room, text, query) =>
    expectOk(await api.write(room, { from: "ann", text }, { format: "json", ...query })).json.posted.seq;

  expect(await post("lobby", "sent once", { id: "dummy-write-id" })).toBe(5);
  expect(await post("lobby", "after the upgrade")).toBe(9);
  expect([
    await post("reaped", "again"),
    await post("deleted", "again"),
    await post("ring", "line 31"),
  ]).toEqual([2, 4, 31]);
  expect(await post("brand-new", "hello")).toBe(1);
  expect((await api.get("/r/ring/export")).text.length).toBeLessThanOrEqual(1000);
  const lastRev = JSON.parse(answers["/kv/team/last?format=json"].text).rev;
  expect((await api.put("team", "new", "value")).rev).toBeGreaterThan(lastRev);

  const attempts = [
    ["stale-nonce", () => api.saySigned(owner, "lobby", "9007199254740993", "other text")],
    ["ok", () => api.saySigned(owner, "lobby", "9007199254740994", "the next nonce")],
    ["ok", () => api.saySigned(guest, "d-news", 4, "still allowed")],
    ["not-listed", () => api.saySigned(owner, "d-p-given", 1, "not mine")],
    ["banned", () => api.saySigned(banned, "lobby", 1, "hello")],
    ["room-frozen", () => api.write("frozen", { from: "ann", text: "hello" })],
    ["ok", () => api.set("team", "last", "changed", { if_rev: lastRev })],
  ];
  if (tokens.ann) {
    attempts.push(
      ["ok", () => get("/r/lobby", tokens.reader)],
      ["read-only-token", () => get("/r/lobby/say/reader/hello", tokens.reader)],
      ["bad-token", () => get("/r/lobby", tokens.revoked)],
    );
  }
  for (const [expected, attempt] of attempts)
    expect(verdict(await attempt()), String(attempt)).toBe(expected);
}

async function expectWhole(fixture) {
  const first = await serve(fixture, AS_BEFORE);
  await first.server.upkeep();
  await expectSameAnswers(fixture, first);
  await expectWritesGoOn(fixture, first);
  await first.server.close();
  const { server, headers } = await serve(fixture, AS_BEFORE);
  expect(textsOf(await connect(server, headers).exported("lobby")).slice(-3)).toEqual([
    "the last signed message",
    "after the upgrade",
    "the next nonce",
  ]);
}

describe.each(FIXTURES)("the format 1 store %s", (name) => {
  test("opens whole, refuses every replay and takes new writes", async (context) => {
    await expectWhole(await unpack(name, context));
  });

  test("has its listed messages in a team's feed, and its notes as tasks", async (context) => {
    const fixture = await unpack(name, context);
    const { server, headers } = await serve(fixture, { profile: "team" });
    const api = connect(server, headers);
    const { messages, more } = await api.json("/feed", { since: 0, limit: 200 });
    const rooms = (await api.rooms()).rooms.map(({ room }) => room).filter((room) => room !== "events");
    const exported = [];
    for (const room of rooms)
      exported.push(...(await api.exported(room)).map((record) => [room, record.seq, record.text]));
    const byRoom = messages.toSorted((a, b) => rooms.indexOf(a.room) - rooms.indexOf(b.room));
    expect([more, byRoom.map(({ room, seq, text }) => [room, seq, text])]).toEqual([undefined, exported]);
    expect(exported.length).toBeGreaterThan(10);
    const times = messages.map(({ ts }) => ts);
    expect(times).toEqual(times.toSorted());
    expect((await api.json("/claims/team/next/ann")).task.key).toBe((await api.keys("team"))[0]);
    await server.close();
    await expectCountersTrue(fixture.place);
  });

  test("opens whole after a migration to the other engine", async (context) => {
    skipWithoutPostgres(context);
    const fixture = await unpack(name, context);
    const { root, databaseUrl } = fixture.place;
    const place = { root: temporaryDirectory(), databaseUrl: databaseUrl ? "" : await emptyDatabase() };
    const [engine, env] = databaseUrl
      ? ["sqlite", { CHAT_DATABASE_URL: databaseUrl, CHAT_ROOT: place.root }]
      : ["postgres", { CHAT_DATABASE_URL: place.databaseUrl, CHAT_ROOT: root }];
    succeeded(await runCli(["migrate", engine], { env }));
    await expectWhole({ ...fixture, place });
  });
});

test("the killed server's last writes are only in its log, so the tests above depend on recovery", async (context) => {
  const fixture = await unpack("killed", context);
  rmSync(join(fixture.place.root, "technocore.db-wal"));
  const { get } = await serve(fixture, AS_BEFORE);
  expect([(await get("/kv/team/plan")).status, (await get("/kv/team/last")).status]).toEqual([200, 404]);
});

test("a server says that it is upgrading a store, at the first start only", async (context) => {
  const fixture = await unpack("killed", context);
  const first = await serve(fixture, { profile: "team" });
  expect(first.logged.join("\n")).toMatch(/upgrading the store from format 1.*\n.*to the feed/);
  await first.server.close();
  expect((await serve(fixture, { profile: "team" })).logged.join("\n")).not.toMatch(/upgrading|feed/);
});
