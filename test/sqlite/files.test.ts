import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { formatVersion, MIGRATIONS, migrate } from "../../src/store/sqlite/schema.ts";
import { openStore } from "../support/store.ts";

test("expired ephemeral text is in no file of the data directory", async () => {
  const { store, clock, root, say } = await openStore({ ephemeralTtlSeconds: 60 });
  const isOnDisk = () =>
    readdirSync(root).some(
      (file) => /\.db(-wal)?$/.test(file) && readFileSync(join(root, file)).includes("fleeting"),
    );
  // Many rooms and sizes make SQLite rebalance its pages, which is what leaves stray copies.
  const steps = fc.sample(fc.tuple(fc.nat(40), fc.integer({ min: 1, max: 120 })), {
    seed: 20270102,
    numRuns: 4000,
  });
  await Promise.all(
    steps.map(([room, words]) =>
      room % 2
        ? say(`e-${room}`, "fleeting ".repeat(words).trim())
        : say(`kept-${room}`, "lasting ".repeat(words).trim()),
    ),
  );
  expect(isOnDisk()).toBe(true);
  clock.advance(61);
  await store.upkeep();
  expect(isOnDisk()).toBe(false);
});

test("migrations apply in order and once, and a failed one changes nothing", () => {
  const db = new Database(":memory:");
  migrate(db);
  const next = [...MIGRATIONS, "CREATE TABLE added (x)"];
  expect(() => migrate(db, [...next, "NOT SQL"])).toThrow();
  expect(formatVersion(db)).toBe(MIGRATIONS.length);
  migrate(db, next);
  migrate(db, next);
  expect(formatVersion(db)).toBe(next.length);
});
