import { once } from "node:events";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished, vi } from "vitest";
import { WAKES_PER_TURN } from "../../src/server/load/limits.ts";
import { connect, largestText, range } from "../support/api.ts";
import { listen, openStream } from "../support/event-stream.ts";
import { expectOk, expectRefusal, footer, textsOf } from "../support/expectations.ts";
import { collect } from "../support/http.ts";
import { DAY, startScenario } from "../support/scenario.ts";
import { launchServer } from "../support/server.ts";

const MANY_TARGETS = `/watch?r=${range(1, 63).map((number) => `room-${number}`)}&kv=ns/key`;
const hasFreeSlot = async (api) => (await api.watch({ r: "probe", wait: 0.01 })).wait_held;

it("lets a stock EventSource resume across a restart with nothing missed or repeated", async () => {
  const { api, server, clock } = await startScenario();
  for (const room of ["busy", "quiet"]) await api.say(room, "old");
  for (const key of ["changed", "same"]) await api.set("ns", key, "old");
  const [busy, quiet] = await Promise.all([
    listen(api, "/watch?r=busy:0&kv=ns/same:0"),
    listen(api, "/watch?r=quiet&kv=ns/changed"),
  ]);
  await api.say("busy", "before");
  await Promise.all([busy.received("message", 2), busy.received("note", 1)]);

  // These writes go through another port, so that they land while the streams are cut off.
  await server.restart({}, async () => {
    const interim = await launchServer({ root: server.root }, { clock });
    for (const room of ["busy", "quiet"]) await connect(interim).say(room, "meanwhile");
    await connect(interim).set("ns", "changed", "meanwhile");
    await interim.stop();
  });
  await Promise.all([busy.received("ready", 2), quiet.received("ready", 2)]);
  for (const room of ["busy", "quiet"]) await api.say(room, "after");

  expect(textsOf(await busy.received("message", 4))).toEqual(["old", "before", "meanwhile", "after"]);
  expect(textsOf(await quiet.received("message", 2))).toEqual(["meanwhile", "after"]);
  expect(await busy.received("note", 1)).toMatchObject([{ value: "old" }]);
  expect(await quiet.received("note", 1)).toMatchObject([{ value: "meanwhile" }]);
});

it("follows a room into its next generation", async () => {
  const { api, elapse } = await startScenario();
  await api.say("room", "old");
  const { received } = await listen(api, "/watch?r=room");
  await elapse(8 * DAY);
  await api.say("room", "back");
  expect(await received("message", 1)).toMatchObject([{ seq: 2, generation: 2, text: "back" }]);
});

it("spends one read token on a watch of many targets, streamed or not", async () => {
  const { api } = await startScenario({ rateRead: 2 });
  expectOk(await api.get(MANY_TARGETS));
  await listen(api, MANY_TARGETS);
  expectRefusal(await api.get(MANY_TARGETS), "429 rate limited: the read budget");
});

it("holds a watch of many targets in one slot", async () => {
  const { api } = await startScenario({ maxWaitersTotal: 1 });
  expect((await api.get(`${MANY_TARGETS}&wait=0.01&format=json`)).json.wait_held).toBe(true);
});

it("keeps one slot for a stream until its reader leaves, and turns others away meanwhile", async () => {
  const { api } = await startScenario({ maxWaitersTotal: 1 });
  const stream = await openStream(api, MANY_TARGETS);
  expect(await hasFreeSlot(api)).toBe(false);
  expect(footer(await api.get("/watch?r=room&wait=10"), "wait")).toMatch(/^# wait: not held /);
  const turnedAway = expectOk(await collect(await openStream(api, "/watch?r=room")));
  expect(turnedAway.text).toMatch(/^retry: ?\d+$/m);
  stream.destroy();
  await expect.poll(() => hasFreeSlot(api), { timeout: 5000 }).toBe(true);
});

it("sends a comment as a heartbeat while there is no news", async () => {
  const { api } = await startScenario();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const stream = await openStream(api, "/watch?r=room");
  await once(stream, "data");
  vi.advanceTimersByTime(30_000);
  expect(String(await once(stream, "data"))).toMatch(/^:.*\n/);
});

it("buffers nothing for a reader that pauses, and tells it what the ring dropped meanwhile", async () => {
  // The writes have to outgrow the socket buffers and the ring together.
  const RECORDS = 600;
  const { api, server } = await startScenario({ maxRoomBytes: 2 ** 20, dupeFilterSeconds: 0 });
  const stream = await openStream(api, "/watch?r=room:0");
  await api.fill("room", RECORDS, largestText);
  await server.upkeep();

  const total = { received: 0, lost: 0 };
  for await (const line of createInterface(stream).on("error", () => {})) {
    const { seq, lost = 0 } = line.startsWith("data:") ? JSON.parse(line.slice("data:".length)) : {};
    total.lost += lost;
    if (seq) expect(seq).toBe(++total.received + total.lost);
    if (seq === RECORDS) break;
  }
  expect(total.received + total.lost).toBe(RECORDS);
  expect(total.lost).toBeGreaterThan(0);
});

it("gives each of many streams its own events, whether or not others are at its cursors", async () => {
  const { api } = await startScenario();
  await api.say("a", "a1");
  const expected = {
    "r=a": ["a2", "a3"],
    "r=a:0&limit=1": ["a1", "a2", "a3"],
    "r=b": ["b1"],
    "r=a,b": ["a2", "b1", "a3"],
    "r=b,a": ["a2", "b1", "a3"],
  };
  const queries = range(1, 2 * WAKES_PER_TURN).map((number) => Object.keys(expected)[number % 5]);
  const streams = await Promise.all(queries.map((query) => listen(api, `/watch?${query}`)));
  for (const text of ["a2", "b1", "a3"]) await api.say(text[0], text);

  const lastCursors = { "r=a": "3", "r=a:0&limit=1": "3", "r=b": "1", "r=a,b": "3.1", "r=b,a": "1.3" };
  for (const [index, { received, events }] of streams.entries()) {
    const query = queries[index];
    const texts = textsOf(await received("message", expected[query].length));
    expect(texts.toSorted(), query).toEqual(expected[query].toSorted());
    expect(events.at(-1).id.split("@")[0], query).toBe(lastCursors[query]);
  }
});

it("sends events without chunks to an HTTP/1.0 reader, such as a proxy", async () => {
  const { api, server } = await startScenario();
  await api.say("room", "héllo");
  const { hostname, port } = new URL(server.url);
  const socket = createConnection({ host: hostname, port: Number(port) }).setEncoding("utf8");
  onTestFinished(() => void socket.destroy());
  let heard = "";
  socket.on("data", (text) => {
    heard += text;
  });
  socket.write("GET /watch?r=room:0 HTTP/1.0\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n");
  await expect
    .poll(() => heard.split("\r\n\r\n")[1], { timeout: 5000 })
    .toMatch(/^retry: \d+\nevent: ready\n.*\n.*\n\nevent: message\n.*\n.*héllo.*\n\n$/);
});
