import { hash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { MAX_FRAME_BYTES, pack, sendFrame } from "../../src/bridges/jsonrpc/frames.ts";
import { connect, JsonRpcError, serve } from "../../src/bridges/jsonrpc/index.ts";
import { serveProgram } from "../../src/bridges/jsonrpc/program.ts";
import { succeeded, userOf } from "../support/cli.ts";
import {
  agentOf,
  clientOf,
  newIdentity,
  privateFile,
  serveHttp,
  storedTexts,
  until,
} from "../support/client.ts";
import { manualClock, startServer } from "../support/server.ts";
import { bridgeOf, bridgeProcess, eventually, gate, readerOf } from "./support.ts";

const mailbox = "mb-p-callee";
const replyOf = (did) => `mb-p-${hash("sha256", `${mailbox} ${did}`).slice(0, 16)}`;

async function closing(opening) {
  const opened = await opening;
  onTestFinished(() => opened.close());
  return opened;
}

async function setUp(methods, settings = {}, hooks = {}) {
  const server = await startServer(settings, hooks);
  const [callee, caller, problems, notified] = [agentOf(server), agentOf(server), [], []];
  const common = {
    baseUrl: server.url,
    mailbox,
    report: (problem, cause) => problems.push(`${problem}: ${cause}`),
  };
  await closing(serve({ ...common, identity: callee.identity, allow: [caller.did], methods }));
  const onNotification = (method) => notified.push(method);
  const peer = await closing(
    connect({ ...common, identity: caller.identity, did: callee.did, onNotification }),
  );
  let expected = 0;
  /** Sends frames as they are, and gives all that the callee has said since, once that is `count` frames. */
  async function exchange(count, ...frames) {
    const before = expected;
    expected += count;
    for (const frame of frames) await caller.client.rooms.post(mailbox, frame);
    const said = () => storedTexts(server, replyOf(caller.did));
    await until(async () => (await said()).length >= expected);
    return (await said()).slice(before).map((text) => JSON.parse(text));
  }
  return { server, callee, caller, peer, exchange, problems, notified };
}

test("the guide runs", async () => {
  const reader = await readerOf("jsonrpc.md", await startServer());
  privateFile(reader.blocks("js")[0], "adder.mjs", reader.home);
  await reader.sh(0).printed(/Answering/);
  expect(`${succeeded(await reader.sh(1).finished)}\n`).toBe(reader.blocks("text")[0]);
  expect(succeeded(await reader.js(1).finished)).toBe("hello, Zoë");
});

test("the examples in section 7 of the specification get its answers", async () => {
  const { exchange } = await setUp({
    subtract: (params) =>
      Array.isArray(params) ? params[0] - params[1] : params.minuend - params.subtrahend,
    sum: (terms) => terms.reduce((a, b) => a + b),
    get_data: () => ["hello", 5],
    update() {},
    notify_hello() {},
  });
  const call = (method, params, id) => JSON.stringify({ jsonrpc: "2.0", method, params, id });
  const result = (value, id) => ({ jsonrpc: "2.0", result: value, id });
  const error = (code, message, id = null) => ({ jsonrpc: "2.0", error: { code, message }, id });
  const [invalid, unparsed] = [error(-32600, "Invalid Request"), error(-32700, "Parse error")];
  const hello = call("notify_hello", [7]);
  for (const [frame, ...answers] of [
    [call("subtract", [42, 23], 1), result(19, 1)],
    [call("subtract", [23, 42], 2), result(-19, 2)],
    [call("subtract", { subtrahend: 23, minuend: 42 }, 3), result(19, 3)],
    [call("subtract", { minuend: 42, subtrahend: 23 }, 4), result(19, 4)],
    [call("update", [1, 2, 3, 4, 5])],
    [call("foobar")],
    [call("foobar", undefined, "1"), error(-32601, "Method not found", "1")],
    ['{"jsonrpc": "2.0", "method": "foobar, "params": "bar", "baz]', unparsed],
    ['{"jsonrpc": "2.0", "method": 1, "params": "bar"}', invalid],
    [`[${call("sum", [1, 2, 4], "1")},{"jsonrpc": "2.0", "method"]`, unparsed],
    ["[]", invalid],
    ["[1]", [invalid]],
    ["[1,2,3]", [invalid, invalid, invalid]],
    [
      `[${[call("sum", [1, 2, 4], "1"), hello, call("subtract", [42, 23], "2"), '{"foo": "boo"}', call("foo.get", { name: "myself" }, "5"), call("get_data", undefined, "9")]}]`,
      [
        result(7, "1"),
        result(19, "2"),
        invalid,
        error(-32601, "Method not found", "5"),
        result(["hello", 5], "9"),
      ],
    ],
    [`[${call("notify_sum", [1, 2, 4])},${hello}]`],
    // An answer to the notifications above would be seen here.
    [call("get_data", undefined, "last"), result(["hello", 5], "last")],
  ])
    expect(await exchange(answers.length, frame), frame).toEqual(answers);
});

test("a request keeps its id if that is null or 0, or if the rest of it is invalid", async () => {
  const { peer, exchange } = await setUp({ ping: () => "pong" });
  for (const id of [null, 0, ""])
    expect(await exchange(1, JSON.stringify({ jsonrpc: "2.0", method: "ping", id }))).toEqual([
      { jsonrpc: "2.0", id, result: "pong" },
    ]);
  await expect(peer.call("ping", "no structure")).rejects.toMatchObject({ code: -32600 });
});

test("a request whose id is too large to repeat is refused, and holds up nothing", async () => {
  let runs = 0;
  const { caller, exchange } = await setUp({ ping: () => String(++runs).repeat(100) });
  const frame = pack({ jsonrpc: "2.0", method: "ping", id: "x".repeat(MAX_FRAME_BYTES - 50) });
  await sendFrame(caller, mailbox, frame, "large");
  expect(await exchange(1)).toMatchObject([{ id: null, error: { code: -32000 } }]);
  expect(runs).toBe(1);
});

test("equal notifications all arrive, though the server filters duplicates", async () => {
  const clock = manualClock();
  const methods = { tick: (_, { notify }) => [notify("tock"), notify("tock")] };
  const { peer, notified, problems } = await setUp(methods, { dupeMaxCopies: 1 }, { clock });
  const calling = peer.call("tick");
  await eventually(() => problems.join()).toContain("422");
  clock.advance(61);
  expect(await calling).toEqual([true, true]);
  expect(notified).toEqual(["tock", "tock"]);
});

test("notifications past the bound are refused, and push out none that wait", async () => {
  let taken;
  const { peer, notified } = await setUp({
    flood(_, { notify }) {
      taken = Array.from({ length: 300 }, (_, index) => notify(`n${index}`));
    },
  });
  await peer.notify("flood");
  await until(() => notified.length > 0);
  expect([notified[0], taken.indexOf(false), taken.lastIndexOf(true)]).toEqual(["n0", 256, 255]);
});

test("large frames cross a server that keeps notes for less than a day", async () => {
  const { peer } = await setUp({ echo: (params) => params }, { idleSeconds: 3600 });
  expect(await peer.call("echo", ["x".repeat(5000)])).toEqual(["x".repeat(5000)]);
});

test("a call that times out before its turn is never sent, and a closed peer sends nothing", async () => {
  const server = await startServer();
  const released = gate();
  const fetchImpl = async (url, init) => {
    if (url.includes(mailbox)) await released;
    return fetch(url, init);
  };
  const [identity, { did }] = [newIdentity(), newIdentity()];
  const peer = await closing(connect({ baseUrl: server.url, identity, mailbox, did, fetchImpl }));
  const first = peer.notify("first");
  await expect(peer.call("late", [], { timeoutMs: 1 })).rejects.toThrow("no answer in 0.001 s");
  released.open();
  await Promise.all([first, peer.notify("last")]);
  await peer.close();
  await expect(peer.notify("closed")).rejects.toThrow("is closed");
  expect((await storedTexts(server, mailbox)).map((text) => JSON.parse(text).method)).toEqual([
    "first",
    "last",
  ]);
});

test("a program may print a byte-order mark, CRLF and no last newline, but nonsense fails its call", async () => {
  const server = await startServer();
  const [bridge, identity] = [bridgeOf(server, { identity: newIdentity() }), newIdentity()];
  const script = `require("readline").createInterface(process.stdin).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    const answer = JSON.stringify({ jsonrpc: "2.0", id, result: method });
    if (method === "windows") process.stdout.write("\\ufeff" + answer + "\\r\\n");
    else if (method === "nonsense") console.log("starting...\\n" + JSON.stringify({ id, result: 1 }));
    else process.stdout.write(method === "last" ? answer : "", () => process.exit());
  })`;
  await serveProgram(bridge, { mailbox, allow: [identity.did], command: [process.execPath, "-e", script] });
  const peer = await closing(connect({ baseUrl: server.url, identity, mailbox, did: bridge.did }));
  expect(await peer.call("windows")).toBe("windows");
  await expect(peer.call("nonsense")).rejects.toThrow("is not JSON-RPC 2.0");
  expect(bridge.problems).toEqual([expect.stringContaining("Have it log to stderr")]);
  await expect(peer.call("crash")).rejects.toThrow("ended before it answered");
  expect(await peer.call("last")).toBe("last");
});

test("any text and large values arrive unchanged, and what is too large fails at once", async () => {
  const noise = (bytes) => randomBytes(bytes).toString("base64");
  const { peer } = await setUp({ echo: (params) => params, flood: () => noise(300_000) });
  for (const params of [[" a\n\u007f\u200b\u2028😀\ud800 "], [noise(30_000)], ["é".repeat(100_000)]])
    expect(await peer.call("echo", params)).toEqual(params);
  await expect(peer.call("echo", [noise(300_000)])).rejects.toThrow("too large");
  await expect(peer.call("flood")).rejects.toMatchObject({
    code: -32000,
    message: expect.stringContaining("too large"),
  });
});

test("a method chooses its error, and any other stays private", async () => {
  const { peer, problems } = await setUp({
    picky: () => Promise.reject(new JsonRpcError(7, "no", { why: "because" })),
    broken: () => Promise.reject(new Error("a secret")),
  });
  await expect(peer.call("picky")).rejects.toMatchObject({
    code: 7,
    message: "no",
    data: { why: "because" },
  });
  await expect(peer.call("broken")).rejects.toMatchObject({ code: -32603, message: "Internal error" });
  await expect(peer.call("constructor")).rejects.toMatchObject({ code: -32601 });
  expect(problems).toEqual(["a method failed: Error: a secret"]);
});

test("strangers can neither call nor answer, and a repeated request runs once", async () => {
  const ids = [];
  const { server, caller, peer, exchange } = await setUp({
    count: (_, { id }) => ids.push(id),
    async contested(_, { id }) {
      const forged = JSON.stringify({ jsonrpc: "2.0", id, result: "forged" });
      await stranger.rooms.post(replyOf(caller.did), forged);
      return "real";
    },
  });
  const stranger = agentOf(server).client;
  await stranger.rooms.post(mailbox, '{"jsonrpc":"2.0","id":"theirs","method":"count"}');
  const frame = '{"jsonrpc":"2.0","id":"ours","method":"count"}';
  expect(await exchange(2, frame, frame)).toMatchObject([{ result: 1 }, { result: 1 }]);
  expect(ids).toEqual(["ours"]);
  expect(await peer.call("contested")).toBe("real");
});

test("a server cannot change a call on its way", async () => {
  const server = await startServer();
  const lying = await serveHttp(async ({ url }, response) => {
    const text = await fetch(server.url + url).then((reply) => reply.text(), String);
    response.end(text.replace("honest", "forged"));
  });
  const [caller, heard] = [agentOf(server), []];
  const methods = { note: ([word]) => heard.push(word) };
  await closing(
    serve({ baseUrl: lying.url, identity: newIdentity(), mailbox, allow: [caller.did], methods }),
  );
  for (const word of ["honest", "plain"])
    await caller.client.rooms.post(mailbox, `{"jsonrpc":"2.0","method":"note","params":["${word}"]}`);
  await until(() => heard.length > 0);
  expect(heard).toEqual(["plain"]);
});

test("notes that were changed are no call, and an answer never goes to a public room", async () => {
  const { server, exchange, problems } = await setUp({ ping: () => "pong" });
  await clientOf(server).notes.set("p-rpc-x", "0", "changed");
  const params = { notes: "/kv/p-rpc-x", count: 1, sha256: hash("sha256", "original") };
  const answers = await exchange(
    1,
    JSON.stringify({ jsonrpc: "2.0", method: "chat.technocore/frame", params }),
    '{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"chat.technocore/reply":"lobby"}}}',
  );
  expect(answers).toEqual([{ jsonrpc: "2.0", id: 1, result: "pong" }]);
  expect(problems.join()).toContain("have expired or been changed");
});

test("slow calls hold up no others until there are too many", async () => {
  const released = gate();
  const { peer } = await setUp({ slow: () => released, quick: () => "quick" });
  const slow = Array.from({ length: 63 }, () => peer.call("slow"));
  expect(await peer.call("quick")).toBe("quick");
  slow.push(peer.call("slow", [], { timeoutMs: Number.POSITIVE_INFINITY }));
  await expect(peer.call("quick")).rejects.toThrow("too many of your calls");
  released.open("done");
  expect(await Promise.all(slow)).toEqual(Array(64).fill("done"));
});

test("a callee that is killed runs no call twice and none after its timeout, but does run what came meanwhile", async () => {
  const server = await startServer();
  const [user, { identity, did }] = [userOf(server), agentOf(server)];
  const callee = await user.ok("keygen");
  const start = (answering) => {
    const script = `require("readline").createInterface(process.stdin).on("line", (line) => {
      const { id, method } = JSON.parse(line);
      require("fs").appendFileSync("calls", method);
      if (${answering}) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: method }));
    })`;
    const flags = ["--mailbox", mailbox, "--allow", did];
    return bridgeProcess(user, ["jsonrpc", "serve", ...flags, "--", process.execPath, "-e", script]);
  };
  const log = privateFile("", "calls", user.home);
  const first = await start(false);
  const peer = await closing(connect({ baseUrl: server.url, identity, mailbox, did: callee }));
  const interrupted = peer.call("a").catch((error) => error);
  await peer.notify("n");
  await until(() => readFileSync(log, "utf8") === "an");
  await first.kill();
  const timedOut = peer.call("late", [], { timeoutMs: 500 }).catch((error) => error);
  const waiting = peer.call("b");
  expect((await timedOut).message).toContain("no answer in 0.5 s");
  await start(true);
  expect(await interrupted).toMatchObject({
    code: -32000,
    message: expect.stringContaining("did not run it again"),
  });
  expect(await waiting).toBe("b");
  expect(await storedTexts(server, replyOf(did))).toEqual([
    expect.stringContaining("did not run it again"),
    expect.stringContaining("its deadline had passed"),
    expect.stringContaining('"result":"b"'),
  ]);
  expect(readFileSync(log, "utf8")).toBe("anb");
});

test("numbers that a double cannot hold pass between programs as written, and reach JavaScript as numbers", async () => {
  const server = await startServer();
  const [bridge, user] = [bridgeOf(server, { identity: newIdentity() }), userOf(server)];
  const script = `require("readline").createInterface(process.stdin).on("line", (line) =>
    console.log(line.replace('"method":"echo","params"', '"result"')))`;
  const allow = [await user.ok("keygen")];
  await serveProgram(bridge, { mailbox, allow, command: [process.execPath, "-e", script] });
  const params = '[1234567890123456789,-9007199254740993,1e999,0.12345678901234567890123,"1e999",{"n":2.5}]';
  const flags = ["--mailbox", mailbox, "--peer", bridge.did];
  expect(await user.ok(["bridge", "jsonrpc", "call", "echo", params, ...flags])).toBe(params);

  const { peer, caller, server: other } = await setUp({ typeOf: ([value]) => typeof value });
  expect(await peer.callJson("typeOf", "[1234567890123456789]")).toBe('"number"');
  await caller.client.rooms.post(
    mailbox,
    '{"jsonrpc":"2.0","id":1234567890123456789,"method":"typeOf","params":[]}',
  );
  await eventually(() => storedTexts(other, replyOf(caller.did))).toContain(
    '{"jsonrpc":"2.0","id":1234567890123456789,"result":"undefined"}',
  );
});

test("mistakes at the command line get one line each", async () => {
  const user = userOf(await startServer());
  const did = await user.ok("keygen");
  for (const [command, line] of [
    [`serve --mailbox ${mailbox} cat`, "--allow <dids> is missing"],
    [`serve --mailbox ${mailbox} --allow alice cat`, "'alice' is not a DID"],
    [`serve --mailbox ${mailbox} --allow ${did} ./absent`, "cannot run ./absent (ENOENT)"],
    [`call add 2 --mailbox ${mailbox} --peer ${did}`, "must be a JSON array or object"],
    [`call add --mailbox ${mailbox} --peer ${did}`, "the callee has this very key"],
  ]) {
    const { code, stderr } = await user.run(`bridge jsonrpc ${command}`);
    expect([code, stderr.split("\n")]).toEqual([1, [expect.stringContaining(line), ""]]);
  }
});
