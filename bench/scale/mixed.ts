import { setTimeout as sleep } from "node:timers/promises";
import { atLeast, atMost, type CheckedRow, worstOf } from "../harness/checks.ts";
import { capture, itemAt } from "../harness/lookup.ts";
import { type Contenders, percentile, type Sample } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { residentBytes } from "../harness/usage.ts";
import { sendAtRate } from "../load/arrivals.ts";
import { type Connection, HEALTH_PATH, withConnections } from "../load/connection.ts";
import { repeatFor } from "../load/timing.ts";
import { serveStore } from "../stores/copies.ts";
import { mixedRequests } from "../traffic/mix.ts";
import { roomNames } from "../traffic/names.ts";
import { take } from "../traffic/sequences.ts";
import { admitWaiters } from "../traffic/waits.ts";
import { exportFullRoom } from "./full-room.ts";

const PER_SECOND = 7000;
const WAITERS = 2000;
const CONNECTIONS = 256;
/** Turns are this much longer than asked, so that notes expire in the turn that wrote them. */
const LONG_TURN = 2;
/** The last replies arrive after the schedule has ended, so the rate can only come close to it. */
const MIN_SHARE_OF_RATE = 0.99;
const EXPORT_INTERVAL_MS = 1000;
/** Each turn opens all its connections anew, which is no part of the mix. Latency counts after this. */
const LEAD_IN_SECONDS = 1;

const lastSeqOf = (body: string): string => capture(body, /"last_seq": ?(\d+)/);

/** Waits on a room, again after each answer, until the connection is closed. */
async function follow(connection: Connection, room: string, firstSeq: string): Promise<never> {
  for (let since = firstSeq; ; ) {
    const body = await connection.send(`/r/${room}?since=${since}&wait=10&format=json`);
    if (/"wait_held": ?false/.test(body)) throw new Error("a waiter was not held");
    since = lastSeqOf(body);
  }
}

/** Runs `work` while each waiter follows a room of its own. */
function amongWaiters<T>(url: string, work: () => Promise<T>): Promise<T> {
  const rooms = roomNames(WAITERS);
  return withConnections(url, WAITERS + 1, async ([probe, ...waiters]) => {
    const heads = await Promise.all(
      waiters.map((each, index) => each.send(`/r/${rooms[index]}?limit=1&format=json`)),
    );
    const following = waiters.map((each, index) =>
      follow(each, itemAt(rooms, index), lastSeqOf(itemAt(heads, index))),
    );
    return Promise.race([probe.send(HEALTH_PATH).then(work), ...following]);
  });
}

function exportRepeatedly(url: string, seconds: number): Promise<unknown> {
  return repeatFor(seconds, () => Promise.all([exportFullRoom(url), sleep(EXPORT_INTERVAL_MS)]));
}

async function setUp({ scale, profileDir }: RowOptions): Promise<Contenders> {
  // The slots of one turn's waiters may not be free yet when the next turn's arrive.
  const settings = admitWaiters(2 * WAITERS);
  const { url, pid, shape, writes } = await serveStore({ scale, settings, profileDir, isWarm: true });
  const endless = mixedRequests(shape, writes);

  async function p99(turnSeconds: number): Promise<Sample> {
    const seconds = LEAD_IN_SECONDS + turnSeconds * LONG_TURN;
    const requests = take(endless, PER_SECOND * seconds);
    const [{ latenciesMs, serverErrors, answeredPerSecond }] = await amongWaiters(url, () =>
      withConnections(url, CONNECTIONS, (connections) =>
        Promise.all([sendAtRate(connections, requests, PER_SECOND), exportRepeatedly(url, seconds)]),
      ),
    );
    const counted = latenciesMs.slice(LEAD_IN_SECONDS * PER_SECOND);
    return {
      value: percentile(counted, 0.99),
      details: { answeredPerSecond, serverErrors, peakMegabytes: residentBytes(pid).peak / 1e6 },
    };
  }
  return { p99 };
}

export const MIXED_ROW: CheckedRow = {
  id: "mixed",
  work: "the mix arriving at 7,000 a second, with 2,000 waiters, trims, expiry and exports",
  checks: [
    atLeast("answeredPerSecond", PER_SECOND * MIN_SHARE_OF_RATE, "a second"),
    atMost("p99", 25, "ms p99"),
    atMost("serverErrors", 0, "5xx", worstOf),
    atMost("peakMegabytes", 300, "MB resident", worstOf),
  ],
  setUp,
};
