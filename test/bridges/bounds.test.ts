import { Task } from "@a2a-js/sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { Tasks } from "../../src/bridges/a2a/tasks.ts";
import { serveMailbox } from "../../src/bridges/jsonrpc/callee.ts";
import { REPLY_KEY, replyMailbox } from "../../src/bridges/jsonrpc/frames.ts";
import { connect } from "../../src/bridges/jsonrpc/index.ts";
import { serveProgram } from "../../src/bridges/jsonrpc/program.ts";
import { TOPIC_NOTICE } from "../../src/bridges/matrix/matrix-room.ts";
import { syncTopics } from "../../src/bridges/matrix/topics.ts";
import { pause } from "../../src/client/core/timers.ts";
import { agentOf, clientOf, newIdentity, numbered, until } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { startServer } from "../support/server.ts";
import { bridgeOf, eventually, gate } from "./support.ts";

vi.mock("../../src/client/core/timers.ts", { spy: true });

const mailbox = "mb-p-callee";
const HOUR_MS = 3_600_000;

test("a call that a program leaves unanswered fails after an hour", async () => {
  const server = await startServer();
  const [bridge, identity] = [bridgeOf(server, { identity: newIdentity() }), newIdentity()];
  const command = [process.execPath, "-e", "process.stdin.resume()"];
  await serveProgram(bridge, { mailbox, allow: [identity.did], command });
  const peer = await connect({ baseUrl: server.url, identity, mailbox, did: bridge.did });
  onTestFinished(peer.close);
  // Fake timers would stop the server too, so this one timer is run by hand.
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());
  const calling = peer.call("ignored");
  const [passAnHour] = await until(() => timers.mock.calls.find(([, ms]) => ms === HOUR_MS));
  passAnHour();
  await expect(calling).rejects.toThrow("the program gave no answer in an hour");
});

test("while 256 mailboxes have frames waiting, a caller that names another is answered in its own", async () => {
  const server = await startServer();
  const caller = agentOf(server);
  const written = gate();
  const bridge = bridgeOf(server, { identity: newIdentity() });
  vi.spyOn(bridge.client.rooms, "post").mockReturnValue(written);
  onTestFinished(written.open);
  const replies = [];
  await serveMailbox(bridge, {
    mailbox,
    allow: [caller.did],
    async onCall(_, { reply, send }) {
      replies.push(reply);
      send({ jsonrpc: "2.0", method: "hello" });
    },
  });
  const names = numbered("mb-reply", 257);
  for (const [index, name] of [...names, names[0]].entries()) {
    const params = { index, _meta: { [REPLY_KEY]: name } };
    await caller.client.rooms.post(mailbox, JSON.stringify({ jsonrpc: "2.0", method: "greet", params }));
  }
  await eventually(() => replies).toEqual([
    ...names.slice(0, 256),
    replyMailbox(mailbox, caller.did),
    names[0],
  ]);
});

test("an A2A stream that is 512 events behind is cut off, and one that is read is not", async () => {
  const bridge = bridgeOf(await startServer());
  const tasks = new Tasks(bridge);
  const task = Task.fromJSON({ id: "task", contextId: "room" });
  const follow = () => tasks.events(task.id, bridge.signal)[Symbol.asyncIterator]();
  const [keen, slow, stalled] = [follow(), follow(), follow()];
  async function publish(ids) {
    for (const artifactId of ids) {
      tasks.change(task, { artifacts: [{ artifactId, parts: [] }] });
      expect((await keen.next()).value.value.artifact.artifactId).toBe(artifactId);
    }
  }
  const ids = numbered("part", 513);
  await publish(ids.slice(0, 500));
  expect((await slow.next()).value.value.artifact.artifactId).toBe("part1");
  await publish(ids.slice(500));
  await expect(stalled.next()).rejects.toThrow("Premature close");
});

test("on a server without /watch, one room's topic is read every 30 seconds", async () => {
  const [server, polls, shown] = [await startOlderServer(), [], []];
  const real = await vi.importActual("../../src/client/core/timers.ts");
  pause.mockImplementation((ms, signal) => {
    if (ms !== 30_000) return real.pause(ms, signal);
    const poll = gate();
    polls.push(poll);
    return poll;
  });
  onTestFinished(() => pause.mockReset());
  const bridge = bridgeOf(server);
  onTestFinished(() => polls.at(-1).open());
  const rooms = ["one", "two"];
  const portalOf = (room) => ({
    room,
    matrixRoom: { opened: `!${room}` },
    setTopic: (_, topic) => shown.push(topic),
  });
  syncTopics(bridge, rooms.map(portalOf));
  await until(() => polls.length === 1);
  for (const room of rooms) await clientOf(server).notes.set("topic", room, `about ${room}`);
  for (const turn of [1, 2]) {
    polls.at(-1).open();
    await until(() => polls.length > turn);
    await eventually(() => shown).toEqual(
      rooms.slice(0, turn).map((room) => `about ${room} | ${TOPIC_NOTICE}`),
    );
  }
});
