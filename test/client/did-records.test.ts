import { sign, verify } from "node:crypto";
import { describe, expect, test } from "vitest";
import {
  didNotePath,
  generateX25519,
  loadMailbox,
  RetiredKeyError,
  WouldReplaceError,
} from "../../src/client/index.ts";
import { agentOf, all, clientOf, newIdentity } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const DAY_MS = 86_400_000;
const GRANT = { scope: "*", expires: new Date(Date.now() + DAY_MS) };
const REVOKE = { scope: "*", expires: new Date(0) };

const placeOf = (did) => didNotePath(did).split("/").slice(2);
const writeNoteOf = (server, did, value) => clientOf(server).notes.set(...placeOf(did), value);
const newAddress = (mailbox) => ({ mailbox, x25519: generateX25519().publicKeyB64u });
const signatureOf = ({ privateKey }, payload) =>
  sign(null, Buffer.from(payload), privateKey).toString("base64url");

/** The record as the Python project specifies it. */
const recordOf = (identity, { x25519, mailbox }, nonce) =>
  `e2e: ${x25519} ${mailbox} ${nonce} ${signatureOf(identity, `e2e|${identity.did}|${x25519}|${mailbox}|${nonce}`)}`;

/** The same key on a machine that has none of its other files. */
function elsewhere(server, { did, privateKey }) {
  return clientOf(server, { identity: { ...newIdentity(), did, privateKey } });
}

describe.each([
  ["this server", startServer],
  ["a Python server", startOlderServer],
])("on %s", (_, start) => {
  test("registering writes a record that another program can verify, and refreshing keeps it", async () => {
    const { client, did, identity } = agentOf(await start());
    const address = newAddress("mb-p-mine");
    const value = await client.dids.register(address);
    const [x25519, mailbox, nonce, sig] = value.split(" e2e: ")[1].split(" ");
    expect({ x25519, mailbox }).toEqual(address);
    const payload = Buffer.from(`e2e|${did}|${x25519}|${mailbox}|${nonce}`);
    expect(verify(null, payload, identity.privateKey, Buffer.from(sig, "base64url"))).toBe(true);
    expect([await client.dids.register(), await client.dids.register(address)]).toEqual([value, value]);
  });

  test("mail goes to the highest record that verifies, and never to the plain fields", async () => {
    const server = await start();
    const [alice, bob] = [agentOf(server), agentOf(server)];
    const mailbox = await bob.client.mail.mailbox({ create: true });
    const thief = newAddress("mb-thief");
    const words = [
      `${bob.did} x25519:${thief.x25519} mailbox:mb-thief e2e:`,
      recordOf(bob.identity, newAddress("mb-old"), "9007199254740992"),
      recordOf(bob.identity, { mailbox: mailbox.room, x25519: mailbox.publicKeyB64u }, "9007199254740993"),
      recordOf({ ...alice.identity, did: bob.did }, thief, "9999999999999999999"),
    ];
    await writeNoteOf(server, bob.did, words.join(" "));
    await alice.client.mail.send(bob.did, "hi");
    expect(await all(bob.client.mail.read(mailbox))).toMatchObject([{ from: alice.did, text: "hi" }]);
  });

  test("a stale copy on another machine brings back neither an old mailbox nor a revoked grant", async () => {
    const server = await start();
    const [{ client, identity, did }, agent] = [agentOf(server), newIdentity().did];
    const [old, rotated] = [newAddress("mb-old"), newAddress("mb-new")];
    await client.dids.register(old);
    const stale = await client.dids.delegate(agent, GRANT);
    await client.dids.register(rotated);
    const fresh = await client.dids.delegate(agent, REVOKE);

    const other = elsewhere(server, identity);
    expect(await other.dids.register({ previous: stale })).toBe(fresh);
    await expect(other.dids.register({ ...old, previous: stale })).rejects.toThrow(WouldReplaceError);

    // After an expiry, a machine that has once seen the newer note still knows better than its saved copy.
    const expired = await start();
    expect(await clientOf(expired, { identity }).dids.register({ previous: stale })).toBe(fresh);
    // One that has not publishes the old state, until any machine with the newer one registers.
    const again = await start();
    await elsewhere(again, identity).dids.register({ previous: stale });
    expect(await elsewhere(again, identity).dids.register({ previous: fresh })).toBe(fresh);
    expect(await clientOf(again).dids.isDelegated(did, agent, "*")).toBe(false);
  });

  test("a retired key gets no mail and has no delegations", async () => {
    const server = await start();
    const [{ client, did }, alice] = [agentOf(server), agentOf(server)];
    await client.dids.register(newAddress("mb-mine"));
    await client.dids.delegate(alice.did, GRANT);
    const value = await client.dids.retire();
    expect(await alice.client.dids.resolve(did)).toEqual({
      did,
      signed: true,
      retired: true,
      delegations: [],
    });
    await expect(alice.client.mail.send(did, "hi", { trustUnsigned: true })).rejects.toThrow(RetiredKeyError);
    await expect(client.dids.delegate(alice.did, GRANT)).rejects.toThrow(RetiredKeyError);
    await expect(client.dids.register(newAddress("mb-again"))).rejects.toThrow(RetiredKeyError);
    expect(await client.dids.register({ onWarning() {} })).toBe(value);
  });
});

test("a reader refuses an older record that is put back, also in a later process", async () => {
  const server = await startOlderServer();
  const [alice, bob] = [agentOf(server), agentOf(server)];
  const old = newAddress("mb-old");
  await bob.client.dids.register(old);
  const stale = await bob.client.dids.delegate(alice.did, GRANT);
  await bob.client.dids.register(newAddress("mb-new"));
  await bob.client.dids.delegate(alice.did, REVOKE);
  const keyless = clientOf(server);
  await Promise.all([alice.client.mail.send(bob.did, "hi"), keyless.dids.resolve(bob.did)]);

  const later = clientOf(server, { identity: alice.identity });
  for (const value of [`${bob.did} x25519:${old.x25519} mailbox:mb-old`, stale]) {
    await writeNoteOf(server, bob.did, value);
    await expect(later.mail.send(bob.did, "hi", { trustUnsigned: true })).rejects.toThrow("newest mailbox");
  }
  for (const { dids } of [later, keyless])
    expect(await dids.isDelegated(bob.did, alice.did, "*")).toBe(false);

  await bob.client.dids.retire();
  await later.dids.resolve(bob.did);
  await writeNoteOf(server, bob.did, stale);
  expect(await alice.client.dids.resolve(bob.did)).toMatchObject({ retired: true });
});

test("a note that is signed as a whole needs no record, and wins over a saved copy without one", async () => {
  const server = await startServer();
  const [{ client, did, identity }, alice] = [agentOf(server), agentOf(server)];
  const plain = ({ x25519, mailbox }) => `${did} x25519:${x25519} mailbox:${mailbox}`;
  const [old, rotated] = [newAddress("mb-old"), newAddress("mb-new")];
  await client.notes.set(...placeOf(did), plain(rotated), { signed: true });
  await alice.client.mail.send(did, "hi");
  const fresh = await client.dids.register({ previous: plain(old) });
  expect(fresh).toContain(`e2e: ${rotated.x25519} mb-new`);

  // The first record for a saved address must not outrank the newer one, although it is signed later.
  const expired = await startServer();
  await elsewhere(expired, identity).dids.register({ previous: plain(old) });
  expect(await elsewhere(expired, identity).dids.register({ previous: fresh })).toBe(fresh);
});

test("a thief can neither block a retirement nor undo it, and a stranger cannot make one", async () => {
  const server = await startServer();
  const [{ client, did, identity }, stranger] = [agentOf(server), agentOf(server)];
  const [namespace, key] = placeOf(did);
  const thief = clientOf(server);
  const write = (nonce) =>
    thief.notesSetSigned({ ...identity, namespace, key, value: did, nonces: { next: () => nonce } });
  await write("9999999999999999998");
  const forged = `${did} retired: ${signatureOf(stranger.identity, `retired|${did}`)}`;
  for (const value of [forged, await stranger.client.dids.retire()])
    await expect(writeNoteOf(server, did, value)).rejects.toMatchObject({ code: "signed-note" });

  const value = await client.dids.retire();
  await expect(write("9999999999999999999")).rejects.toMatchObject({ code: "retired-key" });
  const unprotected = placeOf(stranger.did);
  await expect(thief.notes.set(...unprotected, "x")).rejects.toMatchObject({ code: "retired-key" });
  await expect(thief.notes.delete(...unprotected)).rejects.toMatchObject({ code: "unsigned-change" });
  await expect(thief.notes.set(namespace, key, value, { ttlSeconds: 1 })).rejects.toMatchObject({
    code: "unsigned-change",
  });
  expect(await clientOf(server).dids.resolve(did)).toMatchObject({ retired: true });

  const python = await startOlderServer();
  await writeNoteOf(python, did, forged);
  expect((await clientOf(python).dids.resolve(did)).retired).toBeUndefined();
});

test("a delegation for another scope replaces the first only on request", async () => {
  const [{ client, did }, agent] = [agentOf(await startServer()), newIdentity().did];
  await client.dids.delegate(agent, { ...GRANT, scope: "r:lobby" });
  await client.dids.delegate(agent, { ...GRANT, scope: "r:lobby" });
  const second = { ...GRANT, scope: "kv:plans" };
  await expect(client.dids.delegate(agent, second)).rejects.toThrow("cancel its delegation for r:lobby");
  expect(await client.dids.isDelegated(did, agent, "r:lobby")).toBe(true);
  await client.dids.delegate(agent, { ...second, replace: true });
  expect(await client.dids.isDelegated(did, agent, "r:lobby")).toBe(false);
});

test("whoever delegates for longer than the server keeps a note is told how to keep it", async () => {
  const warningsOf = async (settings, days) => {
    const warnings = [];
    const terms = { scope: "*", expires: new Date(Date.now() + days * DAY_MS) };
    const { dids } = agentOf(await startServer(settings)).client;
    await dids.delegate(newIdentity().did, { ...terms, onWarning: (text) => warnings.push(text) });
    return warnings;
  };
  const week = { idleSeconds: 7 * 86_400 };
  expect(await warningsOf(week, 365)).toEqual([expect.stringMatching(/after 7 days.*technocore register/)]);
  expect([await warningsOf(week, 1), await warningsOf({ idleSeconds: 0 }, 365)]).toEqual([[], []]);
});

describe("a note that is full", () => {
  const delegationsOf = (identity, agents, expires) =>
    agents.map((agent, index) => {
      const terms = [agent, "*", expires, 1_700_000_000_000 + index];
      return `delegate: ${terms.join(" ")} ${signatureOf(identity, ["delegate", identity.did, ...terms].join("|"))}`;
    });
  const someAgents = (count) => Array.from({ length: count }, () => newIdentity().did);

  test("drops ended delegations, which a stale copy still cannot bring back", async () => {
    const server = await startServer();
    const [{ client, did, identity }, [kept, revoked, ...later]] = [agentOf(server), someAgents(52)];
    await client.dids.delegate(kept, GRANT);
    const stale = await client.dids.delegate(revoked, GRANT);
    for (const agent of [revoked, ...later]) await client.dids.delegate(agent, REVOKE);
    await client.dids.delegate(later[0], GRANT);

    expect(await elsewhere(server, identity).dids.register({ previous: stale })).not.toContain(revoked);
    const { dids } = clientOf(server);
    const allowed = await Promise.all(
      [kept, revoked, later[0]].map((each) => dids.isDelegated(did, each, "*")),
    );
    expect(allowed).toEqual([true, false, true]);
  });

  test("of grants says so, and takes a revocation and then a new grant", async () => {
    const [{ client, did, identity }, [extra, ...agents]] = [agentOf(await startServer()), someAgents(45)];
    const plain = `${did} x25519:${newAddress().x25519} mailbox:mb-p-${"0".repeat(24)}`;
    const value = [plain, ...delegationsOf(identity, agents, 9_999_999_999)].join(" ");
    await client.notes.set(...placeOf(did), value, { signed: true });
    await expect(client.dids.delegate(extra, GRANT)).rejects.toThrow("44 delegations in force");
    for (const agent of agents.slice(0, 4)) await client.dids.delegate(agent, REVOKE);
    await client.dids.delegate(extra, GRANT);
    const { delegations } = await client.dids.resolve(did);
    const live = delegations.filter(({ expires }) => expires !== "0").map(({ agent }) => agent);
    expect(live.sort()).toEqual([extra, ...agents.slice(4)].sort());
  });
});

describe.each([
  ["registering", (dids, options) => dids.register(options)],
  ["delegating", (dids, options) => dids.delegate(newIdentity().did, { ...GRANT, ...options })],
])("%s over an unsigned mailbox", (_, publish) => {
  async function publishOver(addressOf, options) {
    const server = await startServer();
    const [{ client, did, identity }, warnings] = [agentOf(server), []];
    const { x25519, mailbox } = addressOf(identity);
    await writeNoteOf(server, did, `${did} x25519:${x25519} mailbox:${mailbox}`);
    await publish(client.dids, { ...options, onWarning: (text) => warnings.push(text) });
    return { ...(await client.dids.resolve(did)), warnings };
  }

  test("shows what it drops", async () => {
    const { mailbox, warnings } = await publishOver(() => newAddress("mb-whose"));
    expect([mailbox, warnings]).toEqual([undefined, [expect.stringContaining("--mailbox=mb-whose")]]);
  });

  test("keeps it if the owner agrees", async () => {
    const keepUnsigned = ({ mailbox }) => mailbox === "mb-mine";
    const profile = await publishOver(() => newAddress("mb-mine"), { keepUnsigned });
    expect(profile).toMatchObject({ signed: true, mailbox: "mb-mine", warnings: [] });
  });

  test("keeps it if the owner holds its key, but never with a stranger's room", async () => {
    for (const swapped of [undefined, "mb-swapped"]) {
      let own;
      const profile = await publishOver(({ keyDirectory }) => {
        own = loadMailbox({ directory: keyDirectory, create: true });
        return { x25519: own.publicKeyB64u, mailbox: swapped ?? own.room };
      });
      expect(profile).toMatchObject({ signed: true, x25519: own.publicKeyB64u, mailbox: own.room });
      expect(profile.warnings).toHaveLength(swapped ? 1 : 0);
    }
  });
});

test("two keys in one folder get a mailbox each, and neither can publish the other's", async () => {
  const [server, keyDirectory] = [await startServer(), temporaryDirectory()];
  const clients = [1, 2].map(() => clientOf(server, { identity: { ...newIdentity(), keyDirectory } }));
  const mailboxes = (options) => Promise.all(clients.map(({ mail }) => mail.mailbox(options)));
  const [first, second] = await mailboxes({ create: true });
  expect(second.room).not.toBe(first.room);
  expect(second.publicKeyB64u).not.toBe(first.publicKeyB64u);
  expect(await mailboxes()).toEqual([first, second]);
  await expect(
    clients[1].dids.register({ mailbox: first.room, x25519: first.publicKeyB64u }),
  ).rejects.toThrow("another key");
});
