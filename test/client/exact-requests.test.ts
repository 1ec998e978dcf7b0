import fc from "fast-check";
import { expect, test } from "vitest";
import { sweepSingleLine, TechnocoreError } from "../../src/client/index.ts";
import { agentOf, clientOf, scripted } from "../support/client.ts";
import { startServer } from "../support/server.ts";

test("a condition that is misspelt, misplaced or empty never becomes an overwrite", async () => {
  const { client, identity } = agentOf(await startServer());
  const { notes } = client;
  await notes.set("ns", "key", "kept");
  const conditions = [
    ...["if_absent", "ifabsent", "ifAbsnet", "if", "ifMatches", "if_rev", "ttl"].map((name) => ({
      [name]: 1,
    })),
    ...[undefined, null, "", " ", 0, false].map((ifEquals) => ({ ifEquals })),
    ...[undefined, null, "", Number.NaN, false, -1].map((ifRev) => ({ ifRev })),
    ...[true, null, "", 0].map((ifAbsent) => ({ ifAbsent })),
  ];
  for (const condition of conditions) {
    const signed = { ...identity, namespace: "ns", key: "key", value: "new" };
    for (const write of [
      () => notes.set("ns", "key", "new", condition),
      () => notes.delete("ns", "key", condition),
      () => client.notesSet("ns", "key", "new", condition),
    ])
      await expect(write(), JSON.stringify(condition)).rejects.toThrow(TechnocoreError);
    await expect(client.notesSetSigned({ ...signed, ...condition })).rejects.toThrow("nothing was sent");
  }
  await expect(notes.update("ns", "key", () => "new", { ifAbsent: true })).rejects.toThrow('"ifAbsent"');
  await expect(notes.lease("ns", "other", { ttl: 5 })).rejects.toThrow('"ttl"');
  expect((await notes.get("ns", "key")).value).toBe("kept");
});

test("text that means something in a URL arrives as it was given, in a path, a query and a body", async () => {
  const { rooms, notes } = clientOf(await startServer());
  const piece = fc.constantFrom(
    ..."+ &=?#%/\\;.é",
    "%20",
    "%2B",
    "&amp;",
    "..",
    "?if_absent=1",
    "&ttl=1",
    "a",
  );
  const texts = fc.array(piece, { minLength: 1, maxLength: 6 }).map((pieces) => pieces.join(""));
  await fc.assert(
    fc.asyncProperty(texts, fc.boolean(), async (given, isLong) => {
      const text = sweepSingleLine(given + (isLong ? "é".repeat(1500) : ""));
      fc.pre(text !== "");
      const { seq } = await rooms.post("ops", text);
      const { messages } = await rooms.read("ops", { since: seq - 1, q: given.trim() || undefined });
      expect(messages.map((message) => message.text)).toEqual([text]);
      await notes.set("ns", "key", text);
      expect((await notes.get("ns", "key")).value).toBe(text);
      await notes.set("ns", "key", "next", { ifEquals: text });
    }),
    {
      seed: 14,
      numRuns: 60,
      examples: [
        ["i++ and a+b", false],
        ["fix it? ok?if_absent=1", false],
      ],
    },
  );
});

test("a server with long waits and no budgets is asked for 50 s at most, with no pacing", async () => {
  const limits = { long_poll_seconds: 300, reads_per_minute_per_ip: 1e15, writes_per_minute_per_ip: 1e15 };
  const { client, calls } = scripted(['{"value":"v","messages":[],"last_seq":0}'], {
    manifest: JSON.stringify({ features: ["note-rev"], limits }),
    minReadIntervalMs: undefined,
  });
  // At the pace for a public server, these would take minutes.
  for (let count = 0; count < 500; count++)
    await client.notes.get("ns", "key", { since: 1, waitSeconds: 300 });
  await client.rooms.read("ops", { since: 0, waitSeconds: 300 });
  expect(new Set(calls.map(({ path }) => /wait=(\d+)/.exec(path)[1]))).toEqual(new Set(["50"]));
});
