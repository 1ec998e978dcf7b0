import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { ConflictError, LeaseLostError } from "../../src/client/index.ts";
import { all, clientOf, numbered, until } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { inTurn, startProxy } from "../support/proxy.ts";
import { manualClock, startServer } from "../support/server.ts";

describe.each([
  ["the real server", startServer],
  ["a server without revisions", startOlderServer],
])("on %s", (_, start) => {
  test("a note comes back bare, and a conflict carries the current value", async () => {
    const { notes } = clientOf(await start());
    expect(await notes.get("ns", "key")).toBeUndefined();
    await notes.set("ns", "key", ' {"a":1}\n');
    expect(await notes.get("ns", "key")).toMatchObject({ ns: "ns", key: "key", value: '{"a":1}' });
    await expect(notes.set("ns", "key", "new", { ifEquals: "old" })).rejects.toMatchObject({
      constructor: ConflictError,
      current: '{"a":1}',
    });
  });

  test("parallel updates all count", async () => {
    const { notes } = clientOf(await start());
    await Promise.all(
      numbered("", 8).map(() => notes.update("ns", "count", (note) => String(Number(note?.value ?? 0) + 1))),
    );
    expect((await notes.get("ns", "count")).value).toBe("8");
  });

  test("keys and notes are listed by prefix, past a page", async () => {
    const { notes } = clientOf(await start());
    const keys = numbered("task-", 205).sort();
    await Promise.all([...keys, "other"].map((key) => notes.set("ns", key, `of ${key}`)));
    expect(await notes.keys("ns", { prefix: "task-" })).toEqual(keys);
    expect(await all(notes.list("ns", { prefix: "o" }))).toMatchObject([{ key: "other", value: "of other" }]);
  });
});

test("revisions guard writes and deletes, and a ttl ends a note", async () => {
  const clock = manualClock();
  const { notes } = clientOf(await startServer({}, { clock }));
  const { rev } = await notes.set("ns", "key", "one", { ifRev: 0 });
  await notes.set("ns", "key", "two", { ifRev: rev });
  await expect(notes.delete("ns", "key", { ifRev: rev })).rejects.toThrow(ConflictError);
  expect([await notes.delete("ns", "key"), await notes.delete("ns", "key")]).toEqual([true, false]);
  await notes.set("ns", "key", "brief", { ttlSeconds: 5 });
  clock.advance(5);
  expect(await notes.get("ns", "key")).toBeUndefined();
});

test("watch starts from now, reports writes and deletes, and rides out a restart", async () => {
  const server = await startServer();
  const proxy = await startProxy(server);
  const { notes, rooms } = clientOf(server);
  await rooms.post("ops", "old");
  const aborter = new AbortController();
  const events = clientOf(proxy).watch({
    rooms: ["ops"],
    notes: ["team/plan"],
    retryMs: 5,
    signal: aborter.signal,
  });
  const first = events.next();
  await until(() => proxy.log.some(({ target }) => target.includes("ops:1")));
  await notes.set("team", "plan", "go");
  expect((await first).value).toMatchObject({ type: "note", ns: "team", key: "plan", note: { value: "go" } });
  await notes.delete("team", "plan");
  expect((await events.next()).value).toEqual({ type: "note", ns: "team", key: "plan", note: undefined });
  const third = events.next();
  await server.restart();
  await rooms.post("ops", "new");
  expect((await third).value.message.text).toBe("new");
  aborter.abort();
  expect((await events.next()).done).toBe(true);
});

describe("a lease", () => {
  test("renews itself, keeps others out, and goes to a waiter with a greater token", async () => {
    const { notes } = clientOf(await startServer());
    const lease = await notes.lease("jobs", "leader", { ttlSeconds: 4, holder: "alice" });
    expect(await notes.lease("jobs", "leader")).toBeUndefined();
    const waiting = notes.lease("jobs", "leader", { wait: true });
    const renewed = await notes.get("jobs", "leader", { since: lease.token, waitSeconds: 10 });
    expect([renewed.value.split(" ")[0], renewed.rev > lease.token, lease.signal.aborted]).toEqual([
      "alice",
      true,
      false,
    ]);
    await lease.release();
    const next = await waiting;
    expect([lease.signal.aborted, next.token > renewed.rev]).toEqual([true, true]);
    await next.release();
    expect(await notes.get("jobs", "leader")).toBeUndefined();
  });

  test.each([
    ["another writes its note", (notes) => notes.set("jobs", "leader", "theirs"), "theirs"],
    ["the server cannot be reached", (_, network) => Object.assign(network, { fault: "drop request" })],
  ])("reports loss when %s", async (_, disturb, survivor) => {
    const [server, network] = [await startServer(), {}];
    const { notes } = clientOf(server);
    const holder = clientOf(await startProxy(server, () => network.fault));
    const lease = await holder.notes.lease("jobs", "leader", { ttlSeconds: 0.3 });
    await disturb(notes, network);
    await until(() => lease.signal.aborted);
    expect(lease.signal.reason).toBeInstanceOf(LeaseLostError);
    await lease.release();
    await until(async () => (await notes.get("jobs", "leader"))?.value === survivor);
  });

  test.each(["drop request", "drop reply", "duplicate"])("is taken through a %s", async (fault) => {
    const { notes } = clientOf(await startProxy(await startServer(), inTurn(/\/set\//, fault)));
    const lease = await notes.lease("jobs", "leader");
    expect(lease.token).toBe((await notes.get("jobs", "leader")).rev);
    await lease.release();
  });

  test.each(["drop request", "drop reply"])("is released through a %s", async (fault) => {
    const { notes } = clientOf(await startProxy(await startServer(), inTurn(/\/delete/, fault)));
    await (await notes.lease("jobs", "leader")).release();
    expect(await notes.get("jobs", "leader")).toBeUndefined();
  });

  test("is waited for only until the signal aborts", async () => {
    const { notes } = clientOf(await startServer());
    await notes.set("jobs", "leader", "theirs");
    const aborter = new AbortController();
    void sleep(30).then(() => aborter.abort(new Error("enough")));
    await expect(notes.lease("jobs", "leader", { wait: true, signal: aborter.signal })).rejects.toThrow(
      "enough",
    );
  });
});

test("a value that reads like a condition is stored as it is", async () => {
  const { notes } = clientOf(await startServer());
  await notes.set("team", "hint", "retry?if_absent=1");
  expect((await notes.get("team", "hint")).value).toBe("retry?if_absent=1");
});
