import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { atMost, type CheckedRow, figure, type Verdict, worstOf } from "../harness/checks.ts";
import { itemAt } from "../harness/lookup.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { medianOf, type Round, type Sample } from "../harness/rounds.ts";
import { type Connection, HEALTH_PATH, withConnections } from "../load/connection.ts";
import { time } from "../load/timing.ts";
import { type ServedStore, serveStore } from "../stores/copies.ts";
import { LOBBY } from "../traffic/names.ts";
import { runCommand } from "./command.ts";

const PAUSE_MS = 1;

/** One whole backup, while one connection writes and another asks for what needs only the event loop. */
async function backUpWhileServing({ url, root, writes }: ServedStore, file: string): Promise<Sample> {
  let isRunning = true;
  async function slowestAnswer(connection: Connection, nextRequest: () => string): Promise<number> {
    let slowestMs = 0;
    while (isRunning) {
      slowestMs = Math.max(slowestMs, await time(() => connection.send(nextRequest())));
      await sleep(PAUSE_MS);
    }
    return slowestMs;
  }
  const [{ result, seconds }, stallMs, writeMs] = await withConnections(url, 2, (connections) =>
    Promise.all([
      runCommand<{ bytes: number }>(["backup", file, "--root", root]).finally(() => {
        isRunning = false;
      }),
      slowestAnswer(connections[0], () => HEALTH_PATH),
      slowestAnswer(itemAt(connections, 1), () => `${writes.say(LOBBY)}?ack=1`),
    ]),
  );
  await rm(file);
  return { value: stallMs, details: { seconds, megabytes: result.bytes / 1e6, writeMs } };
}

function stallAndDuration(rounds: Round[]): Verdict {
  const stall = atMost("ours", 50, "ms", worstOf)(rounds);
  const [megabytes, seconds] = ["megabytes", "seconds"].map((name) => figure(medianOf(rounds, name)));
  const slowestWrite = figure(worstOf(rounds, "writeMs"));
  return {
    ...stall,
    measured: `${stall.measured} (${megabytes} MB in ${seconds} s; slowest write ${slowestWrite} ms)`,
  };
}

export const BACKUP_ROW: CheckedRow = {
  id: "backup",
  work: "longest stall during a backup of the large store, under writes",
  checks: [stallAndDuration],
  async setUp(options) {
    const server = await serveStore(options);
    const file = join(makeTempDirectory(), "backup");
    return { ours: () => backUpWhileServing(server, file) };
  },
};
