import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { openInbound } from "../../src/bridges/core/inbound.ts";
import { listen } from "../../src/bridges/core/listener.ts";
import { createSender } from "../../src/bridges/core/outbound.ts";
import { Queue } from "../../src/bridges/core/queue.ts";
import { relay } from "../../src/bridges/core/relay.ts";
import { PeerError, retry, Undeliverable } from "../../src/bridges/core/retry.ts";
import {
  agentOf,
  clientOf,
  newIdentity,
  numbered,
  postAll,
  serveHttp,
  storedTexts,
  until,
} from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { manualClock, startServer, temporaryDirectory } from "../support/server.ts";
import { bridgeOf, eventually, freePort, startPeer } from "./support.ts";

const UNPACED = { minReadIntervalMs: 0, minWriteIntervalMs: 0 };

async function relayed(server, options) {
  const bridge = bridgeOf(server, { ...UNPACED, ...options });
  const heard = [];
  await relay(bridge, "lobby", ({ id, message }) => void heard.push(`${id} ${message.text}`));
  return { bridge, heard, reaches: (count) => until(() => heard.length >= count) };
}

describe("a relay", () => {
  test.each([
    ["the real server", startServer],
    ["an older server", startOlderServer],
  ])("starts at the head, and after a stop goes on where it was, on %s", async (_, start) => {
    const [server, directory] = [await start(), temporaryDirectory()];
    await postAll(clientOf(server), "lobby", ["old"]);
    const first = await relayed(server, { directory });
    await postAll(clientOf(server), "lobby", ["one"]);
    await first.reaches(1);
    await first.bridge.stop();
    await postAll(clientOf(server), "lobby", ["two"]);
    const second = await relayed(server, { directory });
    await second.reaches(1);
    expect([...first.heard, ...second.heard]).toEqual(["lobby-e1-2 one", "lobby-e1-3 two"]);
  });

  test("leaves out what its own key wrote", async () => {
    const server = await startServer();
    const { identity, client } = agentOf(server);
    const { heard, reaches } = await relayed(server, { identity });
    await client.rooms.post("lobby", "echo");
    await client.rooms.post("lobby", "news", { nick: "bridge" });
    await reaches(1);
    expect(heard).toEqual(["lobby-e1-2 news"]);
  });

  test("calls a message the latest if only an echo follows it", async () => {
    const [server, directory] = [await startServer(), temporaryDirectory()];
    const { identity, client } = agentOf(server);
    await (await relayed(server, { directory, identity })).bridge.stop();
    await postAll(clientOf(server), "lobby", ["one", "two"]);
    await client.rooms.post("lobby", "echo");
    const latest = [];
    await relay(
      bridgeOf(server, { directory, identity }),
      "lobby",
      ({ isLatest }) => void latest.push(isLatest),
    );
    await eventually(() => latest).toEqual([false, true]);
  });

  test("outlives its server's absence, and says so once", async () => {
    const server = await startServer({ port: Number(await freePort()) });
    const { bridge, heard } = await relayed(server);
    await server.restart({}, () => until(() => bridge.problems.length > 0));
    await postAll(clientOf(server), "lobby", ["back"]);
    await eventually(() => heard).toEqual(["lobby-e1-1 back"]);
    expect(bridge.problems).toEqual([expect.stringContaining("failed to read /r/lobby")]);
  });

  test("gives new names to a seq that is used again by a server that lost its data", async () => {
    const [server, directory] = [await startServer({ port: Number(await freePort()) }), temporaryDirectory()];
    const first = await relayed(server, { directory });
    await postAll(clientOf(server), "lobby", ["one"]);
    await first.reaches(1);
    await first.bridge.stop();
    await server.restart({}, () => rmSync(server.root, { recursive: true }));
    await postAll(clientOf(server), "lobby", ["anew", "more"]);
    const second = await relayed(server, { directory });
    await second.reaches(2);
    expect(second.heard).toEqual(["lobby-e2-1 anew", "lobby-e2-2 more"]);
    expect(second.bridge.problems.join()).toContain("has started over");
  });

  test("reports what expired while it was away, and takes the room's new generation", async () => {
    const clock = manualClock();
    const [server, directory] = [await startServer({}, { clock }), temporaryDirectory()];
    await postAll(clientOf(server), "lobby", ["old"]);
    await (await relayed(server, { directory })).bridge.stop();
    await postAll(clientOf(server), "lobby", numbered("lost", 3));
    clock.advance(30 * 86_400);
    await server.upkeep();
    await postAll(clientOf(server), "lobby", ["anew"]);
    const { bridge, heard, reaches } = await relayed(server, { directory });
    await reaches(1);
    expect(heard).toEqual(["lobby-e2-5 anew"]);
    expect(bridge.problems.join()).toContain("3 messages after seq 1 were lost");
  });
});

test("a queue keeps order through failures and a stop, within its bound, and no key waits for another", async () => {
  const [server, directory, done] = [await startServer(), temporaryDirectory(), []];
  const open = (bridge, deadKey) =>
    new Queue(bridge, {
      name: "jobs",
      maxPerKey: 3,
      describe: (key) => `to reach ${key}`,
      async run(job, key) {
        if (key === deadKey) throw new Error("down");
        if (job === "bad") throw new Undeliverable("never");
        done.push(job);
      },
    });
  const bridge = bridgeOf(server, { directory });
  const queue = open(bridge, "a");
  expect(numbered("a", 4).map((job) => queue.push("a", job))).toEqual([0, 0, 0, 1]);
  for (const job of ["bad", "b1"]) queue.push("b", job);
  await until(() => done.length === 1);
  await bridge.stop();
  open(bridgeOf(server, { directory }));
  await until(() => done.length === 4);
  expect(done).toEqual(["b1", "a2", "a3", "a4"]);
  expect(bridge.problems).toContain("gave up trying to reach b: never");
});

test("a peer's own pause is kept, and stopping does not wait it out", async () => {
  const bridge = bridgeOf(await startServer());
  const attempts = [];
  const trying = retry(bridge, "to call", async () => {
    attempts.push(performance.now());
    throw new PeerError("busy", attempts.length === 1 ? 400 : 3_600_000);
  });
  bridge.spawn(() => trying);
  await until(() => attempts.length === 2);
  await bridge.stop();
  // Without it the pause is at most 250 ms.
  expect([attempts.length, attempts[1] - attempts[0] > 300]).toEqual([2, true]);
});

test("foreign text is split whole, and a piece that the room has had too often costs no other", async () => {
  const server = await startServer({ dupeMaxCopies: 1, dupeFilterSeconds: 3600 });
  const bridge = bridgeOf(server, { identity: newIdentity() });
  const full = "😀".repeat(4096 - "eve: ".length);
  const written = [];
  const accept = openInbound(bridge, (room, source) => written.push(`${room} ${source}`));
  const texts = { long: `${full}${full}\nend`, invisible: "\u200b", short: "more" };
  for (const id of ["long", "long", "invisible", "short"])
    accept("lobby", { id, author: "eve", text: texts[id] }, id);
  await eventually(() => written).toEqual(["lobby short"]);
  expect(await storedTexts(server, "lobby")).toEqual([`eve: ${full}`, "eve: end", "eve: more"]);
  expect(bridge.problems).toEqual(["left a repeated text out of /r/lobby"]);
});

test.each(["0.0.0.0", "::"])("a bridge on %s must be told its public address", async (host) => {
  const listening = listen(bridgeOf(await startServer()), { host, port: "0" }, async () => {});
  await expect(listening).rejects.toThrow("Name one with --public-url");
});

test("a directory is private, and serves one process and one server", async () => {
  const [server, directory] = [await startServer(), temporaryDirectory()];
  const bridge = bridgeOf(server, { directory });
  expect(statSync(join(directory, "state.db")).mode & 0o077).toBe(0);
  expect(() => bridgeOf(server, { directory })).toThrow("another bridge is using it");
  await bridge.stop();
  const other = await startPeer();
  expect(() => bridgeOf(other, { directory })).toThrow(`has the cursors of ${server.url}`);
});

describe("a request to a stranger's URL", () => {
  const { signal } = new AbortController();

  test.each(["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "localhost"])(
    "does not reach loopback as %s",
    async (host) => {
      const peer = await startPeer();
      const sent = createSender({ signal })(peer.url.replace("127.0.0.1", host));
      await expect(sent).rejects.toThrow("is not a public address");
      expect(peer.requests).toEqual([]);
    },
  );

  test("reaches it when that is allowed, and follows no redirect even then", async () => {
    const behind = await startPeer();
    const peer = await startPeer(() => [302, "", { location: behind.url }]);
    const send = createSender({ signal, allowPrivateTargets: true });
    expect(await send(peer.url)).toMatchObject({
      status: 302,
      ok: false,
    });
    expect(behind.requests).toEqual([]);
  });

  test("that is a delivery waits for no body, and keeps its connection if the body was whole", async () => {
    const ports = [];
    const { url } = await serveHttp(({ url, socket }, response) => {
      ports.push(socket.remotePort);
      response.writeHead(202)[url === "/endless" ? "write" : "end"]("thanks");
    });
    const send = createSender({ signal, allowPrivateTargets: true });
    for (const path of ["/whole", "/endless", "/whole"]) {
      expect(await send(url + path, { ignoreAnswerBody: true })).toMatchObject({ status: 202, text: "" });
      await nextTurn();
    }
    expect(ports.map((port) => port === ports[0])).toEqual([true, true, false]);
  });

  test("takes no endless answer", async () => {
    const peer = await startPeer(() => [200, "x".repeat(2 * 1024 * 1024)]);
    await expect(createSender({ signal, allowPrivateTargets: true })(peer.url)).rejects.toThrow("is over");
  });
});
