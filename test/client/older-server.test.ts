import { expect, test } from "vitest";
import { captureEvidence, UnsupportedError, verifyEvidence } from "../../src/client/index.ts";
import { agentOf, all, clientOf } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { startProxy } from "../support/proxy.ts";

test.each([
  ["ifRev", "note-rev", ({ notes }) => notes.set("ns", "key", "v", { ifRev: 0 })],
  ["ifRev of notesSet", "note-rev", (client) => client.notesSet("ns", "key", "v", { ifRev: 1 })],
  ["a ttl", "note-rev", ({ notes }) => notes.set("ns", "key", "v", { ttlSeconds: 5 })],
  ["deleting", "note-rev", ({ notes }) => notes.delete("ns", "key")],
  ["a lease", "note-rev", ({ notes }) => notes.lease("ns", "key")],
  ["waiting for a note", "note-rev", ({ notes }) => notes.get("ns", "key", { since: 0, waitSeconds: 1 })],
  ["watching a note", "watch", (client) => all(client.watch({ notes: ["ns/key"] }))],
  ["a write id", "write-id", ({ rooms }) => rooms.post("lobby", "hi", { id: "once" })],
  ["a receipt", "receipts", ({ rooms }) => rooms.receipt("lobby", 1)],
  ["searching the directory", "history", ({ rooms }) => rooms.list({ q: "team" })],
])("%s names the missing feature %s, and nothing is sent", async (_, feature, use) => {
  const proxy = await startProxy(await startOlderServer());
  await expect(use(clientOf(proxy))).rejects.toMatchObject({ constructor: UnsupportedError, feature });
  expect(proxy.log.map(({ target }) => target)).toEqual(["/.well-known/agent.json"]);
});

test("the fallbacks send no condition or filter that the server would ignore", async () => {
  const server = await startOlderServer();
  const { client } = agentOf(server);
  await client.say("lobby", "me", "hi");
  await client.rooms.search("lobby", { q: "hi", from: "me", signed: true, re: 1, before: 9 });
  for (const value of ["one", "two"]) await client.notes.update("ns", "key", () => value);
  expect([...server.parameters].sort()).toEqual(["format", "if", "if_absent", "limit"]);
});

test("a DID registers unsigned, evidence has no receipt, and an empty allow-list names the owner", async () => {
  const { client, did } = agentOf(await startOlderServer());
  await client.dids.register({ mailbox: "mb-p-mine" });
  expect(await client.dids.resolve(did)).toMatchObject({ signed: false, mailbox: "mb-p-mine" });

  const { seq } = await client.rooms.post("deals", "I accept");
  const evidence = await captureEvidence(client, { room: "deals", seq });
  expect([verifyEvidence(evidence), "receipt" in evidence]).toEqual([true, false]);

  await client.rooms.allow("d-news", []);
  expect((await client.notes.get("room-allow", "d-news")).value).toBe(did);
});

test("what needs the export names it, on a server that has none", async () => {
  const { client } = agentOf(await startOlderServer({ hasExport: false }));
  const { seq } = await client.rooms.post("lobby", "hi");
  for (const use of [
    () => client.rooms.search("lobby", { q: "hi" }),
    () => client.rooms.export("lobby"),
    () => client.exportRoom("lobby"),
    () => captureEvidence(client, { room: "lobby", seq }),
  ])
    await expect(use()).rejects.toMatchObject({ constructor: UnsupportedError, feature: "export" });
});
