import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { connect, range } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { expectOk } from "../support/expectations.ts";
import { launch, PROJECT, runCli } from "../support/programs.ts";
import { manualClock, startServer, temporaryDirectory } from "../support/server.ts";
import { exported, openStore } from "../support/store.ts";
import { expectFailure, filesBelow, operate } from "./operator.ts";

const ROOMS = 12;
const ROUNDS = 4;
const BATCHES = 30;
const BATCH_WRITES = 10;

/** A secret repeats its mark, so that any 14 bytes of it give it away. */
const MARK = /<\d{5}>/g;
const markOf = (number) => `<${String(number).padStart(5, "0")}>`;

const filesWith = (root, text) =>
  Object.entries(filesBelow(root))
    .filter(([, content]) => content.includes(text))
    .map(([name]) => name);

// Rooms that grow side by side insert into the middle of the B-tree, which moves rows between pages.
test.each([1, 2, 3])("no fragment of a redacted text stays anywhere (seed %i)", async (seed) => {
  const { store, root, say } = await openStore();
  const repeats = fc.oneof(...[8, 30, 90, 580].map((max) => fc.integer({ min: 2, max })));
  const plan = fc.record({ room: fc.nat(ROOMS - 1), repeats, isSecret: fc.boolean() });
  const writes = fc
    .sample(plan, { seed, unbiased: true, numRuns: ROUNDS * BATCHES * BATCH_WRITES })
    .entries();
  const kept = new Set();

  for (const _ of range(1, ROUNDS)) {
    const secrets = [];
    const post = async ([number, { room, repeats, isSecret }]) => {
      const { seq } = await say(`room-${room}`, markOf(number).repeat(repeats));
      // Redacting moves rows too, so a few secrets a round leave the most old copies lying.
      if (isSecret && repeats < 30) secrets.push({ room: `room-${room}`, seq });
      else kept.add(markOf(number));
    };
    for (const _ of range(1, BATCHES))
      await Promise.all(range(1, BATCH_WRITES).map(() => post(writes.next().value)));
    for (const args of secrets)
      expect(await store.write({ kind: "admin", action: "redact", args })).toEqual({ wiped: true });

    const replies = await Promise.all(range(0, ROOMS - 1).map((room) => exported(store, `room-${room}`)));
    expect(new Set(replies.join().match(MARK))).toEqual(kept);
    const onDisk = new Set(Object.values(filesBelow(root)).join().match(MARK));
    expect([...onDisk].filter((mark) => !kept.has(mark))).toEqual([]);
  }
  await store.close();
  const db = new Database(join(root, "technocore.db"));
  expect(db.pragma("integrity_check")).toBe("ok");
  db.close();
});

test("a deleted room or note leaves the files too", async () => {
  const { server, api, admin } = await operate();
  await api.fill("doomed", 40, (number) => `${number} ${"hunter2 ".repeat(number * 10)}`);
  for (const value of ["hunter3 ".repeat(900), "hunter3"]) expectOk(await api.set("ns", "key", value));
  expect(await admin("delete-room", { room: "doomed" })).toMatchObject({ wiped: true });
  expect(filesWith(server.root, "hunter2")).toEqual([]);
  expect(filesWith(server.root, "hunter3")).not.toEqual([]);
  await admin("delete-note", { ns: "ns", key: "key" });
  expect(filesWith(server.root, "hunter3")).toEqual([]);
});

const SECRET = "hunter2 ".repeat(20).trim();
const NOTE = { ns: "ns", key: "key" };

test.each([
  [
    "a note that its writer deleted",
    "delete-note",
    NOTE,
    async ({ api }) => {
      await api.put("ns", "key", SECRET);
      expectOk(await api.get("/kv/ns/key/delete"));
    },
  ],
  [
    "a note that was overwritten",
    "delete-note",
    NOTE,
    async ({ api }) => {
      for (const value of [SECRET, "harmless"]) await api.put("ns", "key", value);
    },
  ],
  [
    "a note whose ttl has just ended",
    "delete-note",
    NOTE,
    async ({ api, clock }) => {
      expectOk(await api.get("/kv/ns/key/set/hunter2?ttl=60"));
      clock.advance(61);
    },
  ],
  [
    "a record that was trimmed",
    "redact",
    { room: "ring", seq: 1 },
    async ({ api, admin }) => {
      expectOk(await api.say("ring", SECRET));
      await admin("set-retention", { room: "ring", max_bytes: 420 });
      await api.fill("ring", 10);
    },
  ],
  ...[
    ["redact", { room: "brief", seq: 1 }],
    ["delete-room", { room: "brief" }],
  ].map(([action, args]) => [
    "a room that expired",
    action,
    args,
    async ({ api, admin, clock, server }) => {
      await admin("set-retention", { room: "brief", idle_seconds: 60 });
      expectOk(await api.say("brief", SECRET));
      clock.advance(600);
      await server.upkeep();
      expect(await api.exported("brief")).toEqual([]);
    },
  ]),
])("%s leaves the files after %s", async (_, action, args, prepare) => {
  const clock = manualClock();
  const operator = await operate({}, { clock });
  await prepare({ ...operator, clock });
  expect(filesWith(operator.server.root, "hunter2")).not.toEqual([]);
  expect(await operator.admin(action, args)).toMatchObject({ wiped: true });
  expect(filesWith(operator.server.root, "hunter2")).toEqual([]);
});

test("the command takes a list across rooms, and says what was not there", async () => {
  const { server, api, admin } = await operate();
  for (const room of ["a", "b", "c"]) await api.fill(room, 2, (number) => `hunter2 ${number}`);
  await admin("delete-room", { room: "c" });
  const run = (words) => runCli(["admin", ...words.split(" "), "--root", server.root, "--url", server.url]);
  expectFailure(await run("redact a 1 b 2"), /lobby\/42/);
  expect((await run("redact a 1 2 b/1 2 c/1")).stdout.split("\n")).toEqual([
    ...["a/1", "a/2", "b/1", "b/2"].map((record) => `redacted /r/${record}`),
    expect.stringMatching(/^\/r\/c\/1 is not stored.*wiped$/),
    "",
  ]);
  expect(filesWith(server.root, "hunter2")).toEqual([]);
  expect(await run("delete-note team plna")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\/kv\/team\/plna is not stored/),
  });
});

/** A real backup that stands still, with its snapshot open, until its stdin ends. */
const PAUSED_BACKUP = `
  import { readFileSync, writeSync } from "node:fs";
  import { backUp } from "${pathToFileURL(join(PROJECT, "dist/store/sqlite/backup.js"))}";
  await backUp(process.argv[1], process.argv[2], (phase) => {
    writeSync(1, phase);
    readFileSync(0);
  });`;

test("during a backup, a redaction shows at once and reaches the files when the backup ends", async () => {
  const clock = manualClock();
  const { server, api, admin } = await operate({}, { clock });
  const room = await api.roomWith(["the password is hunter2", "harmless"]);
  const file = join(temporaryDirectory(), "backup");
  const backup = launch(process.execPath, ["--input-type=module", "-e", PAUSED_BACKUP, server.root, file], {
    input: null,
  });
  await backup.printed(/copying/);

  const redaction = await runCli(["admin", "redact", room, "1", "--root", server.root, "--url", server.url]);
  expect(redaction).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("wipes its files once that ends"),
  });
  expect(expectOk(await api.say(room, "writes go on")).text).not.toContain("hunter2");
  backup.child.stdin.end();
  succeeded(await backup.finished);
  clock.advance(21);
  await server.upkeep();
  expect(filesWith(server.root, "hunter2")).toEqual([]);
  expect((await admin("audit")).entries).toHaveLength(1);

  // The backup is of the moment when it began.
  const root = temporaryDirectory();
  succeeded(await runCli(["restore", file, "--root", root]));
  expect(await connect(await startServer({ root })).exported(room)).toMatchObject([
    { text: "the password is hunter2" },
    {},
  ]);
});
