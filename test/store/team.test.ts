import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { filesBelow, verdict } from "../operations/operator.ts";
import { range } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { expectOk } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { runCli } from "../support/programs.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { backupOf, goBack } from "../support/restore.ts";
import { DAY } from "../support/scenario.ts";
import { isOnSqlite, temporaryDirectory } from "../support/server.ts";
import { startTeam, textsOf } from "../support/team.ts";

// What happens to bodies, the feed, inboxes and claims over the life of a store.

/** Every row, after a recount. */
async function rowsOf(server) {
  let rows;
  await server.restart({}, async () => {
    rows = await expectCountersTrue(server);
  });
  return rows;
}

describe("a restore", () => {
  const nothing = async () => {};

  test("brings back bodies, acknowledgements, claims and finished tasks", async () => {
    const { server, api, tell, inbox, take, next, claims } = await startTeam();
    for (const text of ["@bob read", "@bob unread"]) await tell("ann", text, "dev", { body: `${text}\n` });
    await inbox("bob", { done: (await inbox("bob", { limit: 1 })).cursor });
    await api.put("todo", "t", "work", { body: "how\n" });
    for (const query of [{}, { done: "t" }]) expectOk(await next("bob", query));
    const [held] = expectOk(await take("ann", ["src"])).json.claims;
    const backup = await backupOf(server);
    await inbox("bob", { done: (await inbox("bob")).cursor });
    const [lost] = expectOk(await take("bob", ["docs"])).json.claims;

    await goBack(server, backup, nothing);
    expect(textsOf(await inbox("bob"))).toEqual(["@bob unread"]);
    expect((await api.get("/r/dev/2/body?raw=1")).text).toBe("@bob unread\n");
    expect((await api.get("/kv/todo/t/body?raw=1")).text).toBe("how\n");
    expect([(await claims()).claims, (await claims({}, "todo")).done]).toEqual([
      [held],
      [{ key: "t", name: "bob" }],
    ]);
    expect(expectOk(await take("cy", ["docs"])).json.claims[0].rev).toBeGreaterThan(lost.rev);
  });

  // The clock stands still, so the restored store gives out the same positions again, as it does under a wrong clock.
  test("lets no earlier cursor skip a message", async () => {
    const { server, api, tell, inbox, feed } = await startTeam();
    const cursors = async () => ({ since: (await feed()).cursor, done: (await inbox("bob")).cursor });
    await tell("ann", "@bob first");
    const early = await cursors();
    await tell("ann", "@bob backed up");
    const backup = await backupOf(server);
    for (const _ of range(1, 3)) await tell("ann", "@bob lost");
    const late = await cursors();

    await goBack(server, backup, nothing);
    await tell("ann", "@bob new");
    expect(textsOf(await feed({ since: early.since }))).toEqual(["@bob backed up", "@bob new"]);
    expect(textsOf(await feed({ since: late.since }))).toEqual(["@bob new"]);
    expect(textsOf(await inbox("bob", { done: early.done }))).toEqual(["@bob backed up", "@bob new"]);
    expect(textsOf(await inbox("bob", { done: late.done }))).toEqual(["@bob new"]);

    const restored = await cursors();
    await goBack(server, backup, nothing);
    await tell("ann", "@bob newer");
    for (const target of [`/feed?since=${restored.since}`, `/inbox/bob?done=${restored.done}`])
      expect(verdict(await api.get(target)), target).toBe("bad-field");
    expect(textsOf(await inbox("bob", { done: late.done }))).toEqual(["@bob newer"]);
  });
});

test("imported messages join the feed and inboxes in the order of their times, and notes become tasks", async () => {
  const { server, tell, feed, inbox, next } = await startTeam();
  await tell("cy", "before");
  const source = temporaryDirectory();
  const lines = (...records) =>
    records
      .map(
        ([ts, from, text], index) =>
          `${JSON.stringify({ seq: index + 1, ts: `${ts}T10:00:00.000000Z`, from, text })}\n`,
      )
      .join("");
  for (const folder of ["rooms", "notes/todo"]) mkdirSync(join(source, folder), { recursive: true });
  const files = {
    "rooms/one.jsonl": lines(["2020-01-01", "bob", "why?"], ["2020-01-03", "ann", "re:1 because"]),
    "rooms/two.jsonl": lines(["2020-01-02", "ann", "@bob hello"]),
    "rooms/misdated.jsonl": lines(["9999-01-01", "ann", "misdated"]),
    "rooms/p-secret.jsonl": lines(["2020-01-02", "ann", "@bob private"]),
    "notes/todo/old.txt": "work",
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(source, name), content);
  const env = { CHAT_ROOT: server.root, CHAT_DATABASE_URL: server.databaseUrl };
  await server.restart({}, async () => succeeded(await runCli(["import", source], { env })));

  const { cursor } = await feed();
  for (const text of ["after", "later"]) await tell("cy", text);
  expect(textsOf(await feed())).toEqual([
    "before",
    "misdated",
    "why?",
    "@bob hello",
    "re:1 because",
    "after",
    "later",
  ]);
  expect(textsOf(await feed({ since: cursor }))).toEqual(["after", "later"]);
  expect(textsOf(await feed({ since: (await feed({ after: "9999-12-31" })).cursor }))).toEqual([]);
  expect(textsOf(await inbox("bob"))).toEqual(["@bob hello", "re:1 because"]);
  expect((await next("bob")).json.task.key).toBe("old");
});

test("a message that expires as it joins the feed is in no inbox", async () => {
  const { server, api, clock } = await startTeam({ ephemeralTtlSeconds: 60 });
  await server.restart({ profile: "public" });
  expectOk(await exchange(api.url, "/r/e-brief/say/ann/@bob"));
  await server.restart({}, () => clock.advance(60));
  expect(await rowsOf(server)).toMatchObject({ inbox_entries: [] });
});

/** Each is given a team whose note `todo/key` and rooms `dev` and `e-dev` hold a body, and removes one of them. */
const ENDS = {
  "a redaction": ["dev", true, ({ admin }) => admin("redact", { room: "dev", seq: 1 })],
  "deleting a room": ["dev", true, ({ admin }) => admin("delete-room", { room: "dev" })],
  "a trim": [
    "dev",
    false,
    ({ admin, elapse }) => admin("set-retention", { room: "dev", max_bytes: 1000 }).then(() => elapse(1)),
  ],
  "an idle room": [
    "dev",
    false,
    ({ admin, elapse }) => admin("set-retention", { room: "dev", idle_seconds: 5 }).then(() => elapse(5)),
  ],
  "the end of e- text": ["e-dev", true, ({ elapse }) => elapse(60).then(() => elapse(DAY))],
  "an operator's deletion of a note": [
    "todo",
    true,
    ({ admin }) => admin("delete-note", { ns: "todo", key: "key" }),
  ],
  "deleting a note": ["todo", false, ({ api }) => api.deleteNote("todo", "key")],
  "rewriting a note": ["todo", false, ({ api }) => api.put("todo", "key", "plain")],
  "the end of a ttl": ["todo", false, ({ elapse }) => elapse(30)],
};

test.for(Object.keys(ENDS))("%s takes the body and the inbox entries along", async (name) => {
  const [place, isWiped, end] = ENDS[name];
  const team = await startTeam({ ephemeralTtlSeconds: 60 });
  const { server, api, tell, inbox, feed } = team;
  // It is long enough to need pages of its own.
  const body = "hunter2\n".repeat(3000);
  const path = place === "todo" ? "/kv/todo/key" : `/r/${place}/1`;
  if (place === "todo")
    expectOk(await api.writeNote("todo", "key", { value: "v", body, ttl: 30 }, { lane: "POST" }));
  else {
    await tell("ann", "@bob @all see this", place, { body });
    await tell("ann", "the newest stays in a trim", place);
  }
  const isInFiles = () => Object.values(filesBelow(server.root)).join().includes("hunter2");
  expect([(await api.get(`${path}/body?raw=1`)).text, isInFiles()]).toEqual([body, isOnSqlite()]);

  await end(team);
  expect((await api.get(`${path}/body`)).status).toBeOneOf([404, 410]);
  expect([await inbox("bob"), await feed({ q: "hunter2" })]).toMatchObject([
    { messages: [], unread: 0 },
    { messages: [] },
  ]);
  if (isWiped) expect(isInFiles()).toBe(false);
  const rows = await rowsOf(server);
  expect([rows.inbox_entries, JSON.stringify(rows).includes("hunter2")]).toEqual([[], false]);
});

test.for(["take", "next"])(
  "a claim that has ended does not return after a %s when the clock steps back",
  async (way) => {
    const { api, clock, take, next, claims } = await startTeam();
    await api.put("files", "src", "work");
    expectOk(await take("ann", ["src/auth"], "&ttl=10"));
    clock.advance(10);
    expectOk(await (way === "take" ? take("bob", ["src"]) : next("bob", {}, "files")));
    clock.advance(-5);
    expect((await claims()).claims).toMatchObject([{ name: "bob", path: "src" }]);
  },
);

test("a done finishes only what was given, not a note that was deleted and written again", async () => {
  const { api, next, claims, elapse } = await startTeam();
  await api.put("todo", "t", "old");
  const { rev } = (await next("ann")).json.task;
  expectOk(await api.deleteNote("todo", "t"));
  await api.put("todo", "t", "new");
  expect((await next("ann", { done: "t", ttl: 1 })).json.task).toMatchObject({ value: "new" });
  await elapse(1);
  expect((await next("ann", { done: "t", rev })).json.task).toMatchObject({ value: "new" });
  expect((await claims({}, "todo")).done).toEqual([]);
});

test("a task stays with its worker after a renewal in another spelling", async () => {
  const { api, next, take } = await startTeam();
  await api.put("todo", "b", "work");
  const { rev } = (await next("ann")).json.task;
  await api.put("todo", "a", "other work");
  expectOk(await take("ann", ["B/"], "", "todo"));
  expect((await next("ann")).json.task).toMatchObject({ key: "b", rev });
});

test("with every cap reached, a team can still acknowledge, renew, release, finish and delete", async () => {
  const caps = { maxTotalRoomBytes: 1000, maxTotalNoteBytes: 1000, maxNames: 2, maxClaims: 1 };
  const { api, tell, inbox, take, release, next, admin } = await startTeam(caps);
  await tell("ann", "@bob", "dev", { body: "x".repeat(1000) });
  await api.put("todo", "t", "v", { body: "x".repeat(999) });
  expectOk(await take("bob", ["src"]));
  const refused = [
    api.write("dev", { from: "ann", text: "hi" }),
    api.set("todo", "u", "v"),
    take("ann", ["docs"]),
    take("cy", ["src"]),
  ];
  expect((await Promise.all(refused)).map(verdict)).toEqual([
    "store-full",
    "note-limit",
    "claim-limit",
    "name-limit",
  ]);

  expect((await inbox("bob", { done: (await inbox("bob")).cursor })).unread).toBe(0);
  expectOk(await api.get("/start/cy"));
  expectOk(await take("bob", ["src"]));
  for (const query of [{}, { done: "t" }]) expectOk(await next("ann", query));
  expect(expectOk(await release("bob")).json.claims).toHaveLength(1);
  expectOk(await api.deleteNote("todo", "t"));
  await admin("redact", { room: "dev", seq: 1 });
  await tell("ann", "there is room again");
  await api.put("todo", "u", "v");
});

test("a bad value is a 400 that names it, and changes no row", async () => {
  const { server, api, tell, inbox, take, next } = await startTeam();
  await tell("ann", "@bob hello", "dev", { body: "abc" });
  await api.put("todo", "t", "work");
  await Promise.all([take("bob", ["src"]), next("bob")]);
  const done = `/inbox/bob?done=${(await inbox("bob")).cursor}&`;
  const BAD = {
    [done]: ["since=1", "before=x", "after=yesterday", `q=${"x".repeat(257)}`, "signed=perhaps"],
    "/inbox/new?": ["done=", "done=1", "since=x", "sinse=0"],
    "/feed?": ["since=", "after=2026-13-45", "after=12"],
    "/claims/files/take/new?path=docs&": [
      "path=",
      "path=../x",
      "path=*.ts",
      "path=a%00",
      "ttl=0",
      "ttl=1h",
      "ttl=1e99",
      "wait=soon",
      "renew=1",
      "paths=x",
    ],
    "/claims/files/release/bob?": ["path=", "path=a/../b", "file=docs"],
    "/claims/todo/next/bob?done=t&": ["rev=x", "ttl=-1", "prefix=A/", "wait=x", "failed=t"],
    "/claims/todo/next/bob?": ["done=", "done=T%20", "failed=a/b"],
    "/claims/files?": ["cursor=x", "path=.."],
    "/r/new/say/new/hi?": ["re=x", "re=-1", "bridged=perhaps", "body=%ff", "body=a&body=b"],
    "/kv/todo/t/set/v?": ["body=%c3", "body=a&body=b"],
    "/r/dev/1/body?": ["offset=4", "offset=x", "max_bytes=-1", "raw=perhaps"],
    "/r/dev/export?": ["bodies=perhaps"],
    "/kv?": ["after=A/"],
  };
  const before = await rowsOf(server);
  for (const [start, pairs] of Object.entries(BAD)) {
    for (const pair of pairs) {
      const { status, text } = await api.get(start + pair);
      expect
        .soft({ status, text }, start + pair)
        .toEqual({ status: 400, text: expect.stringContaining(pair.split("=")[0]) });
    }
  }
  expect(await rowsOf(server)).toEqual(before);
});

test("a claim on a private key blocks others, but is shown only to those who name it", async () => {
  const { api, take, claims } = await startTeam();
  expectOk(await take("ann", ["p-secret", "mb-p-secret/a", "docs", "p-limit.js", "src/p-queue"]));
  const listed = ["docs", "p-limit.js", "src/p-queue"];
  for (const query of ["", "&path=."]) {
    const pages = await api.pages(`/claims/files?limit=1${query}`, "next");
    expect(pages.map(({ lines }) => lines[1].split(" ").at(-1))).toEqual(listed);
    expect(pages.map(({ text }) => text).join()).not.toContain("secret");
  }
  expect((await api.json("/start/ann")).claims.map(({ path }) => path)).toEqual(listed);
  expect((await claims({ path: "p-secret" })).claims).toMatchObject([{ name: "ann" }]);
  expect((await take("bob", ["P-Secret/x"])).text).toContain("p-secret");
  const { status, text } = await take("bob", ["."]);
  expect([status, text.includes("secret")]).toEqual([409, false]);
  expectOk(await take("ann", ["."]));
  expect((await claims()).claims.map(({ path }) => path)).toEqual([".", ...listed]);
});
