import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pacer } from "../../src/client/core/pacer.ts";
import { LeaseLostError, TechnocoreClient } from "../../src/client/index.ts";
import { clientOf, numbered, until } from "../support/client.ts";
import { startProxy } from "../support/proxy.ts";
import { startServer } from "../support/server.ts";

const DAY_SECONDS = 86_400;

test("after a delete the holder hears at once, and the next waits for its release", async () => {
  const { notes } = clientOf(await startServer());
  const first = await notes.lease("jobs", "a", { ttlSeconds: 3000 });
  await notes.delete("jobs", "a");
  const second = notes.lease("jobs", "a");
  await until(() => first.signal.aborted);
  expect(first.signal.reason).toBeInstanceOf(LeaseLostError);
  expect(await Promise.race([second, sleep(300, "not yet")])).toBe("not yet");
  await first.release();
  expect((await second).token).toBeGreaterThan(first.token);
  await (await second).release();
});

test.each([
  ["an ample budget", {}],
  ["a tight budget", { rateWrite: 30 }],
])("under %s, a holder that is cut off hears of it before the next starts", async (_, settings) => {
  const [server, network] = [await startServer(settings), {}];
  const holder = clientOf(await startProxy(server, () => network.fault));
  const first = await holder.notes.lease("jobs", "a", { ttlSeconds: 1 });
  network.fault = "drop request";
  const { notes } = clientOf(server);
  await notes.delete("jobs", "a");
  const second = await notes.lease("jobs", "a");
  expect([first.signal.aborted, first.remainingMs(), second.signal.aborted]).toEqual([true, 0, false]);
  await second.release();
});

test("a renewal does not queue behind other writes", async () => {
  const client = clientOf(await startServer(), { minWriteIntervalMs: 250 });
  const lease = await client.notes.lease("jobs", "a", { ttlSeconds: 1.5 });
  await Promise.all(numbered("m", 8).map((text) => client.rooms.post("ops", text)));
  expect(lease.signal.aborted).toBe(false);
  await lease.release();
});

test("the queue pays for an urgent request, so the budget's slack is never used up", async () => {
  const pacer = new Pacer(() => ({ intervalMs: 50, burst: 2 }));
  const startedAt = performance.now();
  const queued = Promise.all([1, 2, 3].map(() => pacer.turn(undefined)));
  for (let count = 0; count < 4; count++) await pacer.turn(undefined, true);
  await queued;
  expect(performance.now() - startedAt).toBeGreaterThan(4 * 50);
});

test("a lease and a time-out of 60 days overflow no timer", async () => {
  const proxy = await startProxy(await startServer({ idleSeconds: 0 }), () => "delay reply");
  const { notes } = clientOf(proxy, { requestTimeoutMs: 60 * DAY_SECONDS * 1000 });
  const lease = await notes.lease("jobs", "a", { ttlSeconds: 60 * DAY_SECONDS });
  await sleep(100);
  expect(await notes.get("jobs", "a")).toMatchObject({
    rev: lease.token,
    value: expect.stringContaining(`(pid ${process.pid})`),
  });
  expect(lease.signal.aborted).toBe(false);
  await lease.release();
});

test("twenty holders on one address keep their leases", async () => {
  const { url } = await startServer({ profile: "team" });
  const leases = await Promise.all(
    numbered("job-", 20).map((key) =>
      new TechnocoreClient({ baseUrl: url }).notes.lease("jobs", key, { ttlSeconds: 2 }),
    ),
  );
  await sleep(2200);
  expect(leases.filter(({ signal }) => signal.aborted)).toEqual([]);
  await Promise.all(leases.map((lease) => lease.release()));
});
