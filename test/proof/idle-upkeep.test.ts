import { join } from "node:path";
import { expect, test } from "vitest";
import { Draft } from "../../src/rules/draft.ts";
import { MAX_CONTROLS } from "../../src/rules/operator/admin.ts";
import { resolveSettings } from "../../src/server/settings/settings.ts";
import { Database } from "../../src/sqlite/database.ts";
import { decide } from "../../src/store/engine.ts";
import { SqliteSource } from "../../src/store/sqlite/source.ts";
import { range } from "../support/api.ts";
import { openStore } from "../support/store.ts";

const POLICIES = ["1, NULL, NULL", "0, 3600, NULL", "0, NULL, 100000", "0, 0, NULL"];

/** What one second's upkeep asks of a settled store in which each of `count` rooms has a policy. */
async function workOfOneSecond(profile, count) {
  const { store, say, root, clock } = await openStore({ profile });
  for (let first = 1; first <= count; first += 5000) {
    const numbers = range(first, Math.min(count, first + 4999));
    await Promise.all(numbers.map((number) => say(`p-${number}`, "hello")));
  }
  await store.close();
  // An operator's 10,000 commands would take as many syncs, so this writes what they would leave.
  const path = join(root, "technocore.db");
  const setUp = new Database(path);
  for (const [index, policy] of POLICIES.entries()) {
    setUp.exec(`INSERT INTO policies (key, frozen, idle_seconds, max_bytes)
      SELECT key, ${policy} FROM rooms WHERE id % ${POLICIES.length} = ${index}`);
  }
  setUp.exec(`UPDATE rooms SET policy_due_at = ${clock()}`).close();
  const settling = (await openStore({ profile }, root)).store;
  expect(settling.controls.policies.size).toBe(count);
  await settling.upkeep();
  await settling.close();

  const db = new Database(path);
  const work = { calls: 0, rows: 0 };
  const counting = new Proxy(new SqliteSource(db), {
    get:
      (source, method) =>
      (...args) => {
        const found = source[method](...args);
        work.calls++;
        work.rows += Array.isArray(found) ? found.length : 1;
        return found;
      },
  });
  const now = clock() + 1000;
  decide(new Draft(counting, resolveSettings({ profile }), now), { kind: "upkeep", now, awakeSince: now });
  db.close();
  return work;
}

// Each call is one query at most on either engine, and `sqlite/query-plans` shows that none of them scans.
test.for(["team", "public"])(
  "upkeep's work each second does not grow with room policies, as %s",
  async (profile) => {
    const few = await workOfOneSecond(profile, POLICIES.length);
    expect(few.calls).toBeGreaterThan(0);
    expect(await workOfOneSecond(profile, MAX_CONTROLS)).toEqual(few);
  },
);
