import { hash, verify } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Followers } from "../../src/bridges/activitypub/followers.ts";
import { State } from "../../src/bridges/core/state.ts";
import { operate } from "../operations/operator.ts";
import { agentOf, newIdentity, until } from "../support/client.ts";
import { manualClock, startServer, temporaryDirectory } from "../support/server.ts";
import { documentAt, PUBLIC, startAccount, startGroup } from "./activitypub-support.ts";
import { eventually, freePort, gate, never } from "./support.ts";

const followerCount = async (group) => (await documentAt(`${group.id}/followers`)).totalItems;
const boostsOf = (account) =>
  account.received().flatMap(({ object }) => (typeof object === "string" ? object : []));

test("each actor is found by WebFinger and at its id, and no other room is", async () => {
  const group = await startGroup(newIdentity(), { rooms: ["lobby", "anon"] });
  const { host } = new URL(group.origin);
  const finger = (resource) => fetch(`${group.origin}/.well-known/webfinger?resource=${resource}`);
  const signer = newIdentity().did.replace("did:key:", "_");
  const types = {
    lobby: "Group",
    anon: "Group",
    _anon: "Person",
    [signer]: "Person",
    _bridge: "Application",
  };
  for (const [name, type] of Object.entries(types)) {
    const found = await (await finger(`acct:${name}@${host}`)).json();
    const id = found.links[0].href;
    const actor = await documentAt(id);
    expect(actor).toMatchObject({ id, type, preferredUsername: name, publicKey: { owner: id } });
    expect(await (await finger(id)).json()).toEqual(found);
    expect(await documentAt(actor.outbox)).toMatchObject({ id: actor.outbox, orderedItems: [] });
    expect((await fetch(actor.inbox)).status).toBe(405);
  }
  for (const resource of [`acct:other@${host}`, "acct:lobby@a.example", `acct:_nobody@${host}`])
    expect((await finger(resource)).status).toBe(404);
  for (const path of ["r/other", "r/other/outbox", "users/alice", "r/lobby/e1/1"])
    expect((await fetch(`${group.origin}/${path}`)).status).toBe(404);
});

test("NodeInfo says what the server is", async () => {
  const { origin } = await startGroup(newIdentity());
  const { links } = await documentAt(`${origin}/.well-known/nodeinfo`);
  expect(links).toMatchObject([{ rel: "http://nodeinfo.diaspora.software/ns/schema/2.1" }]);
  expect(await documentAt(links[0].href)).toEqual({
    version: "2.1",
    software: { name: "technocore", version: expect.stringMatching(/^\d+\./) },
    protocols: ["activitypub"],
    services: { inbound: [], outbound: [] },
    openRegistrations: false,
    usage: { users: {} },
    metadata: {},
  });
});

test("a message is created as a titled Page for Lemmy, and is fetched as a Note", async () => {
  const group = await startGroup(newIdentity());
  const ann = await startAccount(group);
  await ann.follow();
  await group.say("word ".repeat(100));
  await until(() => boostsOf(ann).length === 1);
  const page = ann.received()[1].object.object;
  expect(page).toMatchObject({ type: "Page", name: expect.stringMatching(/^~alice: word .{87}…$/) });
  const { name: _, ...common } = page;
  expect(await documentAt(boostsOf(ann)[0])).toMatchObject({ ...common, type: "Note", audience: group.id });
});

test("a message is an escaped Note by its writer, until it is redacted", async () => {
  const { server, admin } = await operate();
  const group = await startGroup(newIdentity(), {}, { server });
  const { did, client } = agentOf(group.server);
  await client.rooms.post("lobby", '<img src="x"> & more');
  await group.say("secret");
  await until(async () => (await documentAt(`${group.id}/outbox`)).totalItems === 2);
  for (const seq of [2, 1]) expect((await fetch(`${group.id}/e1/${seq}`)).status).toBe(200);
  await admin("redact", { room: "lobby", seq: 2 });
  expect((await fetch(`${group.id}/e1/2/create`)).status).toBe(410);
  expect((await fetch(`${group.id}/e1/2`)).status).toBe(410);
  expect(await documentAt(`${group.id}/e1/1`)).toMatchObject({
    type: "Note",
    attributedTo: `${group.origin}/users/${did.replace("did:key:", "")}`,
    to: [PUBLIC],
    audience: group.id,
    content: "<p>&#60;img src=&#34;x&#34;&#62; &#38; more</p>",
  });
});

test("a post that is redacted while it waits is not sent, and followers are asked to delete what they have", async () => {
  const { server, admin } = await operate();
  const [identity, directory, port] = [newIdentity(), temporaryDirectory(), await freePort()];
  const start = () => startGroup(identity, { port }, { server, directory });
  const group = await start();
  const ann = await startAccount(group);
  await ann.follow();
  await group.say("delivered");
  await until(() => boostsOf(ann).length === 1);
  ann.answer = never;
  await group.say("blocking");
  await group.say("secret");
  await until(async () => (await documentAt(`${group.id}/outbox`)).totalItems === 3);
  await group.bridge.stop();
  for (const seq of [1, 3]) await admin("redact", { room: "lobby", seq });

  ann.answer = () => [202];
  await start();
  const deletions = () => ann.requests.filter(({ body }) => body && JSON.parse(body).type === "Delete");
  await eventually(() =>
    deletions()
      .map(({ body }) => JSON.parse(body).object)
      .sort(),
  ).toEqual([1, 3].map((seq) => `${group.id}/e1/${seq}`));
  expect(deletions()[0].headers.signature).toContain(`keyId="${group.origin}/users/anon#main-key"`);
  expect(ann.received().filter(({ object }) => object.type === "Delete")).toHaveLength(2);
  expect(JSON.stringify(ann.received())).not.toContain("secret");
  expect(await documentAt(`${group.id}/outbox`)).toMatchObject({ totalItems: 1 });
});

test("another server's post is not passed on once its copy in the room is redacted", async () => {
  const { server, admin } = await operate();
  const group = await startGroup(newIdentity(), {}, { server });
  const redacted = gate();
  const ann = await startAccount(group, { answer: () => redacted.then(() => [202]) });
  await ann.follow();
  await ann.post("secret");
  await until(async () => (await documentAt(`${group.id}/outbox`)).totalItems === 1);
  await admin("redact", { room: "lobby", seq: 1 });
  redacted.open();
  await group.say("last");
  await until(() => boostsOf(ann).includes(`${group.id}/e1/2`));
  expect(JSON.stringify(ann.received())).not.toContain("secret");
});

test("redacted text is erased from the state files, whichever side wrote it", async () => {
  const { server, admin } = await operate();
  const [identity, directory, port] = [newIdentity(), temporaryDirectory(), await freePort()];
  const start = () => startGroup(identity, { port }, { server, directory });
  const texts = ["room-secret", "fediverse-secret", "harmless"];
  const onDisk = () => {
    const files = readdirSync(directory).map((name) => readFileSync(join(directory, name)));
    return texts.filter((text) => files.some((bytes) => bytes.includes(text)));
  };
  const group = await start();
  await group.say("room-secret ".repeat(300));
  await (await startAccount(group)).post("fediverse-secret");
  await group.textsUpTo("fediverse-secret");
  await group.say("harmless");
  await until(async () => (await documentAt(`${group.id}/outbox`)).totalItems === 3);
  await group.bridge.stop();
  expect(onDisk()).toEqual(texts);
  for (const seq of [1, 2]) await admin("redact", { room: "lobby", seq });

  await start();
  await eventually(onDisk).toEqual(["harmless"]);
});

test("a Note is not shown while its room cannot be read", async () => {
  const group = await startGroup(newIdentity());
  await group.say("hello");
  await until(async () => (await documentAt(`${group.id}/outbox`)).totalItems === 1);
  await group.server.restart({}, async () => expect((await fetch(`${group.id}/e1/1`)).status).toBe(503));
});

test("a server that takes only RFC 9421 gets it after one refusal, and from then on", async () => {
  const group = await startGroup(newIdentity());
  const ann = await startAccount(group, {
    answer: ({ headers }) => [headers["signature-input"] ? 202 : 401],
  });
  await ann.follow();
  await group.say("hello");
  await until(() => boostsOf(ann).length === 1);
  const [, refused, ...taken] = ann.requests;
  expect(refused.headers.signature).toContain('headers="(request-target) host date digest"');
  expect(taken).toHaveLength(3);
  const { publicKey } = await documentAt(group.id);
  for (const { url, headers, body } of taken) {
    const input = headers["signature-input"].replace(/^\w+=/, "");
    expect(input).toContain(`keyid="${publicKey.id}"`);
    const digest = `sha-256=:${hash("sha256", body, "base64")}:`;
    const base = `"@method": POST\n"@target-uri": ${url}\n"content-digest": ${digest}\n"@signature-params": ${input}`;
    const signature = Buffer.from(headers.signature.split(":")[1], "base64");
    expect(verify("sha256", Buffer.from(base), publicKey.publicKeyPem, signature)).toBe(true);
  }
});

test("no peer that hangs, fails, refuses a form or is gone holds up another", async () => {
  const group = await startGroup(newIdentity());
  const answers = [
    never,
    () => [503],
    () => [410],
    ({ body }) => [typeof JSON.parse(body).object === "string" ? 400 : 202],
    () => [202],
  ];
  const accounts = await Promise.all(answers.map((answer) => startAccount(group, { answer })));
  const [, failing, , lemmy, healthy] = accounts;
  for (const account of accounts) await account.follow();
  for (const text of ["one", "two"]) await group.say(text);
  const notes = [`${group.id}/e1/1`, `${group.id}/e1/2`];
  await until(() => [healthy, lemmy].every((account) => boostsOf(account).includes(notes[1])));
  expect(group.bridge.problems.filter((problem) => problem.includes(`${new URL(lemmy.url).host}:`))).toEqual(
    [],
  );
  await until(async () => (await followerCount(group)) === 4);
  failing.answer = () => [202];
  await until(() => boostsOf(failing).length === 2);
  expect(boostsOf(failing)).toEqual(notes);
});

test("a delivery that is taken is not made again, however long the answer", async () => {
  const group = await startGroup(newIdentity());
  const ann = await startAccount(group, { answer: () => [202, "x".repeat(2 * 1024 * 1024)] });
  await ann.follow();
  await group.say("hello");
  await until(() => boostsOf(ann).length === 1);
  expect(ann.received().map(({ type }) => type)).toEqual(["Accept", "Announce", "Announce"]);
});

test("a post on which a server fails is tried again, and does not block the next", async () => {
  const group = await startGroup(newIdentity());
  const ann = await startAccount(group, { answer: ({ body }) => [body.includes("poison") ? 500 : 202] });
  await ann.follow();
  for (const text of ["poison", "next"]) await group.say(text);
  await until(() => boostsOf(ann).length === 1);
  ann.answer = () => [202];
  await until(() => boostsOf(ann).length === 2);
  expect(boostsOf(ann)).toEqual([`${group.id}/e1/2`, `${group.id}/e1/1`]);
});

test("an inbox loses its followers once it has failed on seven days, however far apart", async () => {
  const server = await startServer({}, { clock: manualClock() });
  const group = await startGroup(newIdentity(), {}, { server });
  const ann = await startAccount(group, { answer: ({ body }) => [body.includes('"Accept"') ? 202 : 404] });
  await ann.follow();
  const refusals = () => group.bridge.problems.filter((problem) => problem.startsWith("gave up"));
  onTestFinished(() => vi.useRealTimers());
  for (let day = 1; day <= 7; day++) {
    expect(await followerCount(group)).toBe(1);
    vi.setSystemTime(Date.now() + 2 * 86_400_000);
    await group.say(`day ${day}`);
    await until(() => refusals().length === day);
  }
  expect(refusals().at(-1)).toContain("its followers are dropped");
  expect(await followerCount(group)).toBe(0);
});

test("a follower leaves by its own Undo, or when its server says that it is deleted", async () => {
  const group = await startGroup(newIdentity());
  const [ann, eve] = [await startAccount(group), await startAccount(group)];
  const follow = { id: `${ann.id}/follow`, type: "Follow", actor: ann.id, object: group.id };
  for (const object of [follow.id, { ...follow, id: `${ann.id}/new` }]) {
    await ann.send(follow);
    await ann.send(follow);
    await eve.send({ type: "Undo", object });
    expect(await followerCount(group)).toBe(1);
    await ann.send({ type: "Undo", object });
    expect(await followerCount(group)).toBe(0);
  }
  await ann.follow();
  await ann.send({ type: "Delete", object: ann.id });
  expect(await followerCount(group)).toBe(1);
  ann.serve = () => [410];
  await ann.send({ type: "Delete", object: ann.id });
  expect(await followerCount(group)).toBe(0);
});

test("a new start keeps the address, and drops followers that are now blocked", async () => {
  const [identity, directory, port] = [newIdentity(), temporaryDirectory(), await freePort()];
  const first = await startGroup(identity, { port }, { directory });
  const [ann, bob] = [await startAccount(first), await startAccount(first)];
  await Promise.all([ann.follow(), bob.follow()]);
  await first.bridge.stop();
  const place = { server: first.server, directory };
  const second = await startGroup(identity, { port, block: [ann.handle] }, place);
  expect(await followerCount(second)).toBe(1);
  await second.bridge.stop();
  await expect(startGroup(identity, { publicUrl: "https://a.example" }, place)).rejects.toThrow(
    `live at ${first.origin}`,
  );
});

test("one host cannot take every place", () => {
  const followers = new Followers(new State(undefined));
  const add = (host, user) => {
    const id = `https://${host}/${user}`;
    followers.add("lobby", { id, handle: id, inbox: `${id}/inbox` }, `${id}/follow`);
  };
  for (let user = 0; user < 50; user++) add("a.example", user);
  expect(() => add("a.example:444", 50)).toThrow("from one host");
  add("b.example", 0);
  expect(followers.inboxes("lobby")).toHaveLength(51);
});
