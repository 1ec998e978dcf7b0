import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { replyMailbox } from "../../src/bridges/jsonrpc/frames.ts";
import { userOf } from "../support/cli.ts";
import { storedTexts, until } from "../support/client.ts";
import { CLI, PROJECT } from "../support/programs.ts";
import { startServer } from "../support/server.ts";
import { bridgeProcess, readerOf } from "./support.ts";

async function hostOf(parameters, options = {}) {
  const client = new Client({ name: "host", version: "1" }, options);
  onTestFinished(() => client.close());
  await client.connect(new StdioClientTransport(parameters));
  return client;
}

async function setUp() {
  const server = await startServer();
  const user = userOf(server);
  const [callee, caller] = await Promise.all([user.ok("keygen"), user.ok("keygen --out host.key")]);
  const program = [process.execPath, join(PROJECT, "test/bridges/mcp-server.mjs")];
  const serve = () =>
    bridgeProcess(user, ["mcp", "serve", "--mailbox", "mb-p-t", "--allow", caller, ...program]);
  const args = [CLI, ...`bridge mcp connect --mailbox mb-p-t --peer ${callee} --key host.key`.split(" ")];
  const connect = (options) => hostOf({ command: process.execPath, args, ...user.settings }, options);
  return {
    user,
    saidToHost: () => storedTexts(server, replyMailbox("mb-p-t", caller)),
    args,
    serve,
    serving: await serve(),
    connect,
    has: (file) => existsSync(join(user.home, file)),
  };
}

const textOf = async (client, name, input = {}, options = {}) =>
  (await client.callTool({ name, arguments: input }, options)).content[0].text;

test("the guide runs", async () => {
  const server = await startServer();
  const reader = await readerOf("mcp.md", server);
  const [, did] = await reader.sh(0).printed(/ as (did:\S+)\n/);
  const { remote } = JSON.parse(reader.blocks("json")[0].replace("SERVER_DID", did)).mcpServers;
  const host = await hostOf({ ...remote, ...reader.settings });
  expect((await host.listTools()).tools.map(({ name }) => name)).toContain("read_room");
  await textOf(host, "say", { room: "lobby", text: "from afar" });
  expect(await storedTexts(server, "lobby")).toEqual(["from afar"]);
});

test("hosts of both eras share a key, and each gets its own results, progress and cancellation", async () => {
  const { connect, has } = await setUp();
  const hosts = await Promise.all([
    connect(),
    connect({ versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  ]);
  const use = async (host, index) => {
    const text = randomBytes(10_000).toString("hex");
    expect(await textOf(host, "echo", { text })).toBe(text);
    const [stopper, progress] = [new AbortController(), []];
    const onprogress = ({ message }) => progress.push(message) && stopper.abort();
    const file = `cancelled-${index}`;
    await expect(
      textOf(host, "hang", { text: file }, { onprogress, signal: stopper.signal }),
    ).rejects.toThrow();
    await until(() => has(file));
    expect(progress).toEqual([file]);
  };
  await Promise.all(hosts.map(use));
});

test("a subscription of revision 2026-07-28 hears of a change", async () => {
  const host = await (await setUp()).connect({ versionNegotiation: { mode: { pin: "2026-07-28" } } });
  const changed = new Promise((heard) =>
    host.setNotificationHandler("notifications/tools/list_changed", heard),
  );
  const subscription = await host.listen({ toolsListChanged: true });
  await textOf(host, "change-tools");
  expect((await changed).method).toBe("notifications/tools/list_changed");
  await subscription.close();
});

test("a result does not wait behind a flood of progress", async () => {
  const { connect, saidToHost } = await setUp();
  expect(await textOf(await connect(), "chatter", { text: 20 }, { onprogress() {} })).toBe("done");
  const progress = (await saidToHost()).flatMap((text) => JSON.parse(text).params?.progress ?? []);
  expect(progress).toEqual([0, 1, 2, 3]);
});

test("a server is told if its host's answer is too large", async () => {
  const host = await (await setUp()).connect({ capabilities: { roots: {} } });
  const uri = `file:///${randomBytes(400_000).toString("hex")}`;
  host.setRequestHandler("roots/list", () => ({ roots: [{ uri }] }));
  expect(await textOf(host, "roots")).toContain("too large for a mailbox");
});

test("a host's line that is no message gets an error, and each request of a batch an answer", async () => {
  const { user, args } = await setUp();
  const standIn = user.start(args.slice(1), { input: null });
  const pings = [1, 2].map((id) => ({ jsonrpc: "2.0", id, method: "ping" }));
  standIn.child.stdin.write(`{torn\r\n{"id":3,"method":"ping"}\n${JSON.stringify(pings)}\n`);
  const [lines] = await standIn.printed(/(.*\n){4}/);
  const answers = lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(Object.fromEntries(answers.map(({ id, error, result }) => [id, error?.code ?? result]))).toEqual({
    null: -32700,
    3: -32600,
    1: {},
    2: {},
  });
});

test("a connection outlives a kill, which fails the call that was running, and the server can still ask its host", async () => {
  const { serve, serving, connect, has } = await setUp();
  const host = await connect({ capabilities: { roots: {} } });
  host.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
  const calling = textOf(host, "second-time", { text: "began" });
  await until(() => has("began"));
  await serving.kill();
  await Promise.all([serve(), expect(calling).rejects.toThrow("did not run it again")]);
  expect(await textOf(host, "second-time", { text: "began" })).toBe("host has file:///project");
});
