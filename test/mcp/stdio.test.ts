import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKeyFile, loadMailbox } from "../../src/client/index.ts";
import { connect, range } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { serveHttp } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { createSigner } from "../support/signer.ts";
import { OLDEST, overStdio, startMcpServer, toolCall } from "./host.ts";

const SEED = "07".repeat(32);
/** Treated as public, but loopback in fact, so that a broken guard would expose nothing. */
const UNRECOGNISED_HOST = "127.1";
const INITIALIZE = JSON.stringify({
  jsonrpc: "2.0",
  id: 0,
  method: "initialize",
  params: { protocolVersion: OLDEST, capabilities: {}, clientInfo: { name: "test", version: "1" } },
});

test("stdout has only protocol, a bare nonce of 19 digits stays exact, and the end of stdin ends a wait", async () => {
  const server = await startMcpServer();
  const { child, printed, finished } = userOf(server).start("mcp", { input: null });
  const nonce = "9223372036854775807";
  const call = toolCall(1, "say_signed", {
    room: "exact",
    ...createSigner().message("exact", nonce, `n: ${nonce}`),
  });
  const line = call.replace(`"${nonce}"`, nonce);
  // The first piece ends inside the nonce.
  const cut = line.indexOf(nonce) + 9;
  child.stdin.write(`${INITIALIZE}\nnot json\n${line.slice(0, cut)}`);
  await printed(/"id":0/);
  child.stdin.write(`${line.slice(cut)}\r\n`);
  await printed(/"id":1/);
  expect((await connect(server).get("/r/exact/export")).text).toMatch(new RegExp(`"nonce":"?${nonce}\\b`));

  child.stdin.write(`${toolCall(2, "wait_for_message", { room: "quiet", since: 0, seconds: 300 })}\n`);
  await server.hasWaiters(1);
  child.stdin.end();
  const { code, stdout } = await finished;
  expect(code).toBe(0);
  for (const each of stdout.trimEnd().split("\n")) expect(JSON.parse(each).jsonrpc).toBe("2.0");
  await server.hasWaiters(0);
});

test("--key shares the nonce file with commands that sign at the same time", async () => {
  const server = await startMcpServer();
  const user = userOf(server);
  const keyFile = join(user.home, ".flop/agent.key");
  generateKeyFile(keyFile);
  const { ok } = await overStdio(user, { args: ["--key", keyFile] });
  let isBusy = true;
  const commands = Promise.all(
    range(1, 3).map((n) => user.ok(`say busy --signed --text command${n}`)),
  ).finally(() => {
    isBusy = false;
  });
  let calls = 0;
  while (isBusy && calls < 200) await ok("say_signed", { room: "busy", text: `tool${++calls}` });
  await commands;
  await ok("say_signed", { room: "busy", text: "last" });
  const records = await connect(server).exported("busy");
  expect(new Set(records.map(({ text }) => text)).size).toBe(calls + 4);
  expect(records).toHaveLength(calls + 4);
  expect(readFileSync(join(user.home, ".flop/nonces.json"), "utf8")).toContain(String(records.at(-1).nonce));
});

test("only a key that was named signs or opens mail, and TECHNOCORE_TOKEN opens a private server", async () => {
  const server = await startMcpServer({ access: "token" });
  const user = userOf(server);
  generateKeyFile(join(user.home, ".flop/agent.key"));
  loadMailbox({ directory: join(user.home, ".flop"), create: true });
  const TECHNOCORE_SIGNING_KEY = Buffer.from(SEED, "hex").toString("base64url");
  const env = {
    ...user.settings.env,
    TECHNOCORE_SIGNING_KEY,
    TECHNOCORE_TOKEN: await server.createToken("agent"),
  };
  const [keyless, seeded] = await Promise.all([overStdio(user), overStdio({ settings: { env } })]);
  expect(await keyless.ok("whoami")).toMatch(/signing identity: none$/);
  expect(await keyless.fails("read_room", { room: "lobby" })).toMatch(/^401 .*token/s);
  expect(await seeded.ok("whoami")).toContain(`signing identity: ${createSigner(SEED).did}\n`);
  await Promise.all(range(1, 5).map((n) => seeded.ok("say_signed", { room: "lobby", text: `line ${n}` })));
  for (const { fails } of [keyless, seeded]) expect(await fails("read_mail")).toMatch(/^no mailbox.*--key/);
});

test.each([
  ["mcp", { TECHNOCORE_SIGNING_KEY: "not-a-seed" }, 1, /TECHNOCORE_SIGNING_KEY must be/],
  ["mcp --key missing.key", {}, 1, /missing\.key/],
  ["mcp --http", { PORT: "0", TECHNOCORE_MCP_TOKEN: " " }, 1, /is blank/],
  ["mcp --http", { PORT: "0", TECHNOCORE_SIGNING_KEY: SEED }, 1, /signing key, set TECHNOCORE_MCP_TOKEN/],
  ["mcp --http", { PORT: "0", TECHNOCORE_TOKEN: "x" }, 1, /access token, set TECHNOCORE_MCP_TOKEN/],
  ["mcp --tools all", {}, 1, /--tools must be default or team/],
  ["mcp --nick Ann", {}, 1, /--nick must match/],
  ["mcp --sse", {}, 2, /--sse/],
  [
    "mcp --http",
    { HOST: UNRECOGNISED_HOST, PORT: "0", TECHNOCORE_SIGNING_KEY: SEED },
    1,
    /HOST must be loopback/,
  ],
  [
    "mcp --http",
    { HOST: UNRECOGNISED_HOST, PORT: "0", TECHNOCORE_TOKEN: "x" },
    1,
    /set TECHNOCORE_MCP_TOKEN/,
  ],
])("%s with %j does not start", async (command, variables, code, message) => {
  const result = await userOf(await startOlderServer(), variables).run(command);
  expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/not-a-seed|0707/);
});

test("an older server is read as ever, is sent nothing that it would ignore, and is named once it is gone", async () => {
  const older = await startOlderServer();
  older.append("lobby", "alice", "from long ago");
  const { ok, fails } = await overStdio(userOf(older));
  expect(await ok("read_room", { room: "lobby", limit: 5, signed: false })).toContain("from long ago");
  expect(await ok("wait_for_message", { room: "lobby", since: 0 })).toContain("from long ago");
  const note = { namespace: "a", key: "b" };
  for (const [tool, args] of [
    ["read_room", { room: "lobby", before: 2 }],
    ["wait_for_message", { room: "lobby", since: 0, re: 1 }],
    ["list_rooms", { q: "x" }],
    ["watch", { rooms: ["lobby"] }],
    ["read_note", { ...note, meta: true }],
    ["write_note", { ...note, value: "c", ttl_seconds: 5 }],
    ["delete_note", note],
    ["list_notes", { namespace: "a", prefix: "b" }],
  ]) {
    expect.soft(await fails(tool, args), tool).toContain("needs the feature");
  }
  expect([...older.parameters].sort()).toEqual(["format", "limit", "since", "wait"]);
  await older.restart({}, async () => {
    await fails("read_room", { room: "lobby" });
    const message = await fails("say", { room: "lobby", text: "anyone?" });
    expect(message).toMatch(new RegExp(`^cannot reach ${older.url}.*technocore serve.*TECHNOCORE_URL`));
  });
  await ok("read_room", { room: "lobby" });
});

test("a server with no features gets the POSTs that it knows, and its list of keys is cut here", async () => {
  const posts = [];
  const keys = range(1, 300).map((n) => `k${n}`);
  const server = await serveHttp(async (request, response) => {
    const path = request.url.split("?")[0];
    if (request.method === "POST") posts.push([path, JSON.parse(Buffer.concat(await request.toArray()))]);
    else if (path !== "/kv/big") return response.writeHead(404).end("404 no note\n");
    response.end(path === "/kv/big" ? JSON.stringify({ ns: "big", keys }) : "done\n");
  });
  const { ok } = await overStdio(userOf(server, { TECHNOCORE_NICK: "bot" }));
  const { did, sig } = createSigner().message("d-a", 5, "x");
  const signed = { did, sig, nonce: "5" };
  await ok("say", { room: "a", text: "x" });
  await ok("write_note", { namespace: "a", key: "b", value: "c", if_matches: "b" });
  await ok("say_signed", { room: "d-a", text: "x", ...signed });
  await ok("claim_room", { room: "d-a", ...signed });
  await ok("set_room_allow", { room: "d-a", dids: did, ...signed });
  expect(posts).toMatchObject([
    ["/r/a", { from: "bot", text: "x" }],
    ["/kv/a/b", { value: "c", if: "b" }],
    ["/r/d-a", { ...signed, text: "x" }],
    ["/kv/room-owners/d-a", { ...signed, value: did, if_absent: "1" }],
    ["/kv/room-allow/d-a", { ...signed, value: did }],
  ]);
  for (const [limit, count] of [
    [null, 50],
    [0, 1],
    [999, 200],
  ]) {
    const list = await ok("list_notes", { namespace: "big", limit });
    expect(list.match(/^k\d+$/gm)).toHaveLength(count);
    expect(list).toContain(`${300 - count} more keys`);
  }
});
