import { cpSync, statfsSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { openDataDirectory } from "../../src/store/sqlite/data-directory.ts";
import { wipe } from "../../src/store/sqlite/wipe.ts";
import { filesBelow } from "../operations/operator.ts";
import { range } from "../support/api.ts";
import { temporaryDirectory } from "../support/server.ts";
import { exported, openStore } from "../support/store.ts";

vi.mock("node:fs", async (original) => {
  const fs = await original();
  return { ...fs, statfsSync: vi.fn(fs.statfsSync) };
});

const filesWithSecret = (root) =>
  Object.entries(filesBelow(root)).flatMap(([name, content]) => (content.includes("fleeting") ? [name] : []));

/** A store whose ephemeral text has just expired, and that is too large for the wipe to follow at once. */
async function storeWithLeftovers() {
  const opened = await openStore({ ephemeralTtlSeconds: 60 });
  const { store, clock, say, root } = opened;
  await Promise.all(range(1, 2100).map(() => say("bulk", "x".repeat(4000))));
  // Many rooms and sizes make SQLite rebalance its pages, which is what leaves old copies in them.
  const steps = fc.sample(fc.tuple(fc.nat(40), fc.integer({ min: 1, max: 120 })), {
    seed: 1,
    unbiased: true,
    numRuns: 4000,
  });
  await Promise.all(
    steps.map(([room, words]) =>
      say(room % 2 ? `e-${room}` : `kept-${room}`, (room % 2 ? "fleeting" : "lasting").repeat(words)),
    ),
  );
  clock.advance(61);
  await store.upkeep();
  expect(filesWithSecret(root)).toEqual(["technocore.db"]);
  return opened;
}

/** Opens a copy of the files as they are now, which is what a crash would leave. */
function openAfterCrash(root) {
  const copy = temporaryDirectory();
  cpSync(root, copy, { recursive: true });
  return openStore({ ephemeralTtlSeconds: 60 }, copy);
}

test("a large store is rewritten for expired text only after its delay, which a crash does not restart", async () => {
  const { store, clock, root } = await openAfterCrash((await storeWithLeftovers()).root);
  const kept = await exported(store, "kept-2");
  clock.advance(61 + 270);
  await store.upkeep();
  expect(filesWithSecret(root)).toEqual(["technocore.db"]);
  clock.advance(30);
  await store.upkeep();
  expect(filesWithSecret(root)).toEqual([]);
  expect(await exported(store, "kept-2")).toEqual(kept);
});

test("an operator's wipe that a reader put off is done at once after a crash", async () => {
  const before = await storeWithLeftovers();
  const reader = new Sqlite(join(before.root, "technocore.db"), { readonly: true });
  onTestFinished(() => void reader.close());
  await before.say("lobby", "a commit that the reader needs the log for");
  reader.exec("BEGIN; SELECT count(*) FROM rooms");
  expect(await before.store.write({ kind: "admin", action: "delete-room", args: { room: "e-1" } })).toEqual({
    wiped: false,
    obstacle: "reader",
  });
  const { store, clock, root } = await openAfterCrash(before.root);
  expect(filesWithSecret(root)).not.toEqual([]);
  clock.advance(61);
  await store.upkeep();
  expect(filesWithSecret(root)).toEqual([]);
});

test("a wipe does not start a rewrite that would fill the disk, and skips one that is needless", async () => {
  const { store, root } = await storeWithLeftovers();
  await store.close();
  const { db, file, release } = openDataDirectory(root);
  onTestFinished(release);
  const wipeWithLittleSpace = () => {
    statfsSync.mockReturnValueOnce({ bavail: 4096, bsize: 4096 });
    return wipe(db, file);
  };
  expect(wipeWithLittleSpace()).toEqual({ wiped: false, obstacle: "disk" });
  expect(filesWithSecret(root)).not.toEqual([]);
  expect(wipe(db, file)).toEqual({ wiped: true });
  expect(filesWithSecret(root)).toEqual([]);
  expect(wipeWithLittleSpace()).toEqual({ wiped: true });
});
