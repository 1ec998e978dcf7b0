import { cpSync, statfsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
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

/** Many rooms and sizes make SQLite rebalance its pages, which is what leaves old copies in them. */
function interleave(say, secretRoom, keptRoom) {
  const steps = fc.sample(fc.tuple(fc.nat(400), fc.integer({ min: 1, max: 120 })), {
    seed: 1,
    unbiased: true,
    numRuns: 8000,
  });
  return Promise.all(
    steps.map(([room, words]) =>
      room % 2
        ? say(secretRoom(room), "fleeting".repeat(words))
        : say(keptRoom(room), "lasting".repeat(words)),
    ),
  );
}

/** A store whose idle rooms have been reaped, with copies of their text left in the file. */
async function storeWithLeftovers() {
  const opened = await openStore({ idleSeconds: 60 });
  const { store, clock, say, root } = opened;
  await interleave(
    say,
    (room) => `idle-${room}`,
    (room) => `kept-${room}`,
  );
  clock.advance(30);
  await Promise.all(range(0, 200).map((room) => say(`kept-${2 * room}`, "still in use")));
  clock.advance(31);
  await store.upkeep();
  new Database(join(root, "technocore.db")).exec("PRAGMA wal_checkpoint(TRUNCATE)").close();
  expect(filesWithSecret(root)).toEqual(["technocore.db"]);
  return opened;
}

/** Opens a copy of the files as they are now, which is what a crash would leave. */
function openAfterCrash(root) {
  const copy = temporaryDirectory();
  cpSync(root, copy, { recursive: true });
  return openStore({ ephemeralTtlSeconds: 60 }, copy);
}

test("expired text is wiped after a crash, and between ephemeral messages that are kept", async () => {
  const before = await openStore({ ephemeralTtlSeconds: 60 });
  await interleave(
    before.say,
    (room) => `e-${room}`,
    (room) => `kept-${room}`,
  );
  before.clock.advance(30);
  await Promise.all(
    range(1, 400).map((number) => before.say(`e-${number % 40}`, "younger".repeat(number % 90) || "y")),
  );
  // A reader keeps the log from being emptied, so the first wipe cannot finish.
  const reader = new Database(join(before.root, "technocore.db"), { readOnly: true });
  onTestFinished(() => void reader.close());
  reader.exec("BEGIN; SELECT count(*) FROM rooms");
  before.clock.advance(31);
  await before.store.upkeep();
  const kept = [await exported(before.store, "kept-2"), await exported(before.store, "e-3")];

  const { store, clock, root } = await openAfterCrash(before.root);
  expect(filesWithSecret(root)).not.toEqual([]);
  clock.advance(61);
  await store.upkeep();
  expect(filesWithSecret(root)).toEqual([]);
  expect([await exported(store, "kept-2"), await exported(store, "e-3")]).toEqual(kept);
  expect(kept[1]).toHaveLength(10);
});

test("an operator's wipe that a reader put off is done at once after a crash", async () => {
  const before = await storeWithLeftovers();
  const reader = new Database(join(before.root, "technocore.db"), { readOnly: true });
  onTestFinished(() => void reader.close());
  await before.say("lobby", "a commit that the reader needs the log for");
  reader.exec("BEGIN; SELECT count(*) FROM rooms");
  expect(
    await before.store.write({ kind: "admin", action: "delete-room", args: { room: "kept-2" } }),
  ).toEqual({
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
    statfsSync.mockReturnValueOnce({ bavail: 64, bsize: 4096 });
    return wipe(db, file);
  };
  expect(wipeWithLittleSpace()).toEqual({ wiped: false, obstacle: "disk" });
  expect(filesWithSecret(root)).not.toEqual([]);
  expect(wipe(db, file)).toEqual({ wiped: true });
  expect(filesWithSecret(root)).toEqual([]);
  expect(wipeWithLittleSpace()).toEqual({ wiped: true });
});
