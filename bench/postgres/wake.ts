import { setTimeout as sleep } from "node:timers/promises";
import { itemAt } from "../harness/lookup.ts";
import { type Contenders, median } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { type Connection, withConnections } from "../load/connection.ts";
import { repeatFor, time } from "../load/timing.ts";
import { LOBBY } from "../traffic/names.ts";
import { nextWake } from "../traffic/waits.ts";
import { Writes } from "../traffic/writes.ts";
import { startNodes } from "./nodes.ts";

/** Time for the wait to reach the server. A write that came first would skip the notification being timed. */
const PARKING_MS = 3;

/** The time includes the write's own sync. */
export async function crossNodeWake({ profileDir }: RowOptions): Promise<Contenders> {
  const nodes = await startNodes(2, profileDir);
  const writing = itemAt(nodes, 0);
  const waiting = itemAt(nodes, 1);
  const writes = new Writes();

  async function wakeOnce(writer: Connection, waiter: Connection): Promise<number> {
    const { wait, write, expected } = await nextWake(waiting.url, LOBBY, writes);
    const woken = waiter.send(wait);
    await Promise.race([woken, sleep(PARKING_MS)]);
    const [elapsedMs] = await Promise.all([time(() => woken), writer.send(write)]);
    if (!(await woken).includes(expected)) throw new Error("the waiter did not get the message");
    return elapsedMs;
  }

  return {
    async p99(seconds) {
      const timesMs = await withConnections(writing.url, 1, ([writer]) =>
        withConnections(waiting.url, 1, ([waiter]) => repeatFor(seconds, () => wakeOnce(writer, waiter))),
      );
      const value = itemAt(
        timesMs.toSorted((a, b) => a - b),
        Math.ceil(timesMs.length * 0.99) - 1,
      );
      return { value, details: { median: median(timesMs), wakes: timesMs.length } };
    },
  };
}
