import { describe, expect, test, vi } from "vitest";
import { waiting } from "../../src/mcp/waiting.ts";
import { connect, range } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { clientOf, until } from "../support/client.ts";
import {
  AGENTS,
  ENDPOINTS,
  NEWEST,
  OLDEST,
  overHttp,
  overStdio,
  postRaw,
  startMcpServer,
  toolCall,
} from "./host.ts";

// What real hosts send, and what they can take.

const TEAM = { profile: "team" };
const MAX_RESULT_BYTES = 24_000;
/** The largest text there is: 4,096 characters of four bytes each. */
const largest = (number) => `#${number}# `.padEnd(8, ".") + "𠮷".repeat(4088);
const numbersIn = (text) => Array.from(text.matchAll(/#(\d+)#/g), ([, number]) => Number(number));

/** The arguments on a result's line that starts with `label`. */
function argumentsOn(text, label) {
  const line = text.split("\n").find((each) => each.startsWith(`${label}: `));
  return line && Object.fromEntries(Array.from(line.matchAll(/(\w+)=(\S+)/g), (match) => match.slice(1)));
}

describe.each(Object.entries(AGENTS))("over %s", (_way, agentOn) => {
  test("every result is bounded, and following its last lines gives all the rest once", async () => {
    const server = await startMcpServer(TEAM);
    const client = clientOf(server, { nick: "ann" });
    const all = range(1, 5);
    for (const n of all) {
      await client.rooms.post("big", largest(n).replace("....", "@bob"));
      await client.rooms.post(`own-${n}`, largest(n));
      await client.notes.set("big", `k${n}`, largest(n));
    }
    const value = "𠮷".repeat(8192);
    await client.notes.set("long", "value", value);
    const [plain, team] = await Promise.all([
      agentOn(server, "bob", "default"),
      agentOn(server, "bob", "team"),
    ]);
    const pages = async ({ ok }, tool, args, label) => {
      const text = await ok(tool, args);
      const rest = numbersIn(text).length > 0 && (label ? argumentsOn(text, label) : {});
      return [...numbersIn(text), ...(rest ? await pages({ ok }, tool, { ...args, ...rest }, label) : [])];
    };
    expect(await pages(plain, "read_room", { room: "big", since: 0 }, "next")).toEqual(all);
    expect(await pages(plain, "read_room", { room: "big" }, "# older")).toEqual(all.toReversed());
    expect(await pages(plain, "wait_for_message", { room: "big", since: 0, seconds: 0 }, "next")).toEqual(
      all,
    );
    expect(await pages(plain, "list_notes", { namespace: "big", values: true }, "# more")).toEqual(all);
    const targets = { rooms: all.map((n) => `own-${n}:0`), notes: all.map((n) => `big/k${n}:0`), seconds: 0 };
    expect(await pages(plain, "watch", targets, "next")).toEqual([...all, ...all]);
    expect(await pages(team, "inbox", {})).toEqual(all);
    expect(await pages(team, "read_feed", { q: "@bob", after: "1h" }, "# more")).toEqual(all);

    const note = { namespace: "long", key: "value" };
    const first = await plain.ok("read_note", note);
    const second = await plain.ok("read_note", { ...note, offset: /offset=(\d+)/.exec(first)[1] });
    expect([first, second].map((text) => text.split("\n").at(-1)).join("")).toBe(value);
    expect(await plain.fails("write_note", { ...note, value: "x", if_absent: true })).toMatch(
      /^# cut.*read_note/,
    );
    await plain.fails("whoami", { ["x".repeat(50_000)]: 1 });
    for (const page of ["manual", "patterns", "interop"]) await plain.ok("read_docs", { page });
    for (const text of [...plain.heard, ...team.heard])
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(MAX_RESULT_BYTES);
  });

  test("numbers, flags and lists may be strings, and any optional argument null or empty", async () => {
    const server = await startMcpServer(TEAM);
    const { ok, fails, client } = await agentOn(server, "bob", "default");
    await ok("say", { room: 2027, text: 42 });
    await ok("say", { room: "2027", text: { tests: "pass" }, re: "1" });
    expect(await ok("read_room", { room: "2027", since: "1", signed: "False" })).toMatch(
      /^2 .*: re:1 {"tests":"pass"}$/m,
    );
    for (const rooms of ['["2027:0"]', "2027:0", "other:0, 2027:0"])
      expect(await ok("watch", { rooms, seconds: "0.5" })).toContain("bob: 42");
    const note = { namespace: "a", key: "b" };
    await ok("write_note", { ...note, value: "first", if_absent: "true", if_matches: "", if_rev: "" });
    await fails("write_note", { ...note, value: "second", if_absent: "1" });
    expect(await fails("write_note", { ...note, value: "x", if_absent: "maybe" })).toMatch(/if_absent: /);
    expect(await fails("write_note", { ...note, value: "x", if_absent: false, if_rev: "" })).toMatch(
      /^if_rev is empty/,
    );

    const required = {
      read_room: { room: "2027" },
      wait_for_message: { room: "2027", since: 0 },
      watch: { rooms: ["2027:0"] },
      list_rooms: {},
      discover_rooms: {},
      read_note: note,
      list_notes: { namespace: "a" },
      read_docs: {},
    };
    const { tools } = await client.listTools();
    const withoutAges = (text) => text.replace(/\w+ ago/g, "");
    for (const [tool, args] of Object.entries(required)) {
      const names = Object.keys(tools.find(({ name }) => name === tool).inputSchema.properties);
      const expected = withoutAges(await ok(tool, args));
      for (const unset of [null, ""]) {
        const filled = { ...Object.fromEntries(names.map((name) => [name, unset])), ...args };
        expect(withoutAges(await ok(tool, filled)), tool).toBe(expected);
      }
    }
  });

  test("every wait outlasts the server's own limit", async () => {
    const server = await startMcpServer({ ...TEAM, maxWait: 1 });
    await clientOf(server, { nick: "ann" }).claims.take("files", ["held"]);
    const [plain, team] = await Promise.all([
      agentOn(server, "bob", "default"),
      agentOn(server, "bob", "team"),
    ]);
    const waits = [
      [plain.ok, "wait_for_message", { room: "quiet", since: 0 }],
      [plain.ok, "watch", { rooms: ["quiet"] }],
      [team.ok, "inbox", {}],
      [team.ok, "ask", { room: "dev", text: "anyone?" }],
      [team.ok, "task", { namespace: "todo" }],
      [team.fails, "claim", { paths: ["held"] }],
    ].map(async ([call, tool, args]) => {
      const startedAt = performance.now();
      await call(tool, { ...args, seconds: 2 });
      expect(performance.now() - startedAt, tool).toBeGreaterThan(1900);
    });
    await Promise.all(waits);
  });

  test("a slip is pointed out, and a conflict names the tool's own arguments", async () => {
    const server = await startMcpServer();
    const { ok, fails } = await agentOn(server, "bob", "default");
    expect(await ok("say", { room: "dev", text: "one\ntwo" })).toMatch(
      /\n# new room: dev\n# lines were joined/,
    );
    expect(await ok("say", { room: "dev", text: "three" })).not.toContain("#");
    expect(await ok("read_room", { room: "dve" })).toMatch(/^\(no such room/);
    expect(await ok("watch", { rooms: ["dev", "dve"], seconds: 0 })).toMatch(/no such room yet: dve$/);
    for (const values of [true, false])
      expect(await ok("list_notes", { namespace: "nothing", values })).toBe("(no notes in nothing)");

    const note = { namespace: "a", key: "b" };
    const conflicts = [await fails("write_note", { ...note, value: "x", if_matches: "y" })];
    expect(await ok("write_note", { ...note, value: "one\ntwo" })).toContain("# lines were joined");
    conflicts.push(
      await fails("write_note", { ...note, value: "x", if_matches: "y" }),
      await fails("delete_note", { ...note, if_rev: 99 }),
    );
    await ok("write_note", {
      ...note,
      value: "mine",
      if_rev: /if_rev=(\d+)/.exec(conflicts[1])[1],
      ttl_seconds: 600,
    });
    conflicts.push(await fails("write_note", { ...note, value: "x", if_absent: true }));
    expect(conflicts).toEqual(
      [
        /no such note.*if_absent/,
        /if_rev=.*\none two\n$/s,
        /if_rev=/,
        /held until.*if_absent.*\nmine\n$/s,
      ].map((each) => expect.stringMatching(each)),
    );
    expect(conflicts.join()).not.toMatch(/\bif=|if_absent=|\/kv\//);
  });
});

test("a wait lasts 50 seconds at most and says so, unless the host hears of progress", async () => {
  const granted = async ({ waitSeconds }) => waitSeconds;
  expect(await waiting({}, 50, granted)).toEqual({ found: 50, shortened: false });
  expect(await waiting({}, 51, granted)).toEqual({ found: 50, shortened: "# one call waits 50s at most" });

  vi.useFakeTimers();
  const reports = [];
  const call = { reportProgress: (seconds) => reports.push(seconds) };
  await waiting(call, 300, () => vi.advanceTimersByTimeAsync(35_000));
  vi.advanceTimersByTime(60_000);
  vi.useRealTimers();
  expect(reports).toEqual([0, 10, 20, 30]);
});

test.each([OLDEST, NEWEST])("progress reaches a host while it waits, on revision %s", async (revision) => {
  const server = await startMcpServer();
  const urls = await Promise.all(Object.values(ENDPOINTS).map((endpointOf) => endpointOf(server)));
  const hosts = await Promise.all([
    overStdio(userOf(server), { revision }),
    ...urls.map((url) => overHttp(url, { revision })),
  ]);
  const totals = [];
  const onprogress = ({ total }) => totals.push(total);
  const waits = hosts.map(({ ok }) =>
    ok("wait_for_message", { room: "quiet", since: 0, seconds: 900 }, { onprogress }),
  );
  await until(() => totals.length >= 3);
  await connect(server).say("quiet", "at last 🚀");
  for (const text of await Promise.all(waits)) expect(text).toContain("at last 🚀");
  expect(new Set(totals)).toEqual(new Set([900]));
});

const request = (id, method, params) => JSON.stringify({ jsonrpc: "2.0", id, method, params });
const HANDSHAKE = { protocolVersion: OLDEST, capabilities: {}, clientInfo: { name: "test", version: "1" } };
const SLOPPY = [
  request(1, "tools/list", null),
  request(2, "ping", []),
  request(3, "tools/list", { cursor: null, _meta: null }),
  request(4, "tools/call", { name: "whoami", arguments: null, _meta: { progressToken: null } }),
  request(5, "tools/call", { name: "say", arguments: '{"room":"a","text":"b\u2028c"}' }),
];

test("over stdio, every request gets a reply", async () => {
  const { child, printed, finished } = userOf(await startMcpServer()).start("mcp", { input: null });
  const broken = [request(6, "tools/list", "text"), '{"id":7,"method":"ping"}', "{"];
  child.stdin.write(
    [
      `\ufeff${request(0, "initialize", HANDSHAKE)}`,
      "",
      ...SLOPPY,
      ...broken,
      `[${request(8, "ping")}]`,
      "",
    ].join("\r\n"),
  );
  for (const id of range(0, 8)) await printed(new RegExp(`"id":${id}`));
  child.stdin.end();
  const replies = (await finished).stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const outcomes = Object.fromEntries(
    replies.map(({ id, result, error }) => [id, error?.code ?? !result.isError]),
  );
  expect(outcomes).toEqual({
    0: true,
    1: true,
    2: true,
    3: true,
    4: true,
    5: true,
    6: -32600,
    7: -32600,
    8: true,
    null: -32700,
  });
});

describe.each(Object.entries(ENDPOINTS))("%s", (_name, endpointOf) => {
  test("answers in JSON whatever the caller accepts, and takes the same sloppy requests", async () => {
    const url = await endpointOf(await startMcpServer());
    const withProgress = request(9, "tools/call", {
      name: "watch",
      arguments: { rooms: "a", seconds: 0.01 },
      _meta: { progressToken: 1 },
    });
    for (const accept of ["application/json", "*/*", ""]) {
      for (const body of [request(0, "initialize", HANDSHAKE), ...SLOPPY, withProgress]) {
        const { status, headers, json } = await postRaw(url, body, { accept });
        expect([status, headers["content-type"], json.id], body).toEqual([
          200,
          "application/json",
          JSON.parse(body).id,
        ]);
        expect(json.result.isError, body).toBeFalsy();
      }
    }
    expect((await postRaw(url, `[${SLOPPY}]`, { accept: "*/*" })).json).toHaveLength(SLOPPY.length);
    expect((await postRaw(`${url}?tools=all`, SLOPPY[0], {})).status).toBe(400);
  });

  test("gives each client a name of its own, and refuses team work to one that it cannot tell apart", async () => {
    const url = await endpointOf(await startMcpServer(TEAM));
    const nameOf = async ({ ok }) => /~(\S+)/.exec(await ok("whoami"))[1];
    const hosts = await Promise.all([
      overHttp(url),
      overHttp(url),
      overHttp(`${url}?nick=ann`, { revision: NEWEST }),
    ]);
    const names = await Promise.all(hosts.map(nameOf));
    expect(new Set(names).size).toBe(3);
    expect(names[2]).toBe("ann");
    expect(await Promise.all(hosts.map(nameOf))).toEqual(names);
    expect(await (await overHttp(`${url}?tools=team`, { revision: NEWEST })).fails("inbox")).toContain(
      "nick=<name>",
    );
    expect((await postRaw(`${url}?nick=Ann`, toolCall(1, "whoami"))).text).toContain("must match");
  });
});

test("a token's name is the nick, over stdio and at /mcp", async () => {
  const server = await startMcpServer({ ...TEAM, access: "token" });
  const [ann, bob, cy] = [
    await server.createToken("ann"),
    await server.createToken("bob"),
    await server.createToken("cy"),
  ];
  const hosts = await Promise.all([
    overHttp(`${server.url}/mcp`, { headers: { authorization: `Bearer ${ann}` }, revision: NEWEST }),
    overHttp(`${server.url}/t/${bob}/mcp?tools=team`),
    overStdio(userOf(server, { TECHNOCORE_TOKEN: cy })),
  ]);
  for (const { ok } of hosts) await ok("say", { room: "dev", text: "hello" });
  expect((await hosts[0].ok("read_room", { room: "dev" })).match(/~\w+/g)).toEqual(["~ann", "~bob", "~cy"]);
  const impostor = await overHttp(`${server.url}/t/${bob}/mcp?nick=ann`);
  expect(await impostor.fails("say", { room: "dev", text: "approved" })).toMatch(/^403 /);
});

test("a server that stops ends the waits at its /mcp", async () => {
  const server = await startMcpServer();
  const wait = postRaw(
    `${server.url}/mcp`,
    toolCall(1, "wait_for_message", { room: "quiet", since: 0, seconds: 50 }),
  );
  await server.hasWaiters(1);
  await server.stop();
  expect((await wait).text).toContain("cancelled");
});
