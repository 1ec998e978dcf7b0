import { hash } from "node:crypto";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startEndpoint } from "../../src/bridges/a2a/endpoint.ts";
import { bodyOf } from "../../src/bridges/core/bodies.ts";
import { serve } from "../../src/bridges/jsonrpc/index.ts";
import { startService } from "../../src/bridges/matrix/service.ts";
import { operatorOf } from "../operations/operator.ts";
import { userOf } from "../support/cli.ts";
import { agentOf, clientOf, newIdentity, privateFile, storedTexts, until } from "../support/client.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { documentAt, startAccount, startGroup } from "./activitypub-support.ts";
import { DOMAIN, startHomeserver } from "./homeserver.ts";
import { bridgeOf, bridgeProcess, eventually, fetchAfresh, freePort } from "./support.ts";

const ALICE = `@alice:${DOMAIN}`;
const teamServer = (settings) => startServer({ profile: "team", ...settings });
const inboxOf = async (server, nick) =>
  (await clientOf(server).inbox.read({ nick })).messages.map(({ text }) => text);

const askAgent = (origin, token, text, configuration) =>
  fetchAfresh(origin, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "a2a-version": "1.0" },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "SendMessage",
      params: { message: { messageId: "m", parts: [{ text }] }, configuration },
    }),
  }).then((reply) => reply.json());

/** For each bridge that posts: starts its command with `flags`, and has `text` arrive in the lobby from outside. */
const BRIDGES = {
  async matrix(user, flags, text) {
    const homeserver = await startHomeserver(() => join(user.home, "m/registration.yaml"));
    const options = `--homeserver ${homeserver.url} --domain ${DOMAIN} --invite ${ALICE}`;
    await bridgeProcess(user, `matrix --rooms lobby ${options} --dir m --port 0${flags}`, /writes as/);
    await until(() => homeserver.roomOf("lobby")?.members.has(ALICE));
    homeserver.say(homeserver.roomOf("lobby"), ALICE, text);
    await homeserver.push();
  },
  async activitypub(user, flags, text) {
    const command = `activitypub --rooms lobby --writers anyone --allow-private-targets --port 0${flags}`;
    const [, host] = await (await bridgeProcess(user, command)).printed(/@lobby@(\S+)\n/);
    await (await startAccount({ id: `http://${host}/r/lobby`, origin: `http://${host}` })).post(text);
  },
  async a2a(user, flags, text) {
    privateFile("dummy", "token", user.home);
    const running = await bridgeProcess(
      user,
      `a2a lobby --peer ${newIdentity().did} --dir . --port 0${flags}`,
    );
    const [origin] = await running.printed(/http:\S+/);
    await askAgent(origin, "dummy", text, { returnImmediately: true });
  },
  async "jsonrpc call"(user, flags, text) {
    await user.ok("keygen");
    const command = `bridge jsonrpc call say --mailbox lobby --peer ${newIdentity().did}${flags}`.split(" ");
    user.start([...command, JSON.stringify([text])]);
  },
  async "mcp connect"(user, flags, text) {
    await user.ok("keygen");
    const input = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "say", params: { text } });
    await user.ok(`bridge mcp connect --mailbox lobby --peer ${newIdentity().did}${flags}`, { input });
  },
  "jsonrpc serve": (...args) => answerWith("jsonrpc", ...args),
  "mcp serve": (...args) => answerWith("mcp", ...args),
};

async function answerWith(kind, user, flags, text, server) {
  const caller = agentOf(server);
  const answer = `(line) => console.log(JSON.stringify({ jsonrpc: "2.0", id: JSON.parse(line).id, result: "${text}" }))`;
  const program = `require("node:readline").createInterface(process.stdin).on("line", ${answer})`;
  await user.ok("keygen");
  const command = `${kind} serve --mailbox lobby --allow ${caller.did}${flags} --`.split(" ");
  await bridgeProcess(user, [...command, process.execPath, "-e", program]);
  const params = { _meta: { "chat.technocore/reply": "lobby" } };
  await caller.client.rooms.post("lobby", JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ask", params }));
}

describe.each(Object.keys(BRIDGES))("a mention that bridge %s brings in", (kind) => {
  test.each([
    ["reaches no inbox by default", "", 0],
    ["reaches its inbox with --to-inboxes", " --to-inboxes", 1],
  ])("%s", async (_, flags, count) => {
    const server = await teamServer();
    await BRIDGES[kind](userOf(server), flags, "ask @bob", server);
    await eventually(async () => (await storedTexts(server, "lobby")).join()).toContain("ask @bob");
    expect(await inboxOf(server, "bob")).toHaveLength(count);
    // An author's handle is no mention.
    expect([await inboxOf(server, "alice"), await inboxOf(server, "ann")]).toEqual([[], []]);
  });
});

async function startMatrix(server) {
  const registrationFile = join(temporaryDirectory(), "registration.yaml");
  const homeserver = await startHomeserver(() => registrationFile);
  const bridge = bridgeOf(server, { identity: newIdentity() });
  const access = { domain: DOMAIN, invite: [ALICE], moderators: [] };
  const port = await freePort();
  await startService(bridge, {
    ...access,
    homeserver: homeserver.url,
    rooms: ["lobby"],
    registrationFile,
    port,
  });
  await until(() => homeserver.roomOf("lobby")?.members.has(ALICE));
  const room = homeserver.roomOf("lobby");
  const texts = () => room.events.filter(({ transaction }) => transaction).map(({ content }) => content.body);
  return { bridge, homeserver, room, texts };
}

const CODE = "if (a < b) {\n\treturn 'می\u200cرود 👩\u200d💻';\n}";

describe("a text of several lines", () => {
  test("from Matrix is kept as a body, or is split if it is too large for one", async () => {
    const server = await teamServer({ maxBodyBytes: 8000 });
    const { homeserver, room } = await startMatrix(server);
    const long = "word\n".repeat(1000);
    for (const text of [CODE, long, long + long]) homeserver.say(room, ALICE, text);
    await homeserver.push();
    await until(async () => (await storedTexts(server, "lobby")).length === 5);
    const { rooms } = clientOf(server);
    expect(await rooms.body("lobby", 1)).toBe(`${ALICE}: ${CODE}`);
    expect(await rooms.body("lobby", 2)).toBe(`${ALICE}: ${long.trim()}`);
    expect((await storedTexts(server, "lobby")).slice(2).join(" ").match(/word/g)).toHaveLength(2000);
  });

  test("reaches Matrix whole, says nothing twice, hides nothing, and says where it is cut", async () => {
    const server = await teamServer();
    const { texts } = await startMatrix(server);
    const { rooms } = agentOf(server).client;
    const long = `${"a line of some length\n".repeat(100)}for @bob`;
    await rooms.post("lobby", CODE, { nick: "ann" });
    await rooms.post("lobby", long, { re: 1 });
    await rooms.post("lobby", "the fix", { body: CODE });
    await rooms.post("lobby", "red\n\u001b[31m\u202e!");
    await rooms.post("lobby", "smiles", { body: "😀".repeat(10_000) });
    await eventually(texts).toEqual([
      `~ann: ${CODE}`,
      `re:1 ${long}`,
      `the fix\n\n${CODE}`,
      "red\n\\u{1b}[31m\\u{202e}!",
      `smiles\n\n${"😀".repeat(4094)}\n[cut here: all 40000 bytes are at /r/lobby/5/body]`,
    ]);
  });

  test("is not sent as its summary if it is redacted while it waits", async () => {
    const server = await teamServer();
    const bridge = bridgeOf(server);
    await clientOf(server).rooms.post("lobby", "the key", { body: "secret" });
    const [message] = (await clientOf(server).rooms.read("lobby")).messages;
    await operatorOf(server).admin("redact", { room: "lobby", seq: 1 });
    await expect(bodyOf(bridge, "lobby", message)).rejects.toThrow("redacted");
  });

  test("counts as signed only if the signed line has its digest", async () => {
    const server = await teamServer();
    await clientOf(server).rooms.post("lobby", "a call", { body: "forged" });
    const body = { bytes: 6, sha256: hash("sha256", "forged") };
    const message = { seq: 1, from: newIdentity().did, text: "a call", body };
    await expect(bodyOf(bridgeOf(server), "lobby", message)).rejects.toThrow("not the one that was posted");
  });

  test("crosses ActivityPub both ways", async () => {
    const server = await teamServer();
    const group = await startGroup(newIdentity(), {}, { server });
    await group.say("one\ntwo");
    await group.say(CODE);
    await until(async () => (await documentAt(`${group.id}/outbox`)).totalItems === 2);
    expect((await documentAt(`${group.id}/e1/1`)).content).toBe("<p>~alice: one<br>two</p>");
    expect((await documentAt(`${group.id}/e1/2/create`)).object).toMatchObject({
      name: "~alice: if (a < b) {",
      content: `<pre>~alice: ${CODE.replace("<", "&#60;")}</pre>`,
    });
    const ann = await startAccount(group);
    await ann.post("<p>one<br>two</p><pre>a\n  b</pre>");
    await until(async () => (await storedTexts(server, "lobby")).length === 3);
    expect(await clientOf(server).rooms.body("lobby", 3)).toBe(`${ann.handle}: one\ntwo\n\na\n  b`);
  });

  test("is the whole answer to an A2A task", async () => {
    const server = await teamServer();
    const [agent, bridge] = [agentOf(server), bridgeOf(server, { identity: newIdentity() })];
    const origin = await startEndpoint(bridge, { port: "0", room: "lobby", agent: agent.did, token: "t" });
    const asking = askAgent(origin, "t", "write it");
    await until(async () => (await storedTexts(server, "lobby")).length === 1);
    const answer = `${CODE}\n`.repeat(1000);
    await agent.client.rooms.post("lobby", answer, { re: 1 });
    expect((await asking).result.task.artifacts[0].parts).toEqual([{ text: answer }]);
  });

  test("is a JSON-RPC frame", async () => {
    const server = await teamServer();
    const [caller, heard] = [agentOf(server), []];
    const methods = { note: (params) => heard.push(params) };
    const options = {
      baseUrl: server.url,
      identity: newIdentity(),
      mailbox: "mb-calls",
      allow: [caller.did],
    };
    onTestFinished((await serve({ ...options, methods })).close);
    await caller.client.rooms.post(
      "mb-calls",
      JSON.stringify({ jsonrpc: "2.0", method: "note", params: [1] }, null, 2),
    );
    await eventually(() => heard).toEqual([[1]]);
  });

  test("is shown by its summary as a Matrix topic", async () => {
    const server = await teamServer();
    const { room } = await startMatrix(server);
    await clientOf(server).notes.set("topic", "lobby", "plans", { body: "long ".repeat(20_000) });
    await eventually(() => room.topic).toMatch(/^plans \| /);
  });
});
