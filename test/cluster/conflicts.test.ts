import { expect, test } from "vitest";
import { range } from "../support/api.ts";
import { expectOk, expectRefusal, textsOf } from "../support/expectations.ts";
import { sql } from "../support/postgres.ts";
import { manualClock } from "../support/server.ts";
import { emptyDatabase, needsPostgres, PATIENTLY, startNode } from "./nodes.ts";
import { SAVE, startRelay } from "./relay.ts";

needsPostgres();

/**
 * Two nodes. `overtake(slowWrite, meanwhile)` holds back the slow node's commit while `meanwhile` runs, so that the
 * commit was decided on an older state. It returns that write's reply, and how often the node tried to commit.
 */
async function twoNodes(settings = {}, hooks = {}) {
  const url = await emptyDatabase();
  const sent = [];
  let hold;
  const relay = await startRelay(url, (bytes, link) => {
    sent.push(bytes);
    if (!hold || !bytes.includes(SAVE)) return bytes;
    hold(() => link.send(bytes));
    hold = undefined;
    return "";
  });
  const [slow, fast] = [await startNode(relay.url, settings, hooks), await startNode(url, settings, hooks)];
  async function overtake(slowWrite, meanwhile) {
    sent.length = 0;
    const held = new Promise((resolve) => (hold = resolve));
    const reply = slowWrite(slow);
    const release = await held;
    await meanwhile(fast);
    release();
    return { reply: await reply, tries: sent.filter((bytes) => bytes.includes(SAVE)).length };
  }
  return { url, slow, fast, sent, overtake };
}

test("writes to different rooms do not conflict, and the directory, the feed and the totals have both", async () => {
  const { fast, overtake } = await twoNodes({ profile: "team", statsToken: "stats" });
  for (const room of ["one", "two"]) expectOk(await fast.write(room, { from: "ann", text: "first" }));
  let cursor;
  const { reply, tries } = await overtake(
    (node) => node.write("one", { from: "ann", text: "slow @bob" }),
    async (node) => {
      for (const text of ["fast", "faster"]) expectOk(await node.write("two", { from: "ann", text }));
      ({ cursor } = await node.json("/feed"));
    },
  );
  expectOk(reply);
  expect(tries).toBe(1);
  expect(textsOf((await fast.json("/feed", { since: cursor })).messages)).toEqual(["slow @bob"]);
  expect(textsOf((await fast.json("/inbox/bob")).messages)).toEqual(["slow @bob"]);
  const { rooms, bytes } = await fast.rooms();
  expect(rooms.map(({ room }) => room)).toEqual(["one", "two", "events"]);
  expect(bytes).toBe(rooms.reduce((sum, room) => sum + room.bytes, 0));
  expect((await fast.get("/stats", { "x-stats-token": "stats" })).json.counters.messages).toBe(5);
});

test("a write that was overtaken in its own room is decided again", async () => {
  const { fast, overtake } = await twoNodes();
  const room = await fast.roomWith(["first"]);
  const { reply, tries } = await overtake(
    (node) => node.say(room, "slow", { format: "json" }),
    (node) => node.say(room, "fast"),
  );
  expect(textsOf(expectOk(reply).json.messages)).toEqual(["first", "fast", "slow"]);
  expect(tries).toBe(2);
});

test("a node that keeps being overtaken reserves its turn before it reads", async () => {
  const { url, slow, fast, sent, overtake } = await twoNodes();
  const room = await fast.roomWith(["first"]);
  for (const _ of range(1, 2))
    await overtake(
      (node) => node.say(room, "slow"),
      (node) => node.say(room, "fast"),
    );
  sent.length = 0;
  expectOk(await slow.say(room, "reserved"));
  expect(sent.filter((bytes) => bytes.includes("SELECT false"))).toHaveLength(1);
  expectRefusal(await slow.set("ns", "key", "refused", { if: "another" }), "409 ");
  expect(await sql(url, "SELECT reserved_for FROM technocore.state")).toEqual([{ reserved_for: null }]);
  expect(textsOf(await fast.exported(room))).toEqual(["first", "fast", "slow", "fast", "slow", "reserved"]);
});

test("the loser of a condition is refused, and leaves no reservation behind", async () => {
  const { url, overtake } = await twoNodes();
  const { reply } = await overtake(
    (node) => node.set("ns", "lease", "slow", { if_absent: 1 }),
    (node) => node.set("ns", "lease", "fast", { if_absent: 1 }),
  );
  expectRefusal(reply, "409 ");
  expect(await sql(url, "SELECT reserved_for FROM technocore.state")).toEqual([{ reserved_for: null }]);
});

test("a fencing token is greater than that of a claim which came and went meanwhile", async () => {
  const { fast, overtake } = await twoNodes({ profile: "team" });
  const take = async (node, name) =>
    (await node.json(`/claims/files/take/${name}`, { path: "src" })).claims[0].rev;
  for (const name of ["ann", "bob"]) await fast.json(`/start/${name}`);
  let earlier;
  const { reply: later } = await overtake(
    (node) => take(node, "ann"),
    async (node) => {
      earlier = await take(node, "bob");
      await node.json("/claims/files/release/bob");
    },
  );
  expect(later).toBeGreaterThan(earlier);
});

test("a claim is refused if a path below it was taken meanwhile", async () => {
  const { fast, overtake } = await twoNodes({ profile: "team" });
  for (const name of ["ann", "bob"]) await fast.json(`/start/${name}`);
  const { reply } = await overtake(
    (node) => node.get("/claims/files/take/ann?path=src"),
    (node) => node.json("/claims/files/take/bob", { path: "src/a.ts" }),
  );
  expectRefusal(reply, "409 ");
});

test("a cap holds when two nodes each see space for one more", async () => {
  const { overtake } = await twoNodes({ maxNotesTotal: 1 });
  const { reply } = await overtake(
    (node) => node.set("one", "key", "slow"),
    (node) => node.put("two", "key", "fast"),
  );
  expect(reply.headers["x-error-code"]).toBe("note-limit");
});

test("writes wait for a reservation only until it ends", async () => {
  const { url, fast } = await twoNodes();
  const until = "UPDATE technocore.state SET reserved_for = -1, reserved_until = now() + '0.3 s'";
  await sql(url, until);
  expectOk(await fast.say("lobby", "after the wait"));
  expect(await sql(url, "SELECT FROM technocore.state WHERE reserved_until < now()")).toHaveLength(1);
});

test("a distant node gets its turn in a room that another writes without a pause", async () => {
  const url = await emptyDatabase();
  const relay = await startRelay(url, (bytes, link) => {
    setTimeout(() => link.send(bytes), 20);
    return "";
  });
  const [distant, near] = [await startNode(relay.url), await startNode(url)];
  let isDone = false;
  const flood = range(1, 4).map(async () => {
    while (!isDone) expectOk(await near.say("lobby", "near"));
  });
  await expect.poll(async () => (await near.read("lobby")).last_seq, PATIENTLY).toBeGreaterThan(10);
  for (const number of range(1, 3)) expectOk(await distant.say("lobby", `far ${number}`));
  isDone = true;
  await Promise.all(flood);
});

test("hundreds of rooms expire in a few statements", async () => {
  const clock = manualClock();
  const { url, slow, fast, sent } = await twoNodes({}, { clock });
  await Promise.all(
    range(1, 250).map(async (number) => expectOk(await slow.say(`e-p-${number}`, "soon gone"))),
  );
  await fast.stop();
  sent.length = 0;
  clock.advance(901);
  await slow.upkeep();
  expect(await sql(url, "SELECT FROM technocore.records")).toEqual([]);
  const reads = sent.filter((bytes) => bytes.includes("json_build_object('format'") && !bytes.includes(SAVE));
  expect(reads.length).toBeLessThan(20);
});
