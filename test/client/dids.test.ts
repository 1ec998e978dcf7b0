import { inspect } from "node:util";
import { expect, test } from "vitest";
import {
  decryptRoomMessage,
  didFingerprint,
  didNotePath,
  encryptRoomMessage,
  generateX25519,
  loadMailbox,
  sealHandshake,
} from "../../src/client/index.ts";
import { agentOf, all, clientOf, newIdentity, numbered, storedTexts } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { readVectors } from "../support/vectors.ts";

const TOMORROW = new Date(Date.now() + 86_400_000);
const writeNoteOf = (server, did, value) =>
  clientOf(server).notes.set(...didNotePath(did).split("/").slice(2), value);

async function withMailbox(server) {
  const agent = agentOf(server);
  const mailbox = loadMailbox({ directory: temporaryDirectory(), create: true });
  await agent.client.dids.register({ mailbox: mailbox.room, x25519: mailbox.publicKeyB64u });
  return { ...agent, mailbox, letters: (options) => all(agent.client.mail.read(mailbox, options)) };
}

test("registering drops what a stranger wrote, and keeps the DID's own tokens", async () => {
  const server = await startServer();
  const { client, did } = agentOf(server);
  const { publicKeyB64u: x25519 } = generateX25519();
  expect(await client.dids.resolve(did)).toBeUndefined();
  await writeNoteOf(server, did, `${did} mailbox:mb-theirs`);
  expect(await client.dids.resolve(did)).toMatchObject({ signed: false, mailbox: "mb-theirs" });

  expect(await client.dids.register({ previous: `${did} name:alice\n`, onWarning() {} })).toBe(
    `${did} name:alice`,
  );
  await client.dids.register({ x25519, mailbox: "mb-mine" });
  expect(await client.dids.register()).toMatch(
    new RegExp(`^${did} x25519:${x25519} mailbox:mb-mine name:alice e2e: ${x25519} mb-mine \\d+ \\S+$`),
  );
  expect(await client.dids.resolve(did)).toEqual({
    did,
    signed: true,
    x25519,
    mailbox: "mb-mine",
    delegations: [],
  });
  await expect(writeNoteOf(server, did, did)).rejects.toThrow("HTTP 403");
});

test("a note at the older path resolves, without a mailbox that is no name", async () => {
  const { client, did } = agentOf(await startServer());
  await client.notes.set("did", didFingerprint(did), `${did} x25519:short mailbox:../kv/a`);
  expect(await client.dids.resolve(did)).toEqual({ did, signed: false, delegations: [] });
});

test("a delegation holds in its scope, survives registering, and is revoked by a later one", async () => {
  const { client, did } = agentOf(await startServer());
  const agent = newIdentity().did;
  const scopes = () =>
    Promise.all(["r:lobby", "kv:plans"].map((scope) => client.dids.isDelegated(did, agent, scope)));
  for (const [scope, expires, expected] of [
    ["r:lobby", TOMORROW, [true, false]],
    ["*", TOMORROW, [true, true]],
    ["*", new Date(0), [false, false]],
  ]) {
    await client.dids.delegate(agent, { scope, expires, replace: true });
    await client.dids.register();
    expect(await scopes()).toEqual(expected);
  }
  await expect(client.dids.delegate(agent, { scope: "all", expires: TOMORROW })).rejects.toThrow("scope");
});

test("of an agent's delegations, the verified one with the highest nonce counts", async () => {
  const server = await startServer();
  const [everything, lobby, plans] = readVectors("signatures").delegations;
  const forged = plans.record.replace("kv:plans", "*");
  await writeNoteOf(server, lobby.root, [lobby.root, lobby.record, forged, everything.record].join(" "));
  expect((await clientOf(server).dids.resolve(lobby.root)).delegations).toMatchObject([{ scope: "r:lobby" }]);
});

test("letters arrive whole and in order, and the server sees no plaintext", async () => {
  const server = await startServer();
  const [alice, bob] = [agentOf(server), await withMailbox(server)];
  const texts = ["a short\nletter", `x${"🚀".repeat(2000)}`];
  const channel = await alice.client.mail.send(bob.did, texts[0]);
  await alice.client.mail.send(bob.did, texts[1]);
  const letters = await bob.letters();
  expect(letters).toMatchObject(texts.map((text) => ({ from: alice.did, text })));
  expect(letters[0]).toMatchObject(channel);
  expect(await bob.letters({ since: letters[0].seq })).toEqual([letters[1]]);
  expect(String(await storedTexts(server, channel.room))).not.toContain("letter");
  expect(inspect(bob.mailbox) + JSON.stringify(bob.mailbox)).not.toContain(bob.mailbox.privateKeyB64u);
});

test("nobody can add to another's letter, or pass it off as their own", async () => {
  const server = await startServer();
  const [alice, eve, bob] = [agentOf(server), agentOf(server), await withMailbox(server)];
  const { room, keyB64u } = await alice.client.mail.send(bob.did, "from alice");
  await bob.client.rooms.post(room, encryptRoomMessage(keyB64u, " and more"));
  await eve.client.rooms.post(bob.mailbox.room, (await storedTexts(server, bob.mailbox.room))[0]);
  expect(await bob.letters()).toMatchObject([
    { from: alice.did, text: "from alice" },
    { from: eve.did, text: "", problem: "unverified" },
  ]);
});

test("mail needs a mailbox in a signed note, or the caller's trust, and leaves out forged senders", async () => {
  const server = await startOlderServer();
  const [{ client, did }, bob] = [agentOf(server), await withMailbox(server)];
  await expect(client.mail.send(did, "hi")).rejects.toThrow("no mailbox");
  await writeNoteOf(
    server,
    bob.did,
    `${bob.did} x25519:${bob.mailbox.publicKeyB64u} mailbox:${bob.mailbox.room}`,
  );
  await expect(client.mail.send(bob.did, "hi")).rejects.toThrow("not signed");
  await client.mail.send(bob.did, "hi", { trustUnsigned: true });
  server.append(bob.mailbox.room, did, sealHandshake(bob.mailbox.publicKeyB64u).line, {
    nonce: "1",
    sig: "A".repeat(86),
  });
  expect(await bob.letters()).toMatchObject([{ text: "hi" }]);
});

test("a conversation spends one room, also from a later process, and each key opens only its own letter", async () => {
  const server = await startServer({ rateRoomsPerDay: 2 });
  const [{ identity }, bob] = [agentOf(server), await withMailbox(server)];
  const [texts, channels] = [numbered("letter ", 15), []];
  for (const text of texts) channels.push(await clientOf(server, { identity }).mail.send(bob.did, text));
  expect((await bob.letters()).map(({ text }) => text)).toEqual(texts);

  const lines = await storedTexts(server, channels[0].room);
  expect(decryptRoomMessage(channels[14].keyB64u, lines.at(-1))).toBe("letter 15");
  expect(() => decryptRoomMessage(channels[13].keyB64u, lines.at(-1))).toThrow("does not decrypt");
  await expect(clientOf(server, { identity }).mail.send(bob.did, "x", { newRoom: true })).rejects.toThrow(
    "429",
  );
});

test("a letter in another program's form is read, and one that has expired in whole or in part says so", async () => {
  const server = await startOlderServer();
  const [alice, bob] = [agentOf(server), await withMailbox(server)];
  const { room } = await alice.client.mail.send(bob.did, "gone");
  await alice.client.mail.send(bob.did, `${"x".repeat(3043)}the end`);
  const { from, text, nonce, sig } = server.reap(room).at(-1);
  server.append(room, from, text, { nonce, sig });
  await alice.client.mail.send(bob.did, "whole");
  const foreign = sealHandshake(bob.mailbox.publicKeyB64u);
  await alice.client.rooms.post(bob.mailbox.room, foreign.line);
  await alice.client.rooms.post(foreign.room, encryptRoomMessage(foreign.keyB64u, "foreign"));
  expect((await bob.letters()).map(({ text, problem }) => [text, problem])).toEqual([
    ["", "expired"],
    ["the end", "incomplete"],
    ["whole", undefined],
    ["foreign", undefined],
  ]);
});

test("on a server that stores no signatures, a letter is reported and not attributed", async () => {
  const server = await startOlderServer({ storesSignatures: false });
  const [alice, bob] = [agentOf(server), await withMailbox(server)];
  await alice.client.mail.send(bob.did, "hi");
  expect(await bob.letters()).toMatchObject([{ from: `~${alice.did}`, text: "", problem: "unverified" }]);
  expect(await all(bob.client.mail.invitations(bob.mailbox))).toEqual([]);
});
