import { setTimeout as sleep } from "node:timers/promises";
import { httpFloor } from "../floors/http.ts";
import { atLeast, atMost, type CheckedRow, figure, worstOf } from "../harness/checks.ts";
import { capture, itemAt } from "../harness/lookup.ts";
import { type Contenders, medianOf, medianRatio, percentile, type Sample } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { residentBytes } from "../harness/usage.ts";
import { sendAtRate } from "../load/arrivals.ts";
import { type Connection, HEALTH_PATH, withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { repeatFor } from "../load/timing.ts";
import { serveStore } from "../stores/copies.ts";
import { mixedRequests } from "../traffic/mix.ts";
import { roomNames } from "../traffic/names.ts";
import { take } from "../traffic/sequences.ts";
import { admitWaiters } from "../traffic/waits.ts";
import { exportFullRoom } from "./full-room.ts";

const FIRST_PER_SECOND = 3000;
/** Each rate that is tried is this many times the one before. */
const RATE_STEP = 1.2;
const LONGEST_P99_MS = 25;
/** How many real replies the size of the floor's body is averaged over. */
const SAMPLE_SIZE = 1000;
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

  /** @returns the p99 in milliseconds, or infinity if the server did not keep up or failed a request. */
  async function p99At(perSecond: number, turnSeconds: number): Promise<number> {
    const seconds = LEAD_IN_SECONDS + turnSeconds * LONG_TURN;
    const requests = take(endless, perSecond * seconds);
    const [{ latenciesMs, serverErrors, answeredPerSecond }] = await amongWaiters(url, () =>
      withConnections(url, CONNECTIONS, (connections) =>
        Promise.all([sendAtRate(connections, requests, perSecond), exportRepeatedly(url, seconds)]),
      ),
    );
    if (serverErrors > 0 || answeredPerSecond < perSecond * MIN_SHARE_OF_RATE)
      return Number.POSITIVE_INFINITY;
    return percentile(latenciesMs.slice(LEAD_IN_SECONDS * perSecond), 0.99);
  }

  // Each turn begins where the last one ended, and steps up until a rate fails, or down until one holds.
  let start = FIRST_PER_SECOND;
  async function highestRate(seconds: number): Promise<Sample> {
    const holds = async (rate: number): Promise<boolean> =>
      (await p99At(Math.round(rate), seconds)) <= LONGEST_P99_MS;
    let rate = start;
    if (await holds(rate)) while (await holds(rate * RATE_STEP)) rate *= RATE_STEP;
    else
      do rate /= RATE_STEP;
      while (rate > FIRST_PER_SECOND / 4 && !(await holds(rate)));
    start = rate;
    const fault = rate > FIRST_PER_SECOND / 4 ? undefined : "no rate held";
    return { value: rate, fault, details: { peakMegabytes: residentBytes(pid).peak / 1e6 } };
  }

  const paths = take(endless, SAMPLE_SIZE);
  return { ours: highestRate, floor: await httpFloor({ paths, ...(await sendAll(url, paths, 1)) }) };
}

export const MIXED_ROW: CheckedRow = {
  id: "mixed",
  work: "the highest rate of the mix with a p99 of 25 ms, among 2,000 waiters, trims, expiry and exports",
  checks: [
    (rounds) => {
      const verdict = atLeast("ours", 0.2, "of the floor", () => medianRatio(rounds, "ours", "floor"))(
        rounds,
      );
      return { ...verdict, measured: `${figure(medianOf(rounds, "ours"))} a second, ${verdict.measured}` };
    },
    atMost("peakMegabytes", 300, "MB resident", worstOf),
  ],
  setUp,
};
