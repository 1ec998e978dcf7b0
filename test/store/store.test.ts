import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_ROOM_ID } from "../../src/rules/rooms/lifecycle.ts";
import { exported, openStore } from "../support/store.ts";

const codes = (settled) => settled.map((each) => each.reason?.data.code ?? "ok");

test("cached reads, directory windows and totals always agree with the export", async () => {
  const { store, clock, say } = await openStore({
    maxRoomBytes: 40_000,
    ephemeralTtlSeconds: 30,
    idleSeconds: 100,
  });
  const room = fc.constantFrom("a", "e-b");
  const cursor = fc.option(fc.nat(400), { nil: undefined });
  const step = fc.record({
    room,
    writes: fc.nat(150),
    size: fc.integer({ min: 1, max: 600 }),
    seconds: fc.nat(60),
    upkeep: fc.boolean(),
  });
  const read = fc.record({ back: cursor, below: cursor, limit: fc.integer({ min: 1, max: 200 }) });
  const check = fc.asyncProperty(
    step,
    fc.array(read, { maxLength: 6 }),
    async ({ room, writes, size, seconds, upkeep }, reads) => {
      await Promise.all(Array.from({ length: writes }, (_, n) => say(room, "é".repeat(size), `w${n % 7}`)));
      clock.advance(seconds);
      if (upkeep) await store.upkeep();
      const { head } = (await store.readRoom(room, { limit: 1 })).room;
      const lines = await exported(store, room);
      for (const { back, below, limit } of reads) {
        const [since, before] = [back, below].map((distance) => distance && Math.max(0, head - distance));
        const matching = lines.filter(
          (line) => JSON.parse(line).seq > (since ?? 0) && JSON.parse(line).seq < (before ?? Infinity),
        );
        const { records } = await store.readRoom(room, { since, before, limit });
        expect(records.map(({ line }) => line)).toEqual(
          since === undefined ? matching.slice(-limit) : matching.slice(0, limit),
        );
      }
      await store.upkeep();
      let bytes = 0;
      for (const { name, window } of (await store.listRooms({ limit: 10 })).rooms) {
        const all = await exported(store, name);
        bytes += all.reduce((sum, line) => sum + line.length + 1, 0);
        const writers = all.slice(-200).map((line) => JSON.parse(line).from);
        expect([window.records, new Set(window.writers)]).toEqual([writers.length, new Set(writers)]);
      }
      expect((await store.queries.totals()).roomBytes).toBe(bytes);
    },
  );
  await fc.assert(check, { seed: 20270102, numRuns: 80, endOnFailure: true });
});

test("a command that breaks in storage fails alone, and its batch lands", async () => {
  const { store, say, alter } = await openStore();
  await alter({
    sqlite:
      "CREATE TRIGGER poison BEFORE INSERT ON records WHEN NEW.line LIKE '%poison%' BEGIN SELECT RAISE(ABORT, 'no'); END",
    postgres: "ALTER TABLE technocore.records ADD CHECK (line NOT LIKE '%poison%')",
  });
  const settled = await Promise.allSettled(["one", "poison", "", "two"].map((text) => say("a", text)));
  expect(codes(settled)).toEqual(["ok", "storage-failed", "empty-text", "ok"]);
  expect((await exported(store, "a")).map((line) => JSON.parse(line))).toMatchObject([
    { seq: 1, text: "one" },
    { seq: 2, text: "two" },
  ]);
  expect((await store.queries.totals()).messages).toBe(2);
});

test("a full queue refuses at once, and stores exactly what it took", async () => {
  const { store, say } = await openStore();
  const outcomes = codes(await Promise.allSettled(Array.from({ length: 9000 }, () => say("a", "x"))));
  expect(new Set(outcomes)).toEqual(new Set(["ok", "overloaded"]));
  expect(await exported(store, "a")).toHaveLength(outcomes.filter((code) => code === "ok").length);
});

test("a full queue still takes one write of each client that has none in it, up to a reserve", async () => {
  const { store } = await openStore();
  const write = (client) => store.write({ kind: "set", ns: "a", key: "b", value: "x" }, client);
  const flood = Promise.allSettled(Array.from({ length: 8192 }, () => write("flood")));
  const late = Promise.allSettled(["flood", "quiet", "quiet"].map(write));
  const crowd = Promise.allSettled(Array.from({ length: 2048 }, (_, number) => write(`client ${number}`)));
  expect(new Set(codes(await flood))).toEqual(new Set(["ok"]));
  expect(codes(await late)).toEqual(["overloaded", "ok", "overloaded"]);
  expect(codes(await crowd).indexOf("overloaded")).toBe(2047);
});

test("room ids wrap around past those in use", async () => {
  const first = await openStore();
  await first.say("p-old", "old");
  await first.store.close();
  await first.alter({
    sqlite: `UPDATE singletons SET value = json_set(value, '$.lastRoomId', ${MAX_ROOM_ID - 1}) WHERE key = 'totals'`,
    postgres: `UPDATE technocore.state SET totals = jsonb_set(totals::jsonb, '{lastRoomId}', '${MAX_ROOM_ID - 1}')`,
  });
  const { store, say } = await openStore({}, first.root);
  for (const name of ["last", "wrapped"]) await say(`p-${name}`, name);
  for (const name of ["old", "last", "wrapped"]) {
    expect((await exported(store, `p-${name}`)).map((line) => JSON.parse(line).text)).toEqual([name]);
  }
});
