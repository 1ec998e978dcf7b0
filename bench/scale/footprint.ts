import { atMost, type CheckedRow } from "../harness/checks.ts";
import type { SetUp } from "../harness/row.ts";
import type { ServerSettings } from "../harness/servers.ts";
import { residentBytes } from "../harness/usage.ts";
import { sendAll } from "../load/send.ts";
import { wakingLoad } from "../load/waiters.ts";
import { type ServedStore, serveStore, sharedStore } from "../stores/copies.ts";
import { LOBBY } from "../traffic/names.ts";
import { admitWaiters, nextWake } from "../traffic/waits.ts";

const WAITERS = 10_000;

/** The set-up of a row whose every turn needs a server that has done nothing yet. */
function withFreshServers(
  settings: ServerSettings,
  measure: (server: ServedStore, startMs: number) => number | Promise<number>,
): SetUp {
  return async ({ scale, profileDir }) => {
    await sharedStore(scale);
    async function ours() {
      const start = performance.now();
      const server = await serveStore({ scale, settings, profileDir });
      await sendAll(server.url, [`/r/${LOBBY}`]);
      const startMs = performance.now() - start;
      try {
        return { value: await measure(server, startMs) };
      } finally {
        await server.stop();
      }
    }
    return { ours };
  };
}

/** Waking them afterwards proves that every one was held. */
async function kilobytesPerWaiter({ url, pid, writes }: ServedStore): Promise<number> {
  const before = residentBytes(pid).now;
  let grown = 0;
  function whileParked() {
    grown = residentBytes(pid).now - before;
  }
  await wakingLoad(url, WAITERS, async () => ({ ...(await nextWake(url, LOBBY, writes)), whileParked }))(0);
  return grown / WAITERS / 1000;
}

export const FOOTPRINT_ROWS: CheckedRow[] = [
  {
    id: "start",
    work: "start on the large store, to the first answer",
    checks: [atMost("ours", 2000, "ms")],
    setUp: withFreshServers({}, (_server, startMs) => startMs),
  },
  {
    id: "parked-waiters",
    work: "resident memory for each of 10,000 parked waiters",
    checks: [atMost("ours", 20, "KB")],
    setUp: withFreshServers(admitWaiters(WAITERS), kilobytesPerWaiter),
  },
];
