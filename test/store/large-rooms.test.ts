import { expect, test } from "vitest";
import { largestText } from "../support/api.ts";
import { expectOk } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { expectCountersTrue } from "../support/recount.ts";
import { startScenario } from "../support/scenario.ts";
import { openStore } from "../support/store.ts";

const MIB = 2 ** 20;
const RECORDS = 400;
const ADMIN_TOKEN = "tc_the-operator-of-a-large-room";

/** A store with a room of over 6 MiB, opened again with other settings. It notes the room's size at each commit. */
async function reopenLarge(settings = {}) {
  const first = await openStore({ profile: "team" });
  await first.store.rememberSettings();
  await Promise.all(
    Array.from({ length: RECORDS }, (_, number) => first.say("p-large", largestText(number))),
  );
  await first.store.close();
  const opened = await openStore({ profile: "team", ...settings }, first.root);
  const { store } = opened;
  await store.rememberSettings();
  const size = async () => (await store.queries.totals()).roomBytes;
  const sizes = [size()];
  expect(await sizes[0]).toBeGreaterThan(6 * MIB);
  store.onCommit(() => sizes.push(size()));
  return {
    ...opened,
    size,
    setPolicy: (policy) =>
      store.write({ kind: "admin", action: "set-retention", args: { room: "p-large", ...policy } }),
    async expectSmallSteps() {
      const all = await Promise.all(sizes);
      expect(Math.max(...all.slice(1).map((bytes, index) => all[index] - bytes))).toBeLessThan(2.5 * MIB);
    },
  };
}

test.for([
  ["a smaller ring at a start", { maxRoomBytes: 100_000 }, undefined],
  ["a size that the operator sets for it", {}, { maxBytes: 100_000 }],
])("a large room shrinks in slices to %s, even if it is written meanwhile", async ([, settings, policy]) => {
  const { store, say, size, setPolicy, expectSmallSteps } = await reopenLarge(settings);
  if (policy) await setPolicy(policy);
  await say("p-large", "newest");
  await store.upkeep();
  await expectSmallSteps();
  expect(await size()).toBeLessThanOrEqual(100_000);
  expect(await size()).toBeGreaterThan(80_000);
});

test("a room that is over the server's ring stays whole until it is written", async () => {
  const { store, size, setPolicy } = await reopenLarge({ maxRoomBytes: 100_000 });
  await setPolicy({ idleSeconds: 60 });
  await store.upkeep();
  expect(await size()).toBeGreaterThan(6 * MIB);
});

test.for([
  ["the server's idle time", { idleSeconds: 60 }, undefined],
  ["its own idle time", {}, { idleSeconds: 60 }],
])("a large room goes in slices after %s", async ([, settings, policy]) => {
  const { store, clock, setPolicy, expectSmallSteps } = await reopenLarge(settings);
  if (policy) await setPolicy(policy);
  clock.advance(60);
  await store.upkeep();
  await expectSmallSteps();
  expect(await store.queries.totals()).toMatchObject({ rooms: 0, roomBytes: 0, reapedIdle: 1 });
});

test("a large ephemeral room hides exactly its expired records before upkeep has deleted any", async () => {
  const { store, say, clock } = await openStore({ profile: "team", ephemeralTtlSeconds: 10 });
  const counts = [1, 2047, 1, 3000, 5000, 1];
  for (const count of counts) {
    await Promise.all(Array.from({ length: count }, () => say("e-large", "hello")));
    clock.advance(1);
  }
  clock.advance(10 - counts.length);
  let oldestSeq = 1;
  for (const count of counts) {
    oldestSeq += count;
    expect((await store.scanRoom("e-large")).room.oldestSeq).toBe(oldestSeq);
    clock.advance(1);
  }
});

test("other writes land while an operator deletes a large room", async () => {
  const { api, server } = await startScenario({ profile: "team", adminToken: ADMIN_TOKEN });
  await api.fill("large", 2 * RECORDS, largestText);
  let reply;
  const deletion = exchange(server.url, "/admin/delete-room", {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    body: JSON.stringify({ room: "large" }),
  }).then((answer) => (reply = answer));
  const oldestSeqs = [];
  while (!reply) {
    expectOk(await api.say("other", `write ${oldestSeqs.length}`));
    oldestSeqs.push((await api.read("large", { limit: 1 })).oldest_seq);
  }
  expectOk(await deletion);
  expect(oldestSeqs.filter((seq) => seq > 1)).not.toEqual([]);
  expect(await api.read("large")).toMatchObject({ count: 0, head_seq: 2 * RECORDS });
  await server.restart({}, () => expectCountersTrue(server));
});
