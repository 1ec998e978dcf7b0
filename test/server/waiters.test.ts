import { setMaxListeners } from "node:events";
import { expect, it, onTestFinished } from "vitest";
import { WAKES_PER_TURN } from "../../src/server/load/limits.ts";
import { range } from "../support/api.ts";
import { expectOk, footer } from "../support/expectations.ts";
import { startScenario } from "../support/scenario.ts";

const clientIpHeader = "x-forwarded-for";
const client = (api, number) => api.withHeaders({ [clientIpHeader]: `192.0.2.${number}` });
const hasFreeSlot = async (api) => (await api.read("probe", { since: 0, wait: 0.01 })).wait_held;

/** Sends one waiter too many. The first reply is the one turned away, which proves the rest are held. */
async function occupy(api, slots, target = "/r/room?since=0", turnedAway = { count: 0 }) {
  const controller = new AbortController();
  setMaxListeners(slots + 1, controller.signal);
  const disconnect = () => controller.abort();
  onTestFinished(disconnect);
  const replies = range(0, slots).map(() =>
    api.send("GET", `${target}&wait=10&format=json`, { signal: controller.signal }),
  );
  expect(expectOk(await Promise.race(replies)).json).toMatchObject({ ...turnedAway, wait_held: false });
  return { disconnect, views: async () => (await Promise.all(replies)).map((reply) => expectOk(reply).json) };
}

it("caps the waiters of one client", async () => {
  const { api } = await startScenario({ clientIpHeader, maxWaitersPerIp: 3 });
  const { views } = await occupy(client(api, 1), 3);
  expect(await hasFreeSlot(client(api, 1))).toBe(false);
  expect(await hasFreeSlot(client(api, 2))).toBe(true);
  await api.say("room", "hi");
  expect((await views()).map(({ count }) => count).sort()).toEqual([0, 1, 1, 1]);
});

it("caps the waiters of all clients together", async () => {
  const { api } = await startScenario({ clientIpHeader, maxWaitersTotal: 2 });
  await occupy(client(api, 1), 2);
  expect(await hasFreeSlot(client(api, 2))).toBe(false);
});

it("says in text that the wait was not held, and which cap is the cause", async () => {
  const notices = [];
  for (const setting of ["maxWaitersTotal", "maxWaitersPerIp"]) {
    const { api } = await startScenario({ [setting]: 1 });
    await occupy(api, 1);
    notices.push(footer(expectOk(await api.get("/r/room?since=0&wait=5")), "wait"));
  }
  for (const notice of notices) expect(notice).toMatch(/^# wait: not held /);
  expect(notices[0]).not.toBe(notices[1]);
});

it("serves other requests, and a poll that has news, while every slot is taken", async () => {
  const { api } = await startScenario({ maxWaitersTotal: 40 });
  await occupy(api, 40);
  expectOk(await api.say("other", "hi"));
  const view = await api.read("other", { since: 0, wait: 10 });
  expect(view.count).toBe(1);
  expect(view).not.toHaveProperty("wait_held");
});

it.each([
  ["a message", (api) => api.say("room", "new"), { rooms: [{ messages: [{ text: "new" }] }], notes: [] }],
  ["a note", (api) => api.set("ns", "key", "new"), { rooms: [], notes: [{ value: "new" }] }],
  ["a deletion", (api) => api.deleteNote("ns", "key"), { rooms: [], notes: [{ rev: 0, value: null }] }],
])("wakes a watch that has no cursors with %s that came after it", async (_, write, news) => {
  const { api } = await startScenario({ maxWaitersTotal: 1 });
  await Promise.all([api.say("room", "old"), api.set("ns", "key", "old")]);
  const { views } = await occupy(api, 1, "/watch?r=room&kv=ns/key", { rooms: [], notes: [] });
  await write(api);
  expect((await views()).filter(({ wait_held }) => wait_held === undefined)).toMatchObject([news]);
});

it("frees a slot when its wait runs out", async () => {
  const { api } = await startScenario({ maxWaitersTotal: 1, maxWaitersPerIp: 1 });
  for (const _ of range(1, 3)) expect(await hasFreeSlot(api)).toBe(true);
});

it("frees a slot when its waiter is woken", async () => {
  const { api } = await startScenario({ maxWaitersTotal: 1, maxWaitersPerIp: 1 });
  const { views } = await occupy(api, 1);
  await api.say("room", "hi");
  await views();
  expect(await hasFreeSlot(api)).toBe(true);
});

it("frees a slot, once, when its waiter disconnects", async () => {
  const { api } = await startScenario({ maxWaitersTotal: 1, maxWaitersPerIp: 1 });
  (await occupy(api, 1)).disconnect();
  await expect.poll(() => hasFreeSlot(api), { timeout: 5000 }).toBe(true);
  await occupy(api, 1);
});

it("answers its waiters when it shuts down", async () => {
  const { api, server } = await startScenario({ maxWaitersPerIp: 2 });
  const { views } = await occupy(api, 2);
  await server.restart();
  expect(await views()).toMatchObject([{ count: 0 }, { count: 0 }, { count: 0 }]);
});

it.each(["3600", "inf"])("cuts wait=%s to the longest wait allowed", async (wait) => {
  const { api } = await startScenario({ maxWait: 0.05 });
  expect((await api.read("room", { since: 0, wait })).wait_held).toBe(true);
});

it("does not wait at all when the longest wait is 0", async () => {
  const { api } = await startScenario({ maxWait: 0 });
  expect(await api.read("room", { since: 0, wait: 3600 })).not.toHaveProperty("wait_held");
});

it("gives each of many waiters what it would get by asking afterwards", async () => {
  const { api } = await startScenario({ profile: "team" });
  await api.say("room", "old");
  const { cursor } = (await api.get("/feed?format=json")).json;
  const { rev } = await api.put("ns", "key", "old");
  const targets = [
    "/r/room?since=1",
    "/r/room?since=1&format=json",
    "/r/room?since=1&format=compact",
    "/r/room?since=1&q=new",
    `/feed?since=${cursor}`,
    "/watch?r=room:1",
    "/watch?r=room:1&format=json",
    `/kv/ns/key?since=${rev}`,
  ].map((target) => `${target}&wait=10`);
  const waits = await Promise.all(range(0, 2 * WAKES_PER_TURN).map((index) => api.hold(targets[index % 8])));
  await api.say("room", "new");
  await api.set("ns", "key", "new");
  const afterwards = await Promise.all(targets.map(async (target) => (await api.get(target)).text));
  for (const [index, { reply }] of waits.entries()) {
    expect((await reply).text).toContain("new");
    expect((await reply).text).toBe(afterwards[index % 8]);
  }
});
