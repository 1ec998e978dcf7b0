import { mkdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { expectFailure, filesBelow, verdict } from "../operations/operator.ts";
import { connect, range } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { expectOk, seqsOf } from "../support/expectations.ts";
import { launchCli, runCli } from "../support/programs.ts";
import { databaseFor, isOnSqlite, startServer, temporaryDirectory } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";

const TS = "2020-05-01T10:00:00.123456Z";
const LONG_NONCE = "9223372036854775807";

const line = (seq, text = `line ${seq}`, ts = TS) => `${JSON.stringify({ seq, ts, from: "bot", text })}\n`;
const lines = (first, last) =>
  range(first, last)
    .map((seq) => line(seq))
    .join("");
const signedLine = (seq, { did, text, nonce, sig }) =>
  `{"seq":${seq},"ts":"${TS}","from":"${did}","text":"${text}","nonce":${nonce}${sig ? `,"sig":"${sig}"` : ""}}\n`;

/** A Python server's directory with these files, all long idle, and a store to import it into. */
async function prepare(files) {
  const [source, root] = [temporaryDirectory(), temporaryDirectory()];
  for (const [name, content] of Object.entries(files)) {
    const path = join(source, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    utimesSync(path, new Date(TS), new Date(TS));
  }
  const env = { CHAT_ROOT: root, CHAT_DATABASE_URL: await databaseFor(root) };
  const start = (...flags) => launchCli(["import", source, "--json", ...flags], { env });
  return {
    source,
    start,
    async run() {
      const result = await start().finished;
      return { ...JSON.parse(succeeded(result)), notices: result.stderr.replaceAll(`${source}/`, "") };
    },
    async serve() {
      const server = await startServer({ root, maxRoomBytes: 0 });
      await server.upkeep();
      const api = connect(server);
      return { server, api, exported: async (room) => expectOk(await api.get(`/r/${room}/export`)).text };
    },
  };
}

test.each([
  ["flat", ""],
  ["sharded", "cb/"],
])("a %s directory arrives whole, keeps working and is not changed", async (_, shard) => {
  const [owner, guest, early] = [createSigner(), createSigner(), createSigner()];
  const message = owner.message("lobby", LONG_NONCE, "signed");
  const unproven = early.message("lobby", 9, "before signatures were kept");
  const lobby =
    lines(41, 42) +
    line(43, 'こんにちは 🎉 "quoted" \\ back', "2020-05-01T10:00:01Z") +
    signedLine(44, message) +
    signedLine(45, { ...unproven, sig: undefined });
  const { source, run, serve } = await prepare({
    [`rooms/${shard}lobby.jsonl`]: lobby,
    [`rooms/${shard}lobby.jsonl.lock`]: "",
    [`rooms/${shard}p-lone.jsonl`]: line(1),
    [`rooms/${shard}e-old.jsonl`]: lines(1, 2),
    [`notes/plans/${shard}next.txt`]: "ship it ✓",
    [`notes/room-owners/${shard}d-jobs.txt`]: owner.did,
    [`notes/room-allow/${shard}d-jobs.txt`]: guest.did,
    [`notes/room-nonce/${shard}d-jobs.txt`]: "2",
    "notes/plans/.notes-count": "1",
    [shard ? ".seqstate.cb" : ".seqstate"]: '{"lobby":{"floor":0,"gen":3},"gone":{"floor":17,"gen":2,"t":1}}',
    ".counters": '{"messages": 99}',
  });
  const before = filesBelow(source);
  expect(await run()).toEqual({ rooms: 3, records: 8, notes: 4, alreadyThere: 0, skipped: 0, notices: "" });
  expect(await run()).toEqual({ rooms: 0, records: 0, notes: 0, alreadyThere: 12, skipped: 0, notices: "" });
  expect(filesBelow(source)).toEqual(before);

  const { api, exported } = await serve();
  expect([await exported("lobby"), await exported("p-lone"), await exported("e-old")]).toEqual([
    lobby,
    line(1),
    "",
  ]);
  expect(await api.note("plans", "next")).toBe("ship it ✓");
  expect(await api.read("lobby", { since: 43 })).toMatchObject({ generation: 3, first_seq: 44, lost: 0 });
  expect(await api.read("lobby", { since: 30 })).toMatchObject({ first_seq: 41, lost: 10 });
  expect(await api.read("p-lone")).toMatchObject({ generation: 0 });
  const writes = [
    await api.write("lobby", message),
    await api.write("lobby", unproven),
    await api.saySigned(early, "lobby", 10, "fresh"),
    await api.say("d-jobs", "unsigned"),
    await api.saySigned(guest, "d-jobs", 1, "listed"),
    await api.setSigned(owner, "room-allow", "d-jobs", 2, guest.did),
    await api.setSigned(owner, "room-allow", "d-jobs", 3, "none"),
  ];
  expect(writes.map(verdict).join()).toBe("stale-nonce,stale-nonce,ok,room-owned,ok,used-nonce,ok");
  expectOk(await api.say("gone", "back"));
  expect(await api.read("gone")).toMatchObject({ generation: 3, last_seq: 18 });
});

test("what cannot be taken is named with its reason, and the rest arrives", async () => {
  const { source, run, serve } = await prepare({
    "rooms/torn.jsonl": `${line(1)}{"seq":2,"ts":"20\n${line(2)}${line(2, "again")}${"x".repeat(300_000)}\n${line(3)}{"se`,
    "rooms/saved.jsonl": `\uFEFF${lines(1, 2).replaceAll("\n", "\r\n")}{"seq": 3, "ts": "${TS}", "from": "bot", "text": "line 3"}`,
    "rooms/both.jsonl": line(1, "stale"),
    "rooms/0a/both.jsonl": lines(1, 2),
    "rooms/Bad Name.jsonl": line(1),
    "rooms/folder.jsonl/inside": "",
    "notes/ns/latin.txt": Buffer.from("caf\xe9", "latin1"),
    "notes/ns/empty.txt": "",
    "notes/ns/saved.txt": "\uFEFFvalue\r\n",
    "notes/ns/wide.txt": Buffer.from("value", "utf16le"),
    ".seqstate": "{",
  });
  for (const name of ["rooms/dangling.jsonl", "notes/ns/dangling.txt", "notes/dangling"])
    symlinkSync("absent", join(source, name));
  const { notices, ...summary } = await run();
  expect(notices.trim().split("\n").sort()).toEqual([
    "changed rooms/saved.jsonl:3: it is now spelled as the server writes records",
    "skipped .seqstate: it is not a JSON object",
    "skipped notes/dangling: it is not a namespace's folder",
    "skipped notes/ns/dangling.txt: it is not a file",
    "skipped notes/ns/empty.txt: it is empty or too long for a note",
    "skipped notes/ns/latin.txt: it is not UTF-8 text",
    "skipped notes/ns/wide.txt: it is not UTF-8 text",
    "skipped rooms/Bad Name.jsonl: its name is not one that the server writes",
    "skipped rooms/both.jsonl: a newer copy is in a sharded folder",
    "skipped rooms/dangling.jsonl: it is not a file",
    "skipped rooms/folder.jsonl: it is not a file",
    "skipped rooms/torn.jsonl:2: it is not a whole record",
    "skipped rooms/torn.jsonl:4: its seq is not above the one before it",
    "skipped rooms/torn.jsonl:5: it is not a whole record",
    "skipped rooms/torn.jsonl:7: it is not a whole record",
  ]);
  expect(summary).toMatchObject({ rooms: 3, records: 8, notes: 1, skipped: 14 });
  const { api, exported } = await serve();
  expect(await Promise.all(["torn", "saved", "both"].map(exported))).toEqual([
    lines(1, 3),
    lines(1, 3),
    lines(1, 2),
  ]);
  expect(await api.note("ns", "saved")).toBe("value");
});

test("a cursor crosses the hole that lost lines leave", async () => {
  const content = lines(1, 3) + lines(700, 702) + line(704);
  const { run, serve } = await prepare({ "rooms/holed.jsonl": content });
  await run();
  const { api, exported } = await serve();
  expect(await exported("holed")).toBe(content);
  expect(seqsOf((await api.read("holed", { limit: 1 })).messages)).toEqual([704]);
  expectOk(await api.say("holed", "next"));
  const seen = [];
  for (let since = 0, turns = 0; since < 705 && turns < 20; turns++) {
    const view = await api.read("holed", { since, limit: 50 });
    seen.push(...seqsOf(view.messages));
    since = view.last_seq;
  }
  expect(seen).toEqual([1, 2, 3, 700, 701, 702, 704, 705]);
});

test("a run that is killed part-way is finished by the next", async () => {
  const big = (first, last) =>
    range(first, last)
      .map((seq) => line(seq, "x".repeat(4000)))
      .join("");
  // A notice after several batches tells when to strike.
  const { start, run, serve } = await prepare({
    "rooms/big.jsonl": `${big(1, 1700)}torn\n${big(1701, 6000)}`,
  });
  const first = start();
  first.child.stderr.once("data", () => first.child.kill("SIGKILL"));
  await first.finished;
  const { records, alreadyThere } = await run();
  expect(alreadyThere).toBeGreaterThan(0);
  expect(records + alreadyThere).toBe(6000);
  expect((await (await serve()).exported("big")) === big(1, 6000)).toBe(true);
});

test("what the store already has is never replaced", async () => {
  const { run, serve, start } = await prepare({
    "rooms/lobby.jsonl": lines(1, 3),
    "notes/ns/key.txt": "theirs",
  });
  const { server, api } = await serve();
  expectOk(await api.say("lobby", "ours"));
  expectOk(await api.set("ns", "key", "ours"));
  if (isOnSqlite()) expectFailure(await start().finished, /in use by another/);
  await server.restart({}, async () =>
    expect(await run()).toMatchObject({ records: 0, notes: 0, skipped: 2 }),
  );
  expect([await api.exported("lobby"), await api.note("ns", "key")]).toMatchObject([
    [{ text: "ours" }],
    "ours",
  ]);
});

test.runIf(isOnSqlite())("a wrong source, or a data directory inside it, is refused", async () => {
  expectFailure(
    await (await prepare({ "readme.txt": "" })).start().finished,
    /not a Python server's data directory/,
  );
  const { source, start } = await prepare({ "rooms/lobby.jsonl": line(1) });
  const alias = join(temporaryDirectory(), "alias");
  symlinkSync(source, alias);
  for (const root of [source, join(source, "new"), join(alias, "new/deeper")])
    expectFailure(await start("--root", root).finished, /must not change/);
  expect(Object.keys(filesBelow(source))).toEqual(["rooms/lobby.jsonl"]);
});

test("an imported store is led to the public profile, and is not exposed without one", async () => {
  const [source, root] = [temporaryDirectory(), temporaryDirectory()];
  mkdirSync(join(source, "notes/ns"), { recursive: true });
  writeFileSync(join(source, "notes/ns/key.txt"), "value");
  const env = { CHAT_ROOT: root, CHAT_DATABASE_URL: await databaseFor(root), CHAT_PORT: "0" };
  expect(succeeded(await runCli(["import", source], { env }))).toContain("serve --profile public");
  expect(await runCli(["serve"], { env: { ...env, CHAT_PUBLIC_URL: "https://chat.example" } })).toMatchObject(
    {
      code: 1,
      stderr: expect.stringContaining("--profile public"),
    },
  );
});
