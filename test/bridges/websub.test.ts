import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { startHub } from "../../src/bridges/websub/hub.ts";
import { userOf } from "../support/cli.ts";
import { clientOf, until } from "../support/client.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import {
  bridgeOf,
  bridgeProcess,
  eventually,
  fetchAfresh,
  freePort,
  never,
  readerOf,
  startPeer,
} from "./support.ts";

const echo = ({ url }) => [200, url.searchParams.get("hub.challenge")];

/** A subscriber to the lobby. A test changes its `onVerify` and `onNotify`. */
async function subscriberOf(server, hub, path = "/") {
  const peer = await startPeer((request) =>
    (request.method === "GET" ? self.onVerify : self.onNotify)(request),
  );
  const of = (method) => peer.requests.filter((request) => request.method === method);
  const self = {
    onVerify: echo,
    onNotify: () => [204],
    verifications: () => of("GET"),
    lastQuery: () => Object.fromEntries(of("GET").at(-1)?.url.searchParams ?? []),
    notifications: () => of("POST"),
    seqs: () => of("POST").map(({ body }) => JSON.parse(body).last_seq),
    hears: (seq) => until(() => self.seqs().includes(seq)),
    ask(more = {}) {
      const form = { mode: "subscribe", topic: `${server.url}/r/lobby`, callback: peer.url + path, ...more };
      const body = new URLSearchParams(Object.entries(form).map(([name, value]) => [`hub.${name}`, value]));
      return fetchAfresh(hub, { method: "POST", body });
    },
    async subscribe(more) {
      const before = of("GET").length;
      expect((await self.ask(more)).status).toBe(202);
      await until(() => of("GET").length > before);
      return self;
    },
  };
  return self;
}

async function setUp(options = {}, bridgeOptions = {}) {
  const server = await startServer();
  const bridge = bridgeOf(server, bridgeOptions);
  const hub = await startHub(bridge, { port: "0", allowPrivateTargets: true, ...options });
  const subscriber = (path) => subscriberOf(server, hub, path);
  const say = async () => (await clientOf(server).rooms.post("lobby", "secret words")).seq;
  const stored = () => bridge.state.table("subscriptions", 0).values();
  /** Once a later subscriber has heard two messages, an earlier one would have heard the first. */
  async function sayAndSettle() {
    const witness = await (await subscriber()).subscribe();
    await witness.hears(await say());
    await witness.hears(await say());
  }
  return { server, bridge, hub, subscriber, say, stored, sayAndSettle };
}

test("the guide runs", async () => {
  const reader = await readerOf("websub.md", await startServer());
  await reader.sh(0).printed(/hub is at/);
  const subscriber = reader.js(0);
  await subscriber.printed(/subscribed/);
  await reader.sh(1).finished;
  expect((await subscriber.printed(/\{.*\n/))[0]).toBe(reader.blocks("text")[0]);
});

test("§4, §7: a subscriber discovers hub and topic, and is sent that topic's type and whole content", async () => {
  const { hub, subscriber, say } = await setUp();
  await say();
  const { headers } = await fetchAfresh(`${hub}/r/lobby`, { method: "HEAD" });
  const links = Object.fromEntries(
    Array.from(headers.get("link").matchAll(/<(.*?)>; rel="(\w+)"/g), ([, url, rel]) => [rel, url]),
  );
  expect(links).toEqual({ hub: `${hub}/`, self: `${hub}/r/lobby` });
  expect(await (await fetchAfresh(links.self)).json()).toEqual({ room: "lobby", epoch: 1, last_seq: 1 });
  const one = await (await subscriber()).subscribe({ topic: links.self });
  await one.hears(await say());
  const topic = await fetchAfresh(links.self);
  expect(one.notifications()[0]).toMatchObject({
    body: await topic.text(),
    headers: { "content-type": topic.headers.get("content-type"), link: topic.headers.get("link") },
  });
});

test("no room that is private or not carried can be discovered", async () => {
  const { bridge, hub } = await setUp({ rooms: ["lobby"] });
  for (const [path, status] of [
    ["p-x", 403],
    ["other", 403],
    ["lobby/export", 404],
  ])
    expect((await fetchAfresh(`${hub}/r/${path}`)).status).toBe(status);
  await expect(startHub(bridge, { port: "0", rooms: ["p-x"] })).rejects.toThrow("Take it out of --rooms");
});

test("§5.1: each pair of topic and callback is a subscription of its own", async () => {
  const { server, hub, subscriber, say, stored } = await setUp();
  const one = await subscriber();
  const topics = [`${hub}/r/lobby`, `${server.url}/r/lobby`, `${server.url}/r/lobby?format=json`];
  for (const topic of topics) await one.subscribe({ topic });
  await one.subscribe({ mode: "unsubscribe", topic: topics[1] });
  await eventually(() =>
    stored()
      .map(({ self }) => self)
      .sort(),
  ).toEqual([topics[0], topics[2]].sort());
  await say();
  const selves = () => new Set(one.notifications().map(({ headers }) => /, <(.*)>/.exec(headers.link)[1]));
  await eventually(selves).toEqual(new Set([topics[0], topics[2]]));
});

test("§5.1, §5.1.2: the 202 does not wait for verification, and the later of two requests prevails", async () => {
  const { subscriber, stored, sayAndSettle } = await setUp();
  const one = await subscriber();
  const held = new Promise((release) => {
    one.release = release;
  });
  one.onVerify = (request) => held.then(() => echo(request));
  await one.subscribe();
  one.onVerify = echo;
  expect((await one.ask({ mode: "unsubscribe" })).status).toBe(202);
  await sayAndSettle();
  one.release();
  await eventually(() => [one.lastQuery()["hub.mode"], stored().length]).toEqual(["unsubscribe", 1]);
});

test("§5.1.1: unreserved characters in a callback are decoded, and others are kept", async () => {
  const { subscriber } = await setUp();
  const [{ url }] = (await (await subscriber("/%7E%61%2F")).subscribe()).verifications();
  expect(url.pathname).toBe("/~a%2F");
});

test("§5.2: a subscriber is told when its room is no longer carried, or cannot be read", async () => {
  const directory = temporaryDirectory();
  const { server, bridge, subscriber, stored } = await setUp({}, { directory });
  const one = await (await subscriber()).subscribe();
  await until(() => stored().length === 1);
  await bridge.stop();
  const fetchImpl = (url, init) =>
    url.includes("/r/other") ? new Response("401", { status: 401 }) : fetch(url, init);
  const options = { port: "0", allowPrivateTargets: true, rooms: ["other"] };
  const hub = await startHub(bridgeOf(server, { directory, fetchImpl }), options);
  const denial = (room, reason) => ({
    "hub.mode": "denied",
    "hub.topic": `${server.url}/r/${room}`,
    "hub.reason": expect.stringContaining(reason),
  });
  await eventually(one.lastQuery).toEqual(denial("lobby", "no longer carries"));
  const other = await (await subscriberOf(server, hub)).subscribe({ topic: `${server.url}/r/other` });
  expect(other.lastQuery()).toEqual(denial("other", "cannot read"));
});

test("§5.1, §5.3: verification has the mode, topic, challenge and lease after the callback's own query", async () => {
  const { server, subscriber, say } = await setUp();
  const one = await (await subscriber("/in?hub.mode=mine&a=b")).subscribe({
    lease_seconds: "600",
    unknown: "x",
  });
  const [{ url }] = one.verifications();
  expect([...url.searchParams]).toEqual([
    ["hub.mode", "mine"],
    ["a", "b"],
    ["hub.mode", "subscribe"],
    ["hub.topic", `${server.url}/r/lobby`],
    ["hub.challenge", expect.stringMatching(/^[\w-]{32}$/)],
    ["hub.lease_seconds", "600"],
  ]);
  await one.hears(await say());
  expect(one.notifications()[0].url.search).toBe("?hub.mode=mine&a=b");
});

test("§7, §7.1: a notification links hub and topic, is signed if there is a secret, and holds no text", async () => {
  const { server, hub, subscriber, say } = await setUp();
  const signed = await (await subscriber()).subscribe({ secret: "sésame" });
  const bare = await (await subscriber()).subscribe({ topic: `${server.url}/r/%6Cobby` });
  await say();
  await Promise.all([signed.hears(1), bare.hears(1)]);
  const [{ body, headers }] = signed.notifications();
  expect(JSON.parse(body)).toEqual({ room: "lobby", epoch: 1, last_seq: 1 });
  expect(headers.link).toBe(`<${hub}/>; rel="hub", <${server.url}/r/lobby>; rel="self"`);
  expect(headers["x-hub-signature"]).toBe(
    `sha256=${createHmac("sha256", "sésame").update(body).digest("hex")}`,
  );
  expect(bare.notifications()[0].headers).not.toHaveProperty("x-hub-signature");
});

test("§5.1.2: a bad request gets a 4xx that says why, and no callback", async () => {
  const { server, hub, subscriber } = await setUp({ rooms: ["lobby"] });
  const one = await subscriber();
  for (const [form, line] of [
    [{ mode: "publish" }, "400 hub.mode"],
    [{ callback: "not a URL" }, "400 hub.callback"],
    [{ topic: `${server.url}/r/lobby?since=3` }, "400 hub.topic"],
    [{ topic: `${hub}/elsewhere/r/lobby` }, "400 hub.topic"],
    [{ topic: `${server.url}/r/mb-p-secret` }, "403 a p- room"],
    [{ topic: `${server.url}/r/other` }, "403 this hub carries only lobby"],
    [{ secret: "é".repeat(100) }, "400 hub.secret"],
    [{ lease_seconds: "0" }, "400 hub.lease_seconds"],
    [{ padding: "x".repeat(20_000) }, "413 the body"],
  ])
    expect(await (await one.ask(form)).text()).toContain(line);
  expect((await fetchAfresh(hub, { method: "POST", body: "{}" })).status).toBe(415);
  expect(one.verifications()).toEqual([]);
});

test.each([
  ["a 404", (request) => [404, echo(request)[1]]],
  ["a 500", (request) => [500, echo(request)[1]]],
  ["a redirect", (request) => [302, echo(request)[1], { location: request.url.href }]],
  ["another body", () => [200, "yes"]],
])("§5.3.1: %s fails verification, and leaves the subscription as it was", async (_, refuse) => {
  const { bridge, subscriber, stored } = await setUp();
  const one = await (await subscriber()).subscribe({ secret: "first" });
  one.onVerify = refuse;
  await one.subscribe({ secret: "second" });
  await one.subscribe({ mode: "unsubscribe" });
  await until(() => bridge.problems.length >= 2);
  expect(stored()).toMatchObject([{ secret: "first" }]);
});

test("§5.1: a renewal replaces the subscription, and unsubscribing ends it whatever its lease says", async () => {
  const { subscriber, stored, sayAndSettle } = await setUp();
  const one = await (await subscriber()).subscribe({ secret: "first" });
  await one.subscribe({ secret: "second" });
  await eventually(stored).toMatchObject([{ secret: "second" }]);
  const [{ expiresAt }] = stored();
  await one.subscribe({ lease_seconds: "200000" });
  await eventually(() => stored().map((each) => [each.secret, each.expiresAt > expiresAt])).toEqual([
    [undefined, true],
  ]);
  await one.subscribe({ mode: "unsubscribe", lease_seconds: "never" });
  await until(() => stored().length === 0);
  await sayAndSettle();
  expect(one.seqs()).toEqual([]);
});

test("§5.3.1: no lease is perpetual, and one that has run out gets nothing", async () => {
  const { subscriber, sayAndSettle } = await setUp();
  const one = await (await subscriber()).subscribe({ lease_seconds: "1" });
  const expiredAt = Date.now() + 1000;
  const greedy = await (await subscriber()).subscribe({ lease_seconds: "9".repeat(30) });
  expect(greedy.verifications()[0].url.searchParams.get("hub.lease_seconds")).toBe("864000");
  await until(() => Date.now() > expiredAt);
  await sayAndSettle();
  expect(one.seqs()).toEqual([]);
});

test("§7: a failure is tried again, a 410 unsubscribes, and a subscriber that hangs delays nobody", async () => {
  const { subscriber, say, stored } = await setUp();
  const [hanging, gone, flaky] = await Promise.all(
    [1, 2, 3].map(async () => (await subscriber()).subscribe()),
  );
  const answers = [[500], [307, "", { location: "/" }]];
  hanging.onNotify = never;
  gone.onNotify = () => [410];
  flaky.onNotify = () => answers.shift() ?? [200];
  await say();
  await until(() => flaky.seqs().length >= 3 && stored().length === 2);
  await hanging.hears(1);
  await flaky.hears(await say());
  expect([gone.seqs(), flaky.seqs()]).toEqual([[1], [1, 1, 1, 2]]);
});

test("§7: the body of a subscriber's answer is ignored, however long", async () => {
  const { bridge, subscriber, say } = await setUp();
  const one = await (await subscriber()).subscribe();
  one.onNotify = () => [200, "x".repeat(2 * 1024 * 1024)];
  await one.hears(await say());
  await one.hears(await say());
  expect([one.seqs(), bridge.problems]).toEqual([[1, 2], []]);
});

test("§7: when the hub gives a notification up, the subscription stays, and the next one is tried", async () => {
  const { bridge, subscriber, say } = await setUp();
  const one = await (await subscriber()).subscribe();
  one.onNotify = () => [500];
  await one.hears(await say());
  bridge.state.sql("UPDATE jobs SET queued_at = 0").run();
  await eventually(() => bridge.problems.join()).toContain("gave up trying to notify");
  one.onNotify = () => [200, "a body, which means nothing"];
  await one.hears(await say());
});

test("by default a callback on loopback is never called", async () => {
  const { bridge, subscriber } = await setUp({ allowPrivateTargets: undefined });
  const one = await subscriber();
  await one.ask();
  await until(() => bridge.problems.length > 0);
  expect(bridge.problems[0]).toContain("--allow-private-targets");
  expect(one.verifications()).toEqual([]);
});

test("a hub that is killed during a delivery makes it again, and tells what it missed", async () => {
  const server = await startServer();
  const [user, port, { rooms }] = [userOf(server), await freePort(), clientOf(server)];
  const start = () => bridgeProcess(user, `websub --port ${port} --allow-private-targets`);
  const first = await start();
  const one = await (await subscriberOf(server, `http://127.0.0.1:${port}`)).subscribe();
  one.onNotify = never;
  await rooms.post("lobby", "one");
  await one.hears(1);
  await first.kill();
  one.onNotify = () => [200];
  const second = await start();
  await until(() => one.seqs().length >= 2);
  expect(await second.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });
  await rooms.post("lobby", "two");
  await start();
  await one.hears(2);
  expect(one.seqs().slice(0, 2)).toEqual([1, 1]);
});

test("one host cannot hold every verification by using many ports", async () => {
  const { subscriber } = await setUp();
  const statuses = [];
  for (let count = 0; count < 17; count++)
    statuses.push((await Object.assign(await subscriber(), { onVerify: never }).ask()).status);
  expect(statuses).toEqual([...Array(16).fill(202), 503]);
});
