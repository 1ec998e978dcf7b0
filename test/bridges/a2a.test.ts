import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import {
  ListTasksRequest,
  SendMessageRequest,
  StreamResponse,
  Task,
  TaskState,
  taskStateToJSON,
} from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { expect, onTestFinished, test } from "vitest";
import { startEndpoint } from "../../src/bridges/a2a/endpoint.ts";
import { asEvents } from "../../src/bridges/a2a/event-stream.ts";
import { withLibraries } from "../../src/bridges/core/libraries.ts";
import { JsonRpcError, serve } from "../../src/bridges/jsonrpc/index.ts";
import { userOf } from "../support/cli.ts";
import { agentOf, all, clientOf, newIdentity, privateFile, storedTexts, until } from "../support/client.ts";
import { startServer } from "../support/server.ts";
import { bridgeOf, bridgeProcess, eventually, fetchAfresh, freePort, readerOf } from "./support.ts";

const room = "mb-p-helper";
const saying = (text, more = {}, configuration = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: text, role: "ROLE_USER", parts: [{ text }], ...more },
    configuration,
  });
const AT_ONCE = { returnImmediately: true };
const hasFrames = (server, count) => until(async () => (await storedTexts(server, room)).length >= count);

const fetchWith = (token) => (url, init) =>
  fetchAfresh(url, { ...init, headers: { ...init.headers, authorization: `Bearer ${token}` } });
const noteOf = ({ id }) => [`a2a-task-${id.slice(0, 2)}`, id.slice(2)];
const statesOf = (events) => events.map(({ payload: { value } }) => taskStateToJSON(value.status.state));

function sdkClient(origin, token) {
  const fetchImpl = fetchWith(token);
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(
    origin,
  );
}

async function setUp(methods, { bridge: bridgeOptions, ...options } = {}) {
  const server = await startServer();
  const [agent, bridge] = [agentOf(server), bridgeOf(server, { identity: newIdentity(), ...bridgeOptions })];
  const origin = await startEndpoint(bridge, {
    port: "0",
    room,
    agent: agent.did,
    token: "t",
    card: { name: "Helper", capabilities: { pushNotifications: true } },
    ...options,
  });
  if (methods) {
    const { close } = await serve({
      baseUrl: server.url,
      identity: agent.identity,
      mailbox: room,
      allow: [bridge.did],
      methods,
    });
    onTestFinished(close);
  }
  /** Has the agent set a task's state. */
  const move = ({ id: taskId }, state) => {
    const params = { taskId, status: { state } };
    return agent.client.rooms.post(
      room,
      JSON.stringify({ jsonrpc: "2.0", method: "TaskStatusUpdate", params }),
    );
  };
  return { server, agent, move, origin, client: await sdkClient(origin, "t") };
}

test("the guide runs", async () => {
  const server = await startServer();
  const reader = await readerOf("a2a.md", server);
  await reader.sh(0).printed(/writes as/);
  const client = reader.js(0);
  await hasFrames(server, 1);
  expect((await reader.sh(1).finished).stdout).toContain("What is 2 + 3?");
  expect((await client.finished).stdout).toBe(reader.blocks("text")[0]);
});

test("a stream has the task, its progress and its chunks, and the state is copied to a note", async () => {
  const { server, client } = await setUp({
    SendMessage({ message: { taskId } }, { notify }) {
      notify("TaskStatusUpdate", { taskId, status: { state: "TASK_STATE_WORKING" } });
      for (const text of ["one", "two"])
        notify("TaskArtifactUpdate", {
          taskId,
          append: true,
          artifact: { artifactId: "a", parts: [{ text }] },
        });
      return { task: { status: { state: "TASK_STATE_COMPLETED" } } };
    },
  });
  const events = (await all(client.sendMessageStream(saying("count")))).map(StreamResponse.toJSON);
  expect(events).toMatchObject([
    { task: { contextId: room, status: { state: "TASK_STATE_SUBMITTED" } } },
    { statusUpdate: { status: { state: "TASK_STATE_WORKING" } } },
    { artifactUpdate: { artifact: { parts: [{ text: "one" }] } } },
    { artifactUpdate: { artifact: { parts: [{ text: "two" }] } } },
    { statusUpdate: { status: { state: "TASK_STATE_COMPLETED" } } },
  ]);
  const { id } = events[0].task;
  expect(Task.toJSON(await client.getTask({ id })).artifacts[0].parts).toEqual([
    { text: "one" },
    { text: "two" },
  ]);
  await eventually(() => clientOf(server).notes.get(...noteOf({ id }))).toMatchObject({
    value: "TASK_STATE_COMPLETED",
  });
});

test("the note is advanced conditionally, and whoever else writes it moves no task", async () => {
  const writes = [];
  const fetchImpl = (url, init) => {
    const { pathname, searchParams } = new URL(url);
    if (pathname.startsWith("/kv/a2a-task-"))
      writes.push(
        `${searchParams.get("if_absent") ? "absent" : searchParams.get("if")} > ${pathname.split("/").at(-1)}`,
      );
    return fetch(url, init);
  };
  const { server, client, move } = await setUp(undefined, { bridge: { fetchImpl } });
  const { notes } = clientOf(server);
  const task = await client.sendMessage(saying("work", {}, AT_ONCE));
  const noteHas = (value) => eventually(() => notes.get(...noteOf(task))).toMatchObject({ value });
  await noteHas("TASK_STATE_SUBMITTED");
  await notes.set(...noteOf(task), "TASK_STATE_FAILED");
  await move(task, "TASK_STATE_WORKING");
  await noteHas("TASK_STATE_WORKING");
  expect((await client.getTask(task)).status.state).toBe(TaskState.TASK_STATE_WORKING);
  expect(writes).toEqual([
    "absent > TASK_STATE_SUBMITTED",
    "TASK_STATE_SUBMITTED > TASK_STATE_WORKING",
    "TASK_STATE_FAILED > TASK_STATE_WORKING",
  ]);
});

test("each subscriber gets the task and then its changes, also if it waits for input, until it is cancelled", async () => {
  const { client, move } = await setUp();
  const task = await client.sendMessage(saying("work", {}, AT_ONCE));
  const subscribe = async () => {
    const stream = client.resubscribeTask({ id: task.id });
    const first = (await stream.next()).value;
    return async () => statesOf([first, ...(await all(stream))]);
  };
  const readers = [await subscribe(), await subscribe()];
  await move(task, "TASK_STATE_INPUT_REQUIRED");
  for (const read of readers)
    expect(await read()).toEqual(["TASK_STATE_SUBMITTED", "TASK_STATE_INPUT_REQUIRED"]);
  const read = await subscribe();
  await client.cancelTask({ id: task.id });
  expect(await read()).toEqual(["TASK_STATE_INPUT_REQUIRED", "TASK_STATE_CANCELED"]);
  await expect(subscribe()).rejects.toThrow("has ended");
});

test("a client's own context and metadata reach the agent, and a messageId names one message", async () => {
  const { client } = await setUp({
    SendMessage: ({ message: { contextId }, metadata }) => ({
      message: { parts: [{ data: { contextId, metadata } }] },
    }),
  });
  const task = await client.sendMessage({ ...saying("hello", { contextId: "mine" }), metadata: { a: 1 } });
  expect(Task.toJSON(task)).toMatchObject({
    contextId: "mine",
    artifacts: [{ parts: [{ data: { contextId: "mine", metadata: { a: 1 } } }] }],
  });
  await client.sendMessage(saying("elsewhere"));
  expect((await client.listTasks(ListTasksRequest.fromJSON({ contextId: "mine" }))).tasks).toMatchObject([
    { id: task.id },
  ]);
  await expect(client.sendMessage(saying("more", { taskId: task.id, contextId: room }))).rejects.toThrow(
    "another context",
  );
  await expect(client.sendMessage(saying("other", { messageId: "hello" }))).rejects.toThrow(
    "has had this messageId",
  );
});

test("a task fails, and leaves nobody waiting, if its answer is not A2A", async () => {
  const results = ["text", {}, { message: {} }, { task: { status: { state: "done" } } }];
  const { client } = await setUp({ SendMessage: ({ message }) => results[message.parts[0].text] });
  for (const index of results.keys())
    expect(Task.toJSON(await client.sendMessage(saying(String(index)))).status).toMatchObject({
      state: "TASK_STATE_FAILED",
      message: { parts: [{ text: expect.stringContaining("not valid A2A") }] },
    });
});

test("a task fails if its room does not allow the bridge", async () => {
  const { agent, client } = await setUp(undefined, { room: "d-owned" });
  await agent.client.rooms.claim("d-owned");
  expect(JSON.stringify(Task.toJSON(await client.sendMessage(saying("hello"))).status)).toMatch(
    /FAILED.*room refused/,
  );
});

test("the card promises no push, and each request that is wrong gets its code", async () => {
  const { origin, client } = await setUp();
  expect((await client.getAgentCard()).capabilities).toMatchObject({
    streaming: true,
    pushNotifications: false,
  });
  const ask = async (method, params, version = "1.0") => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const reply = await fetchWith("t")(origin, { method: "POST", body, headers: { "a2a-version": version } });
    const { id, error, result } = await reply.json();
    return [id, error?.code ?? result];
  };
  const message = { messageId: "m", parts: [{ text: "hello" }] };
  const push = { url: `${origin}/unused` };
  for (const [code, ...request] of [
    [-32003, "CreateTaskPushNotificationConfig", { taskId: "t", ...push }],
    [-32003, "SendMessage", { message, configuration: { taskPushNotificationConfig: push } }],
    [-32602, "SendStreamingMessage", { message: { ...message, parts: [{}] } }],
    [-32001, "SubscribeToTask", { id: "absent" }],
    [-32602, "ListTasks", { pageToken: "invented" }],
    [-32602, "ListTasks", { status: "busy" }],
    [-32004, "GetExtendedAgentCard"],
    [-32601, "Absent", {}],
    [-32600, 5],
    [-32009, "SendMessage", { message }, ""],
    [-32009, "SendMessage", { message }, "9.9"],
  ])
    expect(await ask(...request), JSON.stringify(request)).toEqual([1, code]);
  expect((await ask("ListTasks", undefined, "1.0.0"))[1]).toMatchObject({ totalSize: 0, nextPageToken: "" });
});

test("a client of 0.3 finds the endpoint in the card, and streams", async () => {
  const { origin } = await setUp({ SendMessage: () => ({ message: { parts: [{ text: "hi" }] } }) });
  const legacyCompat = { enabled: true };
  // Such a client names no version, and knows no supportedInterfaces.
  const { supportedInterfaces: _, ...card } = await (
    await fetchAfresh(`${origin}/.well-known/agent-card.json`)
  ).json();
  const client = await new ClientFactory({
    cardResolver: new DefaultAgentCardResolver({ legacyCompat, fetchImpl: async () => Response.json(card) }),
    transports: [new JsonRpcTransportFactory({ legacyCompat, fetchImpl: fetchWith("t") })],
  }).createFromUrl(origin);
  expect(client.protocolVersion).toBe("0.3");
  expect((await all(client.sendMessageStream(saying("hello")))).map(StreamResponse.toJSON)).toMatchObject([
    { task: { status: { state: "TASK_STATE_SUBMITTED" } } },
    { artifactUpdate: { artifact: { parts: [{ text: "hi" }] } } },
    { statusUpdate: { status: { state: "TASK_STATE_COMPLETED" } } },
  ]);
});

test("a card and a token may be saved with a byte-order mark and CRLF", async () => {
  const user = userOf(await startServer());
  privateFile('\ufeff{\r\n"name": "Edited"\r\n}\r\n', "card.json", user.home);
  privateFile("\ufeffchosen\r\n", "token", user.home);
  const command = `a2a ${room} --peer ${newIdentity().did} --dir . --card card.json --port 0`;
  const [origin] = await (await bridgeProcess(user, command)).printed(/http:\S+/);
  const client = await sdkClient(origin, "chosen");
  expect((await client.getAgentCard()).name).toBe("Edited");
  expect((await client.listTasks(ListTasksRequest.fromJSON({}))).totalSize).toBe(0);
});

test("a task can ask for input, complete or fail, and tasks are listed in pages", async () => {
  const { client } = await setUp({
    SendMessage({ message: { parts } }) {
      if (parts[0].text === "fail") throw new JsonRpcError(1, "no can do");
      return parts[0].text === "ask"
        ? { task: { status: { state: "TASK_STATE_INPUT_REQUIRED" } } }
        : { message: { parts } };
    },
  });
  const { id, status } = await client.sendMessage(saying("ask"));
  expect(status.state).toBe(TaskState.TASK_STATE_INPUT_REQUIRED);
  const long = "line\n".repeat(5000);
  const done = Task.toJSON(await client.sendMessage(saying(long, { taskId: id })));
  expect(done).toMatchObject({
    id,
    status: { state: "TASK_STATE_COMPLETED" },
    artifacts: [{ parts: [{ text: long }] }],
  });
  await expect(client.sendMessage(saying("more", { taskId: id }))).rejects.toThrow("has ended");
  const failed = Task.toJSON(await client.sendMessage(saying("fail")));
  expect(failed.status).toMatchObject({
    state: "TASK_STATE_FAILED",
    message: { parts: [{ text: "no can do" }] },
  });

  const list = (request) => client.listTasks(ListTasksRequest.fromJSON(request));
  const first = await list({ pageSize: 1 });
  expect(first).toMatchObject({ totalSize: 2, tasks: [{ id: failed.id }] });
  expect(await list({ pageToken: first.nextPageToken })).toMatchObject({
    tasks: [{ id }],
    nextPageToken: "",
  });
  expect((await list({ status: "TASK_STATE_COMPLETED" })).totalSize).toBe(1);
});

test("only the agent moves a task, and not after it was cancelled", async () => {
  const { server, agent, client } = await setUp();
  const [one, two] = [
    await client.sendMessage(saying("one", {}, AT_ONCE)),
    await client.sendMessage(saying("two", {}, AT_ONCE)),
  ];
  expect((await client.cancelTask({ id: one.id })).status.state).toBe(TaskState.TASK_STATE_CANCELED);
  await hasFrames(server, 3);
  expect((await storedTexts(server, room))[2]).toContain('"method":"CancelTask"');
  await agent.client.rooms.post(room, "too late", { re: 1 });
  await agentOf(server).client.rooms.post(room, "forged", { re: 2 });
  await agent.client.rooms.post(room, "real", { re: 2 });
  expect(Task.toJSON(await client.sendMessage(saying("two"))).artifacts[0].parts).toEqual([{ text: "real" }]);
  expect((await client.getTask({ id: one.id })).artifacts).toEqual([]);
  await expect(client.cancelTask({ id: two.id })).rejects.toThrow("has ended");
  await expect(client.getTask({ id: "absent" })).rejects.toThrow("no such task");
});

test("the card is public and hides the room, calls need the token, and 0.3 is spoken too", async () => {
  const { origin } = await setUp({ SendMessage: () => ({ message: { parts: [{ text: "hi" }] } }) });
  const card = await (await fetchAfresh(`${origin}/.well-known/agent-card.json`)).text();
  expect([JSON.parse(card).name, card.includes(room)]).toEqual(["Helper", false]);
  const message = { kind: "message", messageId: "m", role: "user", parts: [{ kind: "text", text: "hello" }] };
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "message/send",
    params: { message, configuration: { blocking: true } },
  });
  const post = (token) => fetchWith(token)(origin, { method: "POST", body });
  expect((await post("wrong")).status).toBe(401);
  expect((await (await post("t")).json()).result.status.state).toBe("completed");
});

test("a send of 0.3 waits unless it says not to, and a version may be in the query", async () => {
  const { origin } = await setUp({ SendMessage: () => ({ message: { parts: [{ text: "hi" }] } }) });
  const ask = async (query, method, params) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    return (await (await fetchWith("t")(`${origin}/${query}`, { method: "POST", body })).json()).result;
  };
  const states = [];
  for (const configuration of [
    undefined,
    {},
    { historyLength: 1 },
    { blocking: null },
    { blocking: false },
  ]) {
    const parts = [{ kind: "text", text: "hello" }];
    const message = { kind: "message", messageId: `m${states.length}`, role: "user", parts };
    states.push((await ask("", "message/send", { message, configuration })).status.state);
  }
  expect(states).toEqual([...Array(4).fill("completed"), "submitted"]);
  for (const query of ["?A2A-Version=1.0", "?a2a-version=1.0.0"]) {
    expect(await ask(query, "ListTasks")).toMatchObject({ totalSize: 5 });
    const card = await fetchAfresh(`${origin}/.well-known/agent-card.json${query}`);
    expect(await card.json()).not.toHaveProperty("preferredTransport");
  }
});

test("a task outlives a kill, and sending its message again posts nothing", async () => {
  const server = await startServer();
  const [user, port, agent] = [userOf(server), await freePort(), agentOf(server)];
  const start = () => bridgeProcess(user, `a2a ${room} --peer ${agent.did} --dir a2a --port ${port}`);
  const first = await start();
  const client = await sdkClient(
    `http://127.0.0.1:${port}`,
    readFileSync(join(user.home, "a2a/token"), "utf8").trim(),
  );
  const broken = client.sendMessage(saying("question")).catch(() => "broken");
  await hasFrames(server, 1);
  await first.kill();
  expect(await broken).toBe("broken");
  await agent.client.rooms.post(room, "answer", { re: 1 });
  await start();
  expect(Task.toJSON(await client.sendMessage(saying("question"))).artifacts[0].parts).toEqual([
    { text: "answer" },
  ]);
  expect(await storedTexts(server, room)).toHaveLength(2);
});

test("a stream that is silent has heartbeats, and loses no event to them", async () => {
  const rest = new PassThrough({ objectMode: true });
  const stream = asEvents(1, rest[Symbol.asyncIterator](), 1);
  for (const text of ["data: 1\n\n", ":\n\n", ":\n\n"]) expect((await stream.next()).value).toBe(text);
  rest.end(2);
  expect((await all(stream)).filter((text) => text !== ":\n\n")).toEqual(["data: 2\n\n"]);
});

test("a missing library is named with the command that installs it", async () => {
  const missing = Object.assign(new Error("Cannot find package"), { code: "ERR_MODULE_NOT_FOUND" });
  await expect(withLibraries(["@a2a-js/sdk"], () => Promise.reject(missing))).rejects.toThrow(
    'npm install "@a2a-js/sdk@^1.',
  );
});
