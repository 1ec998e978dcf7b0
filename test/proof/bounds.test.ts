import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { expect, it, onTestFinished } from "vitest";
import { compress } from "../../src/server/http/compression.ts";
import { HungUp, MAX_SHARED_BYTES, SharedBodies } from "../../src/server/http/reply.ts";
import { MAX_PIPELINED } from "../../src/server/load/limits.ts";
import { Slots } from "../../src/server/load/slots.ts";
import { Turns } from "../../src/server/load/turns.ts";
import { search } from "../../src/server/rooms/search.ts";
import { connect, largestText, range } from "../support/api.ts";
import { EVENT_STREAM } from "../support/event-stream.ts";
import { expectOk } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { CLI, launch } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { dial, dialMany, head, heard, statusesIn } from "../support/sockets.ts";
import { openStore } from "../support/store.ts";

const POLLING = { timeout: 30_000 };
const LAST = { connection: "close" };

it("runs pipelined requests in their order, up to the bound", async () => {
  const { url } = await startServer();
  const writes = (room, count) =>
    range(1, count)
      .map((number) => head(`/r/${room}/say/a/${number}?ack=1`))
      .join("");
  const text = await heard(await dial(url, writes("a", MAX_PIPELINED - 1) + head("/r/a", LAST)));
  expect(statusesIn(text)).toEqual(range(1, MAX_PIPELINED).map(() => 200));
  expect(text).toContain(`range 1..${MAX_PIPELINED - 1}`);
  expect(await heard(await dial(url, writes("b", MAX_PIPELINED + 1)))).toBe("");
});

it("stops parsing a pipelined flood at the bound", async () => {
  const { url } = await startServer();
  let parsed = 0;
  const count = () => parsed++;
  subscribe("http.server.request.start", count);
  onTestFinished(() => unsubscribe("http.server.request.start", count));
  await heard(await dial(url, head("/r/a").repeat(1000)));
  expect(parsed).toBe(MAX_PIPELINED + 1);
});

it("answers a write before it refuses the bytes that follow it", async () => {
  const { url } = await startServer();
  expect(statusesIn(await heard(await dial(url, `${head("/r/a/say/a/hi")}nonsense\r\n\r\n`)))).toEqual([
    200, 400,
  ]);
});

it("frees the slots of streams that were pipelined on a connection that has closed", async () => {
  const server = await startServer({ statsToken: "stats" });
  const socket = await dial(server.url, head("/watch?r=a", EVENT_STREAM).repeat(3));
  await once(socket, "readable");
  socket.destroy();
  const metrics = async () =>
    (await exchange(server.url, "/metrics", { headers: { authorization: "Bearer stats" } })).lines;
  await expect.poll(metrics, POLLING).toContain("technocore_waiters 0");
});

it.runIf(process.platform === "linux")(
  "drops idle sockets, and no waiter, when it runs out of files",
  async () => {
    const args = [process.execPath, CLI, "serve", "--port", "0", "--root", temporaryDirectory()];
    const { printed } = launch("sh", ["-c", 'ulimit -n 400 && exec "$@"', "sh", ...args], {
      env: { CHAT_MAX_WAIT: "60" },
    });
    const [url] = await printed(/http:\/\/\S+/);
    const { reply } = await connect({ url }).hold("/r/a?since=0&wait=60");
    await dialMany(url, 600);
    // The first write opens the writer's files.
    expectOk(await exchange(url, "/r/a/say/me/hello"));
    expect((await reply).text).toContain("hello");
  },
);

it("lets a quiet client overtake a flood, and refuses the flood once it is late", async () => {
  const turns = new Turns();
  const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  const order = [];
  const ask = (client) => turns.enter(client).then(() => order.push(client));
  expect(turns.enter("flood")).toBeUndefined();
  stall(25);
  const asked = range(1, 256).map(() => ask("flood"));
  stall(1050);
  expect(() => turns.enter("flood")).toThrow("overloaded");
  await Promise.all([...asked, ask("quiet")]);
  expect(order.indexOf("quiet")).toBe(1);
});

it("ends a search when its caller has gone or its slots are taken, and gives them back", async () => {
  const { store, say } = await openStore();
  await Promise.all(range(1, 60).map((number) => say("large", largestText(number))));
  const service = { store, searches: new Slots({ total: 3, perClient: 2 }) };
  const find = (q, hasHungUp = () => false) =>
    search({ caller: { client: "c" }, hasHungUp }, service, "large", { limit: 200 }, { q });

  let slices = 0;
  await expect(find("absent", () => ++slices === 3)).rejects.toBeInstanceOf(HungUp);
  await expect(find("🚀")).rejects.toThrow("overloaded");
  const three = await Promise.allSettled(range(1, 3).map(() => find("absent")));
  expect(three.map(({ status }) => status).sort()).toEqual(["fulfilled", "fulfilled", "rejected"]);
});

it("counts the compressed copies of a shared body, and keeps no spare bytes with them", async () => {
  const bodies = new SharedBodies();
  const small = bodies.get("small", () => "a".repeat(1000));
  const compressed = compress(small, "gzip");
  expect(compressed.buffer.byteLength).toBe(compressed.length);

  const filling = bodies.get("filling", () => "a".repeat(MAX_SHARED_BYTES - 3000));
  expect(bodies.get("small", () => "evicted")).toBe(small);
  await compress(filling, "gzip");
  expect(bodies.get("filling", () => "evicted")).not.toBe(filling);
});
