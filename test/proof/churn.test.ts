import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { range } from "../support/api.ts";
import { dice } from "../support/dice.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { HOUR } from "../support/scenario.ts";
import { isLong, seed } from "../support/soak.ts";
import { openStore } from "../support/store.ts";

const ROUNDS = isLong ? 1500 : 60;
const MOST_LOG_BYTES = 48 * 2 ** 20;

const sizeOf = (root, suffix = "") => statSync(join(root, `technocore.db${suffix}`)).size;

test("under constant churn the files stop growing", { timeout: 600_000 }, async () => {
  const { store, clock, root, say } = await openStore({
    maxRoomBytes: 100_000,
    idleSeconds: 12 * HOUR,
    stillbornSeconds: 6 * HOUR,
    nonceRetentionSeconds: 24 * HOUR,
  });
  const { upTo } = dice(seed);
  const name = () => `n${upTo(2 ** 31)}`;
  const text = () => "x".repeat(1 + upTo(2000));
  const sizes = [];
  for (const _ of range(1, ROUNDS)) {
    await Promise.all(
      range(1, 30).flatMap(() => [
        say("ring", text()),
        say("e-brief", text()),
        store.write({
          kind: "say",
          room: name(),
          text: text(),
          from: "did:key:z6Mk",
          signature: { did: "did:key:z6Mk", nonce: "1", sig: "unchecked" },
          id: name(),
          client: "c",
        }),
        store.write({ kind: "set", ns: name(), key: name(), value: text() }),
        store.write({ kind: "set", ns: "leases", key: name(), value: text(), ttlMs: 1000 }),
      ]),
    );
    expect(sizeOf(root, "-wal")).toBeLessThan(MOST_LOG_BYTES);
    clock.advance(3 * HOUR);
    await store.upkeep();
    sizes.push(sizeOf(root));
  }
  await store.close();
  await expectCountersTrue({ root });
  // The room of events takes the first two thirds of the quick form to fill its ring.
  const settled = sizes[Math.floor((2 * ROUNDS) / 3)];
  if (isLong)
    console.log(
      `churn: ${150 * ROUNDS} writes; bytes after 40 rounds ${sizes[40]}, at two thirds ${settled}, at the end ${sizes.at(-1)}`,
    );
  expect(sizes.at(-1)).toBeLessThan(1.05 * settled);
});

test("a log that grew behind a long read, such as a backup, shrinks again", async () => {
  const { store, root } = await openStore();
  const rewriteNotes = (letter) =>
    Promise.all(
      range(1, 256).map((key) =>
        store.write({ kind: "set", ns: "a", key: `k${key}`, value: letter.repeat(8000) }),
      ),
    );
  const reader = new Database(join(root, "technocore.db"), { readOnly: true });
  reader.exec("BEGIN; SELECT * FROM notes");
  for (let round = 0; sizeOf(root, "-wal") <= MOST_LOG_BYTES; round++) await rewriteNotes("éè"[round % 2]);
  reader.close();
  for (const letter of "abc") await rewriteNotes(letter);
  expect(sizeOf(root, "-wal")).toBeLessThan(MOST_LOG_BYTES);
});
