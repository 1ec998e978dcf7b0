import { expect, test } from "vitest";
import { EVENT_STREAM, listen } from "../support/event-stream.ts";
import { expectOk, expectRefusal, textsOf } from "../support/expectations.ts";
import { recordingLogger } from "../support/log.ts";
import { PASSWORD, sql } from "../support/postgres.ts";
import { emptyDatabase, needsPostgres, ownCluster, PATIENTLY, readyzGives, startNode } from "./nodes.ts";
import { SAVE, startRelay } from "./relay.ts";

needsPostgres();

test("while the database is down a node answers 503, and then carries on by itself", async () => {
  const cluster = await ownCluster();
  const { lines, logger } = recordingLogger("debug");
  const node = await startNode(cluster.databaseUrl, {}, { logger });
  const room = await node.roomWith(["before"]);
  const waiter = await node.hold(`/r/${room}?since=1&wait=50`);
  const stream = await listen(node, `/watch?r=${room}:1`);

  await cluster.crash();
  const refused = await Promise.all([node.get("/readyz"), node.get(`/r/${room}`), node.say(room, "during")]);
  for (const reply of refused)
    expect(expectRefusal(reply, "503 storage failed").headers["retry-after"]).toBe("2");
  // An EventSource that got a 503 would never ask again.
  const turnedAway = await node.get(`/watch?r=${room}:1`, EVENT_STREAM);
  expect(expectOk(turnedAway).text).toBe(": unavailable for now\nretry: 2000\n\n");
  expectRefusal(await node.get(`/r/${room}/say/me/during`, EVENT_STREAM), "503 storage failed");
  const others = await Promise.all(
    ["/healthz", "/config"].map(async (path) => expectOk(await node.get(path))),
  );

  await cluster.start();
  await readyzGives(node, 200);
  expectOk(await node.say(room, "after"));
  expect((await waiter.reply).text).toContain("after");
  expect(textsOf(await stream.received("message", 1))).toEqual(["after"]);
  expect(textsOf(await node.exported(room))).toEqual(["before", "after"]);
  expect(lines.join()).toMatch(/does not answer.*answers again/s);
  expect([...lines, ...[...refused, ...others].map(({ text }) => text)].join()).not.toContain(PASSWORD);
});

test("a node that was cut off wakes the waiters that missed something", async () => {
  const url = await emptyDatabase();
  const relay = await startRelay(url);
  const [writer, cutOff] = [await startNode(url), await startNode(relay.url)];
  const room = await writer.roomWith(["before"]);
  const waiter = await cutOff.hold(`/r/${room}?since=1&wait=50`);
  const stream = await listen(cutOff, `/watch?r=${room}:1`);

  relay.sever();
  expectOk(await writer.say(room, "missed"));
  expectRefusal(await cutOff.get(`/r/${room}`), "503 ");
  relay.mend();
  expect((await waiter.reply).text).toContain("missed");
  expect(textsOf(await stream.received("message", 1))).toEqual(["missed"]);
});

test("a node drops its caches if it finds the database at an earlier state, as after a failover", async () => {
  const url = await emptyDatabase();
  const relay = await startRelay(url);
  const node = await startNode(relay.url);
  const room = await node.roomWith(["kept"]);
  const tables = ["state", "commits", "rooms", "records"];
  await sql(url, tables.map((table) => `CREATE TABLE ${table} AS TABLE technocore.${table}`).join(";"));
  await node.say(room, "never replicated");

  relay.sever();
  const rewind = (table) => `DELETE FROM technocore.${table}; INSERT INTO technocore.${table} TABLE ${table}`;
  await sql(url, tables.map(rewind).join(";"));
  // This commit takes the number of the one that was lost.
  await (await startNode(url)).say(room, "instead");
  relay.mend();
  const { messages } = expectOk(await node.say(room, "next", { format: "json" })).json;
  expect(textsOf(messages)).toEqual(["kept", "instead", "next"]);
});

const isSave = (sent) => sent.includes(SAVE);
const isRead = (sent) => sent.includes("technocore.write_ids WHERE key") && !isSave(sent);

test.for([
  [
    "the answer to its commit",
    isSave,
    (link) => link.cutAtAnswer("CALL\0"),
    "write-in-doubt",
    ["first", "second"],
  ],
  ["its commit", isSave, (link) => link.cut(), "write-in-doubt", ["first"]],
  ["the answer to its reads", isRead, (link) => link.cutAtAnswer("totals"), "storage-failed", ["first"]],
])(
  "a write that loses %s is told the truth, and its id makes a retry safe",
  async ([, isMoment, fault, code, stored]) => {
    let isArmed = false;
    const relay = await startRelay(await emptyDatabase(), (sent, link) => {
      if (!isArmed || !isMoment(sent, link)) return;
      isArmed = false;
      fault(link);
    });
    const node = await startNode(relay.url);
    const room = await node.roomWith(["first"]);
    const send = () => node.say(room, "second", { id: "a-write-that-is-retried" });

    isArmed = true;
    expect((await send()).headers["x-error-code"]).toBe(code);
    expect(textsOf((await node.read(room)).messages)).toEqual(stored);
    expectOk(await send());
    expect(textsOf(await node.exported(room))).toEqual(["first", "second"]);
  },
);

test("a write is acknowledged even if the database goes the moment that it has committed", async () => {
  let hasCommitted = false;
  const relay = await startRelay(await emptyDatabase(), (sent) => {
    if (hasCommitted && sent.includes("string_agg")) relay.sever();
    hasCommitted ||= isSave(sent);
  });
  const node = await startNode(relay.url);
  expect(expectOk(await node.say("lobby", "hello", { format: "json" })).json.posted).toMatchObject({
    seq: 1,
    text: "hello",
  });
  expectRefusal(await node.get("/readyz"), "503 ");
});

// The last five bytes of a statement are the message that ends its implicit transaction.
test.for([
  ["in the middle of its commit", (sent) => sent.slice(0, sent.length / 2), []],
  ["before the last bytes of its commit", (sent) => sent.slice(0, -5), ["silenced"]],
])("a node whose link falls silent %s holds up no other", async ([, cut, stored]) => {
  const url = await emptyDatabase();
  let [isArmed, isSilent] = [false, false];
  const relay = await startRelay(url, (sent) => {
    if (isSilent) return "";
    isSilent = isArmed && isSave(sent);
    return isSilent ? cut(sent) : sent;
  });
  const [silenced, other] = [await startNode(relay.url), await startNode(url)];
  const room = await silenced.roomWith(["first"]);

  isArmed = true;
  const interrupted = silenced.say(room, "silenced");
  await expect.poll(() => isSilent, PATIENTLY).toBe(true);
  await expect.poll(async () => textsOf(await other.exported(room)), PATIENTLY).toEqual(["first", ...stored]);
  expect(await sql(url, "SELECT FROM technocore.state FOR UPDATE NOWAIT")).toHaveLength(1);
  expectOk(await other.say(room, "second"));
  expectOk(await other.say("elsewhere", "second"));

  relay.sever();
  expect((await interrupted).headers["x-error-code"]).toBe("write-in-doubt");
  [isArmed, isSilent] = [false, false];
  relay.mend();
  expectOk(await silenced.say(room, "third"));
  expect(textsOf((await silenced.read(room)).messages)).toEqual(["first", ...stored, "second", "third"]);
});

test("a node that cannot write is not ready, until it can again", async () => {
  const node = await startNode(await emptyDatabase());
  await sql(node.databaseUrl, "ALTER TABLE technocore.state REPLICA IDENTITY NOTHING");
  await sql(node.databaseUrl, "CREATE PUBLICATION everything FOR ALL TABLES");
  expectRefusal(await node.say("lobby", "refused"), "503 storage failed (55000)");
  await node.upkeep();
  expectRefusal(await node.get("/readyz"), "503 storage failed");

  await sql(node.databaseUrl, "DROP PUBLICATION everything");
  await readyzGives(node, 200);
});

test("a write that the database refuses is reported as not written, though its commit was already sent", async () => {
  const node = await startNode(await emptyDatabase());
  await sql(node.databaseUrl, "ALTER TABLE technocore.records ADD CHECK (line NOT LIKE '%refused%')");
  const replies = await Promise.all(["refused", "taken"].map((text) => node.say("lobby", text)));
  expectRefusal(replies[0], "503 storage failed (23514): nothing was written");
  expectOk(replies[1]);
  expect(textsOf(await node.exported("lobby"))).toEqual(["taken"]);
});
