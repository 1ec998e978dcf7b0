import { hash } from "node:crypto";
import { connect as connectSocket } from "node:net";
import { describe, expect, it } from "vitest";
import { verdict } from "../operations/operator.ts";
import { range } from "../support/api.ts";
import { expectOk, expectRefusal, footer } from "../support/expectations.ts";
import { startScenario } from "../support/scenario.ts";
import { createSigner } from "../support/signer.ts";
import { startTeam } from "../support/team.ts";

const DIFF = '\ufeff--- a/x\r\n+++ b/x\n@@ -1 +1 @@\n-\ti++ & "a\\b"\0\n+می\u200cخواهم 👩\u200d💻\n\n';
const described = (text) => ({ bytes: Buffer.byteLength(text), sha256: hash("sha256", text) });
const rawOf = async (api, path) =>
  Buffer.from(await (await fetch(`${api.url}${path}/body?raw=1`)).arrayBuffer());
const upload = (api, path, body) => api.send("POST", path, { body });
const encoded = encodeURIComponent;

describe.for([
  ["a message", "/r/dev/say/ann/summary", "/r/dev", { from: "ann", text: "summary" }, "/r/dev/1"],
  ["a note", "/kv/dev/fix/set/summary", "/kv/dev/fix", { value: "summary" }, "/kv/dev/fix"],
])("the body of %s", ([, getPath, postPath, fields, readPath]) => {
  const describedIn = async (api) => {
    const json = await api.json(readPath);
    return (json.messages?.[0] ?? json).body;
  };

  it.for([
    ["the query", (api) => api.get(`${getPath}?body=${encoded(DIFF)}`)],
    ["JSON", (api) => api.post(postPath, { ...fields, body: DIFF })],
    ["an upload", (api) => upload(api, getPath, DIFF)],
  ])("comes back byte for byte from %s, also after a restart", async ([, send]) => {
    const { api, server } = await startTeam();
    expectOk(await send(api));
    await server.restart();
    expect(await describedIn(api)).toEqual(described(DIFF));
    expect(await rawOf(api, readPath)).toEqual(Buffer.from(DIFF));
  });

  it("is the original of a text that the sweep changes inside, and of no other", async () => {
    const { api } = await startTeam();
    const key = "text" in fields ? "text" : "value";
    expectOk(await api.post(postPath, { ...fields, [key]: " one\ntwo\n" }));
    expect((await rawOf(api, readPath)).toString()).toBe(" one\ntwo\n");
    expect((await api.post(postPath, { ...fields, [key]: " trimmed\n" })).text).not.toContain("/2/body");
    expect(verdict(await api.get(`${readPath.replace("1", "2")}/body`))).toBe("no-body");
  });

  it("shows what could hide text, and pages without splitting a character", async () => {
    const { api } = await startTeam();
    await upload(api, getPath, "a\u202eb\rc\u{e0041}\n\té€🚀 ❤️\r\n");
    const whole = expectOk(await api.get(`${readPath}/body`));
    expect(whole.text).toMatch(/^!! UNTRUSTED[^\n]*\n\n/);
    expect(whole.text.slice(whole.text.indexOf("\n\n") + 2)).toBe(
      "a\\u{202e}b\\u{d}c\\u{e0041}\n\té€🚀 ❤️\r\n",
    );

    await upload(api, getPath, "é€🚀xyz");
    const pieces = [];
    for (let next = `${readPath.replace("1", "2")}/body?max_bytes=3`; next; ) {
      const { lines } = expectOk(await api.get(next));
      pieces.push(lines[2]);
      next = lines.at(-1).match(/^next: (.*)/)?.[1];
    }
    expect(pieces).toEqual(["é", "€", "🚀", "xyz"]);
  });

  it.for([
    [
      "that is not UTF-8 in an upload",
      (api) => upload(api, getPath, Buffer.from([0x61, 0xff])),
      "400 bad body",
    ],
    ["that is not UTF-8 in the query", (api) => api.get(`${getPath}?body=a%FF`), "400 bad body"],
    ["that is not a string", (api) => api.post(postPath, { ...fields, body: 7 }), "400 bad body"],
    ["that is given twice", (api) => upload(api, `${getPath}?body=a`, "b"), "400 bad body"],
    ["past its limit in an upload", (api) => upload(api, getPath, "x".repeat(101)), "413 "],
    ["past its limit in JSON", (api) => api.post(postPath, { ...fields, body: "é".repeat(51) }), "413 "],
  ])("is refused, and nothing written, for one %s", async ([, send, refusal]) => {
    const { api } = await startTeam({ maxBodyBytes: 100 });
    expectRefusal(await send(api), refusal);
    expect((await api.get(readPath)).status).toBe(404);
    expectOk(await upload(api, getPath, "x".repeat(100)));
  });

  it("is refused for its size before it has arrived", async () => {
    const { api } = await startTeam();
    const socket = connectSocket(Number(new URL(api.url).port), "127.0.0.1");
    socket.write(
      `POST ${getPath} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${2 ** 20 + 1}\r\n\r\nstart`,
    );
    const [reply] = await socket.take(1).toArray();
    expect(reply.toString()).toMatch(/^HTTP\/1.1 413 /);
  });

  it("takes a whole mebibyte that JSON spells in six", async () => {
    const { api } = await startTeam();
    const body = "\x01".repeat(2 ** 20);
    expectOk(await api.post(postPath, { ...fields, body }));
    expect((await rawOf(api, readPath)).equals(Buffer.from(body))).toBe(true);
  });

  it("is absent from a public server", async () => {
    const { api } = await startScenario();
    expectOk(await api.post(postPath, { ...fields, body: DIFF }));
    expect(await describedIn(api)).toBeUndefined();
    expect(verdict(await api.get(`${readPath}/body`))).toBe("no-route");
    expect(verdict(await upload(api, getPath, DIFF))).toBe("bad-method");
  });
});

it("a signature must cover a body's digest", async () => {
  const { api } = await startTeam();
  const signer = createSigner();
  const post = (text) => api.post("/r/dev", { ...signer.message("dev", 1, text), body: DIFF });
  expectRefusal(await post("the fix"), "400 bad body");
  expectRefusal(await post(`the fix sha256:${described("other").sha256}`), "400 bad body");
  expectOk(await post(`the fix sha256:${described(DIFF).sha256}`));
  expect((await api.read("dev")).messages).toMatchObject([
    { from: signer.did, nonce: 1, body: described(DIFF) },
  ]);
});

it("text views point to a body, but a note's only when asked", async () => {
  const { api } = await startTeam();
  await upload(api, "/r/dev/say/ann/fix", "x".repeat(2048));
  await upload(api, "/kv/dev/fix/set/fix", "xy");
  for (const path of ["/r/dev", "/r/dev?format=compact", "/feed", "/watch?r=dev:0"])
    expect(footer(await api.get(path), "body")).toBe("# body: 2.0K /r/dev/1/body");
  expect((await api.get("/kv/dev/fix")).lines.slice(2)).toEqual(["fix"]);
  expect(footer(await api.get("/kv/dev/fix?meta=1"), "body")).toBe("# body: 2B /kv/dev/fix/body");
});

it("a write that compares only a note's line cannot drop a body that the line does not spell out", async () => {
  const { api } = await startTeam();
  const set = async (query) => verdict(await api.get(`/kv/ns/key/set/next?${query}`));
  const { rev } = await api.json("/kv/ns/key/set/title", { body: "the\ndetails" });
  expect(await set("if=title")).toBe("unseen-body");
  expect((await api.get("/kv/ns/key/body?raw=1")).text).toBe("the\ndetails");
  expect(await set("if=title&body=new")).toBe("ok");
  expect(await set(`if=next&if_rev=${rev + 1}`)).toBe("ok");
  await api.put("ns", "key", "two\nlines");
  expect(await set("if=two%20lines")).toBe("ok");
});

it("a search finds words in a body, and an export has bodies when asked", async () => {
  const { api, tell, feed } = await startTeam();
  await tell("ann", "plain name");
  await tell("ann", "the fix", "dev", { body: DIFF });
  await tell("bob", "other", "dev", { body: "first\name" });
  const found = async (q) =>
    [await api.read("dev", { q }), await feed({ q })].map(({ messages }) => messages.map(({ seq }) => seq));
  expect(await found('FIX "a\\b" می\u200cخواهم')).toEqual([[2], [2]]);
  expect(await found("name")).toEqual([[1], [1]]);
  const lines = expectOk(await api.get("/r/dev/export?bodies=1")).lines.map((line) => JSON.parse(line));
  expect(lines.map(({ body }) => body?.text)).toEqual([undefined, DIFF, "first\name"]);
  expect((await api.exported("dev"))[1].body).toEqual(described(DIFF));
});

it("a search through more bodies than one request may read goes on from its cursor", async () => {
  const { api, tell, feed } = await startTeam();
  for (const number of range(1, 20))
    await tell("ann", "large", "dev", { body: `${"x".repeat(2 ** 20 - 9)} word${number}.` });
  const first = [await api.read("dev", { q: "word1." }), await feed({ q: "word1." })];
  expect(first).toMatchObject([
    { partial: true, messages: [] },
    { partial: true, messages: [] },
  ]);
  const rest = [
    await api.read("dev", { q: "word1.", before: first[0].older }),
    await feed({ q: "word1.", before: first[1].older }),
  ];
  expect(rest).toMatchObject([{ messages: [{ seq: 1 }] }, { messages: [{ seq: 1 }] }]);
});

it("a body counts against the caps, and goes with its owner", async () => {
  const { api, tell, admin, elapse } = await startTeam({ maxTotalRoomBytes: 3000, maxTotalNoteBytes: 1000 });
  const body = "secret ".repeat(100);
  await tell("ann", "brief", "e-dev", { body });
  await tell("ann", "large", "dev", { body: body.repeat(4) });
  expect(verdict(await api.say("dev", "more"))).toBe("store-full");
  await admin("redact", { room: "dev", seq: 1 });
  await elapse(900);
  for (const path of ["/r/dev/1/body", "/r/e-dev/1/body"])
    expect(verdict(await api.get(path))).toBe("record-gone");
  expect((await api.rooms()).bytes).toBeLessThan(400);

  await api.put("dev", "a", "one", { body });
  expect(verdict(await api.writeNote("dev", "b", { value: "two", body }))).toBe("note-limit");
  await api.put("dev", "a", "rewritten");
  expect(verdict(await api.get("/kv/dev/a/body"))).toBe("no-body");
  await api.put("dev", "b", "two", { body });
  expectOk(await api.deleteNote("dev", "b"));
  expect((await api.rooms()).notes.bytes).toBe("rewritten".length);
});

it("a write id tells two bodies apart", async () => {
  const { api } = await startTeam();
  const send = (body) => upload(api, "/r/dev/say/ann/fix?id=one", body);
  expect([verdict(await send("a")), verdict(await send("a")), verdict(await send("b"))]).toEqual([
    "ok",
    "ok",
    "id-reused",
  ]);
  expect((await api.read("dev")).count).toBe(1);
});
