import { hash } from "node:crypto";
import { describe, expect, test } from "vitest";
import {
  ConflictError,
  captureEvidence,
  PathHeldError,
  provenBy,
  UnsupportedError,
  verifyEvidence,
  verifyRecord,
} from "../../src/client/index.ts";
import { agentOf, all, clientOf, failureOf, numbered, postAll, textsOf } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { inTurn, startProxy } from "../support/proxy.ts";
import { manualClock, startServer } from "../support/server.ts";

async function startTeam(settings = {}, hooks = {}) {
  const server = await startServer({ profile: "team", ...settings }, hooks);
  return { server, ann: clientOf(server, { nick: "ann" }), bob: clientOf(server, { nick: "bob" }) };
}

const LONG = numbered("a line of some length, number ", 400).join("\n");

describe("bodies", () => {
  test.each([
    ["short lines", "one\r\n\ttwo\n"],
    ["many lines", LONG],
    ["one long line", "é".repeat(9000)],
    ["joined emoji", "👩‍💻 at work"],
    ["a byte-order mark", "\uFEFFone\ntwo"],
    ["a web page", "<!DOCTYPE html>\n<p>hi"],
  ])("%s come back exactly, from a message, a note and a task", async (_, text) => {
    const { server, ann } = await startTeam();
    const posted = await ann.rooms.post("dev", text);
    expect(posted.text.length).toBeLessThan(210);
    expect(posted.joined).toBeUndefined();
    expect(await ann.rooms.body("dev", posted.seq)).toBe(text);

    const { client } = agentOf(server);
    await client.rooms.post("dev", text, { re: 1 });
    const [, signed] = (await ann.rooms.read("dev")).messages;
    expect(signed.text).toMatch(new RegExp(`^re:1 .* sha256:${hash("sha256", text)}$`));
    expect(verifyRecord("dev", signed)).toBe(true);

    await ann.tasks.add("todo", "a", text);
    const { value: event } = await ann.watch({ notes: { "todo/a": 0 } }).next();
    const reads = [
      ann.notes.get("todo", "a"),
      ann.tasks.next("todo"),
      event.note,
      ...(await all(ann.notes.list("todo"))),
    ];
    expect((await Promise.all(reads)).map(({ value }) => value)).toEqual([text, text, text, text]);
  });

  test("a mention anywhere reaches its inbox, even among more words with an @ than a message may have", async () => {
    const { ann, bob } = await startTeam();
    await bob.start();
    await ann.rooms.post("dev", `${LONG}\nthanks, @Bob`);
    await ann.rooms.post("dev", `${numbered("@tag", 100).join("\n")}\n@bob`);
    await ann.rooms.post("dev", `${LONG}\n@all`);
    await ann.rooms.post("dev", `${"x".repeat(195)} @bobby\n${LONG}`);
    await ann.rooms.post("dev", "@bob from outside", { bridged: true });
    expect((await bob.inbox.read()).messages.map(({ seq }) => seq)).toEqual([1, 2, 3]);
  });

  test("a condition tells two long values apart, and a value keeps its outer spaces", async () => {
    const { notes } = (await startTeam()).ann;
    await notes.set("a", "b", `${LONG}1`);
    await expect(notes.set("a", "b", "x", { ifEquals: `${LONG}2` })).rejects.toThrow(ConflictError);
    await notes.set("a", "b", " x\n", { ifEquals: `${LONG}1` });
    expect(await notes.get("a", "b")).toMatchObject({ value: " x\n", summary: "x" });
  });

  test("a note that is rewritten between its two reads is read again", async () => {
    const { server, ann } = await startTeam();
    await ann.notes.set("a", "b", "old\nvalue");
    const rewrites = ["new\nvalue", "one line"];
    const fetchImpl = async (url, init) => {
      if (url.includes("/body")) await ann.notes.set("a", "b", rewrites.shift());
      return fetch(url, init);
    };
    expect(await clientOf(server, { fetchImpl }).notes.get("a", "b")).toMatchObject({ value: "one line" });
  });

  test("a signed note's body is covered by its signature", async () => {
    const { client, did } = agentOf((await startTeam()).server);
    await client.rooms.claim("d-news");
    await client.notes.set("topic", "d-news", "one", { signed: true, body: "one\ntwo" });
    expect(await client.notes.get("topic", "d-news")).toMatchObject({ value: "one\ntwo", signedBy: did });
  });

  test("a signed note that fits a line gets no digest, which would spoil an allow-list or a condition", async () => {
    const { server } = await startTeam();
    const [{ client, did }, guest] = [agentOf(server), agentOf(server)];
    await client.rooms.claim("d-news");
    await client.notes.set("room-allow", "d-news", `${did}\n${guest.did}\n`, { signed: true });
    await guest.client.rooms.post("d-news", "let in");

    const setTopic = (value, options) =>
      client.notes.set("topic", "d-news", value, { signed: true, ...options });
    expect(await setTopic("one\ntwo\n")).toMatchObject({ value: "one two", joined: true });
    await setTopic(LONG, { ifEquals: (await client.notes.get("topic", "d-news")).value });
    await setTopic("last", { ifEquals: LONG });
  });

  test("evidence holds the body, and does not verify with another", async () => {
    const { client } = agentOf((await startTeam()).server);
    const { seq } = await client.rooms.post("deals", LONG);
    const evidence = await captureEvidence(client, { room: "deals", seq });
    expect(provenBy(evidence).body).toBe(LONG);
    for (const body of [`${LONG}!`, "", null, 7]) expect(verifyEvidence({ ...evidence, body })).toBe(false);
  });

  test("a subscriber is told that a message has a body", async () => {
    const { ann } = await startTeam();
    const { body } = await ann.rooms.post("dev", LONG);
    let subscription;
    const message = await new Promise((resolve) => {
      subscription = ann.subscribe("dev", resolve, { since: "0" });
    });
    subscription.stop();
    expect([message.body, body.bytes]).toEqual([body, LONG.length]);
  });

  test("hidden characters can be shown, and a text past the limit is not sent", async () => {
    const { rooms } = (await startTeam({ maxBodyBytes: 2000 })).ann;
    await rooms.post("dev", "look", { body: "a\u202eb\n" });
    expect(await rooms.body("dev", 1, { reveal: true })).toBe("a\\u{202e}b\n");
    await expect(rooms.post("dev", LONG)).rejects.toThrow("this server keeps 2000");
  });
});

test.each([
  ["a public server", startServer],
  ["a Python server", startOlderServer],
])("%s joins lines and says so, and refuses what it cannot keep", async (_, start) => {
  const client = clientOf(await start(), { nick: "ann" });
  expect(await client.rooms.post("dev", "a\nb")).toMatchObject({ text: "a b", joined: true });
  expect(await client.notes.set("a", "b", "a\nb")).toMatchObject({ value: "a b", joined: true });
  expect((await client.rooms.post("dev", "c\n")).joined).toBeUndefined();
  await expect(client.rooms.post("dev", LONG)).rejects.toThrow("too long");
  const calls = [
    client.rooms.post("dev", "a", { body: "b" }),
    client.rooms.body("dev", 1),
    client.feed.read(),
    client.inbox.read({ waitSeconds: Infinity }),
    client.claims.take("files", ["a"]),
    client.tasks.add("todo", "a", "b"),
    client.tasks.next("todo"),
    client.start(),
    client.names(),
    client.notes.namespaces(),
  ];
  for (const error of await Promise.all(calls.map(failureOf))) expect(error).toBeInstanceOf(UnsupportedError);
});

test("the feed is paged, searched and followed across a restart", async () => {
  const { server, ann } = await startTeam();
  const texts = numbered("m", 210);
  await postAll(ann, "dev", texts);
  expect(textsOf(await all(ann.feed.history({ after: "1h" })))).toEqual(texts);
  expect(textsOf(await ann.feed.search({ limit: 205 }))).toEqual(texts.slice(5));

  const following = ann.feed.follow({ since: (await ann.feed.read()).cursor, retryMs: 5 });
  const next = following.next();
  await server.restart();
  await ann.rooms.post("ops", "back");
  expect((await next).value).toMatchObject({ room: "ops", seq: 1, text: "back" });
});

test("following an inbox gives a message again unless its turn ended well", async () => {
  const { ann, bob } = await startTeam({ maxWait: 0.05 });
  await postAll(ann, "dev", numbered("@bob ", 3));
  for await (const { seq } of bob.inbox.follow()) if (seq === 2) break;
  const page = await bob.inbox.read();
  expect(textsOf(page.messages)).toEqual(["@bob 2", "@bob 3"]);
  expect(await bob.inbox.acknowledge(page.cursor)).toBe(0);
  expect((await bob.inbox.read({ waitSeconds: 0.1 })).messages).toEqual([]);
  expect(await all(bob.inbox.follow({ signal: AbortSignal.timeout(50) }))).toEqual([]);
});

test("ask passes over other messages and the asker's own replies", async () => {
  const { ann, bob } = await startTeam();
  const asked = ann.rooms.ask("dev", "@bob ready?");
  const [{ seq }] = (await bob.inbox.read({ waitSeconds: 20 })).messages;
  await ann.rooms.post("dev", "well?", { re: seq });
  await bob.rooms.post("dev", "something else");
  await bob.rooms.post("dev", "yes", { re: seq });
  expect((await asked).answer).toMatchObject({ from: "bob", text: "re:1 yes" });
  expect((await ann.rooms.ask("dev", "anyone?", { waitSeconds: 0.05 })).answer).toBeUndefined();
});

test("a held path is a typed error, and can be waited for", async () => {
  const clock = manualClock();
  const { server, ann, bob } = await startTeam({}, { clock });
  const [{ expires }] = await ann.claims.take("files", ["src/a&b", "docs"]);
  const error = await failureOf(bob.claims.take("files", ["free", "src"], { waitSeconds: 0.05 }));
  expect(error).toBeInstanceOf(PathHeldError);
  expect(error).toMatchObject({ holder: "ann", expires });
  expect(await bob.claims.conflicts("files", ["./SRC/a&b/c?"])).toMatchObject([{ path: "src/a&b" }]);
  expect(await ann.claims.conflicts("files", ["src"])).toEqual([]);
  await expect(clientOf(server).claims.take("files", ["free"])).rejects.toThrow("needs your name");

  expect(await ann.claims.release("files", [])).toEqual([]);
  clock.advance(600);
  expect((await ann.claims.renew("files")).map((claim) => claim.expires > expires)).toEqual([true, true]);
  const taking = bob.claims.take("files", ["src"], { waitSeconds: Infinity });
  await ann.claims.release("files", ["src"]);
  await taking;
  expect(await ann.claims.list("files")).toMatchObject([{ name: "ann" }, { name: "bob" }]);
});

test("tasks are finished, set aside and listed", async () => {
  const { ann, bob } = await startTeam();
  for (const key of ["a", "b", "c", "d"]) await ann.tasks.add("todo", key, key);
  await expect(ann.tasks.add("todo", "a", "again")).rejects.toThrow(ConflictError);
  await bob.tasks.failed("todo", await bob.tasks.next("todo", { done: await bob.tasks.next("todo") }));
  await bob.tasks.done("todo", "a");
  await expect(bob.tasks.done("todo", "typo")).rejects.toMatchObject({ code: "no-note" });
  await ann.tasks.next("todo");
  const states = (await ann.tasks.list("todo")).map(({ state, name }) => `${state} ${name}`);
  expect(states).toEqual(["done bob", "failed bob", "held ann", "open undefined"]);
  expect(await ann.notes.namespaces()).toEqual(["todo"]);
  expect((await ann.start()).claims).toMatchObject([{ ns: "todo", path: "c" }]);
});

test("a task is settled by its key after its claim has run out, unless it was rewritten", async () => {
  const clock = manualClock();
  const { ann, bob } = await startTeam({}, { clock });
  for (const key of ["a", "b"]) {
    await ann.tasks.add("todo", key, "first");
    await bob.tasks.next("todo", { ttlSeconds: 5 });
    clock.advance(600);
    if (key === "b") await ann.notes.set("todo", key, "second");
    expect(await bob.claims.list("todo")).toEqual([]);
    await bob.tasks.done("todo", key);
  }
  expect((await ann.tasks.list("todo")).map(({ state }) => state)).toEqual(["done", "open"]);
});

test("a lost reply repeats nothing, and does not finish a task that was rewritten", async () => {
  const { server, ann, bob } = await startTeam();
  const lossy = async (pattern) =>
    clientOf(await startProxy(server, inTurn(pattern, "drop reply")), { nick: "bob" });
  await (await lossy(/^\/r\//)).rooms.post("dev", "@ann\nhello");
  expect((await ann.inbox.read()).unread).toBe(1);
  expect(await (await lossy(/take/)).claims.take("files", ["a"])).toHaveLength(1);

  await ann.tasks.add("todo", "a", "first");
  await bob.tasks.next("todo");
  await ann.notes.set("todo", "a", "second");
  expect(await (await lossy(/done=/)).tasks.next("todo", { done: "a" })).toMatchObject({ value: "second" });
});
