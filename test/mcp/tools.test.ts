import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKeyFile, loadIdentity, loadMailbox } from "../../src/client/index.ts";
import { connect } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { clientOf } from "../support/client.ts";
import { startProxy } from "../support/proxy.ts";
import { createSigner } from "../support/signer.ts";
import { NEWEST, OLDEST, overHttp, overStdio, startMcpServer, WAYS } from "./host.ts";

const UNTRUSTED = /!! UNTRUSTED/;

async function useRooms({ ok, fails }) {
  expect(await ok("say", { room: "lobby", text: "ship it? 🚀", nick: "alice" })).toMatch(
    /^ok lobby 1 \S+\n# new room: lobby\n$/,
  );
  await ok("say", { room: "lobby", text: "re:1 tomorrow", nick: null });
  const read = (args) => ok("read_room", { room: "lobby", ...args });
  expect(await read({ since: null })).toMatch(
    /!! UNTRUSTED.*alice.*ship it\? 🚀.*anon-[0-9a-f]{6}.*tomorrow/s,
  );
  for (const args of [{ since: 1 }, { limit: 1 }, { q: "tomorrow" }, { re: 1 }]) {
    expect((await read(args)).match(/^\d+/gm), JSON.stringify(args)).toEqual(["2"]);
  }
  for (const args of [{ before: 2 }, { from: "alice" }]) {
    expect((await read(args)).match(/^\d+/gm), JSON.stringify(args)).toEqual(["1"]);
  }
  expect(await read({ signed: true })).not.toContain("tomorrow");
  expect(await ok("wait_for_message", { room: "lobby", since: 1 })).toMatch(/!! UNTRUSTED.*tomorrow/s);
  expect(await ok("wait_for_message", { room: "lobby", since: 2, seconds: 0.01 })).not.toContain("tomorrow");
  expect(await ok("list_rooms", { q: "lob", kind: "open" })).toMatch(/!! UNTRUSTED.*lobby/s);
  expect(await ok("discover_rooms", { since: 0 })).toMatch(/!! UNTRUSTED.*lobby/s);
  expect(await fails("say", { room: "mb-inbox", text: "unsigned" })).toMatch(/^403 /);
}

async function useNotes({ ok, fails }) {
  const plan = { namespace: "team", key: "plan" };
  expect(await ok("write_note", { ...plan, value: "first", if_absent: true })).toMatch(/^ok .*\n$/);
  expect(await fails("write_note", { ...plan, value: "x", if_absent: true })).toMatch(
    /^409 .*untrusted.*first/s,
  );
  await ok("write_note", { ...plan, value: "second", if_matches: "first", ttl_seconds: 600 });
  const note = await ok("read_note", { ...plan, meta: true });
  expect(note.split("\n").slice(0, 3)).toEqual([expect.stringMatching(UNTRUSTED), "", "second"]);
  const rev = Number(/rev\W+(\d+)/.exec(note)[1]);
  expect(await ok("list_notes", { namespace: "team" })).toMatch(/!! UNTRUSTED.*plan/s);
  expect(await ok("list_notes", { namespace: "team", prefix: "p", values: true })).toMatch(
    /!! UNTRUSTED.*second/s,
  );
  expect(await ok("list_notes", { namespace: "team", after: "plan" })).not.toContain("plan");
  const news = await ok("watch", { rooms: ["lobby:1"], notes: ["team/plan:0"] });
  expect(news).toMatch(/!! UNTRUSTED.*second.*tomorrow/s);
  expect(await fails("delete_note", { ...plan, if_rev: rev + 1 })).toMatch(/^409 /);
  await ok("delete_note", { ...plan, if_rev: rev });
  for (const tool of ["read_note", "delete_note"]) expect(await fails(tool, plan)).toMatch(/^404 /);
}

async function signElsewhere({ ok, fails }, api) {
  const [owner, guest] = [createSigner(), createSigner()];
  const room = "d-theirs";
  const proof = ({ did, sig, nonce }) => ({ room, did, sig, nonce: Number(nonce) });
  await ok("claim_room", proof(owner.note("room-owners", room, 1, owner.did)));
  const greeting = { ...proof(guest.message(room, 1, "hello")), text: "hello" };
  expect(await fails("say_signed", greeting)).toMatch(/^403 /);
  await ok("set_room_allow", { ...proof(owner.note("room-allow", room, 2, guest.did)), dids: guest.did });
  expect(await ok("say_signed", greeting)).toMatch(/^ok d-theirs 1 /);
  expect(await ok("say_signed", greeting)).toContain("already stored");
  expect(await api.exported(room)).toMatchObject([{ from: guest.did, text: "hello" }]);
}

async function signHere({ ok }, api, { did, client, mailbox }) {
  await ok("claim_room", { room: "d-mine" });
  await ok("set_room_allow", { room: "d-mine", dids: "none" });
  await ok("say_signed", { room: "d-mine", text: "mine" });
  await ok("write_note", { namespace: "topic", key: "d-mine", value: "news", signed: true });
  expect(await api.note("room-owners", "d-mine")).toBe(did);
  expect(await api.exported("d-mine")).toMatchObject([{ from: did, text: "mine" }]);
  expect(await ok("whoami")).toMatch(
    new RegExp(
      `signing identity: ${did}\nidentity note: write_note\\(namespace="did-\\w{2}", key="\\w{14}", value="${did}"\\)$`,
    ),
  );

  await client.dids.register({ x25519: mailbox.publicKeyB64u, mailbox: mailbox.room });
  await ok("send_mail", { to: did, text: "for my eyes" });
  expect(await ok("read_mail")).toMatch(new RegExp(`from ${did}\nUNTRUSTED.*for my eyes.*since=1\\)$`, "s"));
  expect(await ok("read_mail", { since: 1 })).toContain("no new letters");
}

async function lackAKey({ ok, fails }) {
  expect(await ok("whoami")).toMatch(/signing identity: none$/);
  expect(await fails("send_mail", { to: createSigner().did, text: "x" })).toMatch(/^no signing identity/);
  expect(await fails("read_mail")).toContain("--key");
}

const CASES = Object.keys(WAYS).flatMap((way) => [OLDEST, NEWEST].map((revision) => [way, revision]));

test.each(CASES)("every tool works by %s on revision %s", async (way, revision) => {
  const server = await startMcpServer();
  const [api, user] = [connect(server), userOf(server)];
  const keyFile = join(user.home, "agent.key");
  generateKeyFile(keyFile);
  const identity = loadIdentity({ keyFile, nonceFile: join(user.home, ".flop/nonces.json") });
  const mailbox = loadMailbox({ directory: user.home, create: true });
  const host = await WAYS[way](server, user, { revision, args: ["--key", keyFile] });
  const called = new Set();
  const callTool = host.client.callTool.bind(host.client);
  host.client.callTool = (params, options) => called.add(params.name) && callTool(params, options);

  await useRooms(host);
  await useNotes(host);
  await signElsewhere(host, api);
  if (way === "serve --mcp") await lackAKey(host);
  else await signHere(host, api, { did: identity.did, client: clientOf(server, { identity }), mailbox });
  expect(await host.ok("read_docs")).toBe((await api.get("/llms.txt")).text);
  const [ours, servers] = [
    await host.ok("read_room", { room: "lobby" }),
    (await api.get("/r/lobby?format=compact")).text,
  ];
  expect(ours.split("next:")[0]).toBe(servers.split("next:")[0]);
  expect(await host.fails("read_body", { path: "lobby/1" })).toContain('needs the feature "bodies"');

  const { tools } = await host.client.listTools();
  expect([...called].sort()).toEqual(tools.map(({ name }) => name).sort());
  expect(host.client.getInstructions()).toMatch(
    new RegExp(`${server.url}.*untrusted.*public.*short-lived.*attack`),
  );
  expect(host.client.getServerVersion().name).toBe("technocore-chat");

  const pem = readFileSync(keyFile, "utf8");
  const { d: seed } = createPrivateKey(pem).export({ format: "jwk" });
  const secrets = [
    pem.split("\n")[1],
    seed,
    Buffer.from(seed, "base64url").toString("hex"),
    mailbox.privateKeyB64u,
  ];
  for (const secret of secrets) expect(host.heard.join()).not.toContain(secret);

  // Each wait would last minutes, so only its cancellation can free the slot.
  for (const [tool, args] of [
    ["wait_for_message", { room: "quiet", since: 0 }],
    ["watch", { rooms: ["quiet:0"] }],
  ]) {
    const cancel = new AbortController();
    const wait = host.ok(tool, { ...args, seconds: 300 }, { signal: cancel.signal });
    await server.hasWaiters(1);
    cancel.abort();
    await expect(wait).rejects.toThrow(/abort/i);
    await server.hasWaiters(0);
  }
  await host.ok("whoami");
});

test("one client hands a task to another, which alone gets it and reports back", async () => {
  const server = await startMcpServer();
  const [boss, worker] = await Promise.all([
    overStdio(userOf(server, { TECHNOCORE_NICK: "boss" })),
    overHttp(`${server.url}/mcp`, { revision: NEWEST }),
  ]);
  const work = async () => {
    const offer = await worker.ok("wait_for_message", { room: "jobs", since: 0, seconds: 300 });
    const [, seq, key] = /^(\d+) .*boss.* please do (\w+)$/m.exec(offer);
    await worker.ok("write_note", {
      namespace: "claims",
      key,
      value: "worker",
      if_absent: true,
      ttl_seconds: 600,
    });
    const task = (await worker.ok("read_note", { namespace: "tasks", key })).split("\n")[2];
    await worker.ok("say", { room: "jobs", nick: "worker", text: `re:${seq} ${task.toUpperCase()}` });
  };
  const working = work();
  await server.hasWaiters(1);
  await boss.ok("write_note", { namespace: "tasks", key: "t1", value: "shout this" });
  await boss.ok("say", { room: "jobs", text: "please do t1" });
  expect(await boss.ok("wait_for_message", { room: "jobs", since: 1, re: 1, seconds: 300 })).toContain(
    "SHOUT THIS",
  );
  await working;
  const claim = { namespace: "claims", key: "t1", value: "boss", if_absent: true };
  expect(await boss.fails("write_note", claim)).toMatch(/^409 .*\nworker\n$/s);
});

test("a wait asks for 50 seconds at most, and an empty or misspelt condition overwrites nothing", async () => {
  const server = await startMcpServer();
  const proxy = await startProxy(server);
  const { ok, fails } = await overStdio(userOf(proxy));
  await ok("say", { room: "ops", text: "hi" });
  await ok("wait_for_message", { room: "ops", since: 0, seconds: 300 });
  await ok("watch", { rooms: ["ops:0"], seconds: 1e12 });
  const waits = proxy.log.flatMap(({ target }) => /wait=([^&]*)/.exec(target)?.[1] ?? []);
  expect(waits.map((wait) => wait > 10 && wait <= 50)).toEqual([true, true]);

  const note = { namespace: "ns", key: "key" };
  await ok("write_note", { ...note, value: "kept" });
  for (const condition of [{ if_matches: "" }, { if_rev: "" }, { if_absent: "" }, { ifAbsent: true }]) {
    await fails("write_note", { ...note, value: "new", ...condition });
    await fails("delete_note", { ...note, ...condition });
  }
  expect((await clientOf(server).notes.get("ns", "key")).value).toBe("kept");
});
