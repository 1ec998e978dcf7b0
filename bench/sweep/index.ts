import { figure, yesOrNo } from "../harness/checks.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { type Contender, medianOf, medianRatio } from "../harness/rounds.ts";
import type { Group, Row } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { cpuMicroseconds } from "../harness/usage.ts";
import { type Connection, withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { repeatFor, SHORT_TURN } from "../load/timing.ts";
import type { Case, Job, RequestJob, Run } from "./case.ts";
import { FAN_OUT_CASES } from "./fan-out.ts";
import { NOTE_CASES } from "./notes.ts";
import { READ_CASES } from "./reads.ts";
import { WRITE_CASES } from "./writes.ts";

interface SweepRow extends Row {
  sizes: string;
}

const GROWTH = 10;
/** Allows for noise and for the processor's caches. */
const LINEAR_WITHIN = 1.25;
const CONNECTIONS = 16;
/** Turns are short, and the time that V8 spends compiling would count as the cost of their requests. */
const COMPILING_SECONDS = 1;

function requesting(request: RequestJob["request"]): Run {
  let serial = 0;
  return (url, seconds, start) =>
    withConnections(url, CONNECTIONS, async (connections) => {
      const first = serial;
      const keepBusy = (connection: Connection) =>
        repeatFor(seconds, async () => void (await connection.send(request(serial++))));
      start();
      await Promise.all(connections.map(keepBusy));
      return serial - first;
    });
}

/** Microseconds of the server's processor time for each operation. A slow load generator cannot add to it. */
async function serverCost(job: Job, profileDir?: string): Promise<Contender> {
  const { fill = [], settings } = job;
  const run = "run" in job ? job.run : requesting(job.request);
  const { url, pid } = await startTechnocore({ root: makeTempDirectory(), settings, profileDir });
  await sendAll(url, fill);
  await run(url, COMPILING_SECONDS, () => {});
  return async (seconds) => {
    let before = 0;
    const operations = await run(url, seconds * SHORT_TURN, () => {
      before = cpuMicroseconds(pid);
    });
    return { value: (cpuMicroseconds(pid) - before) / operations };
  };
}

function rowOf({ id, work, size: [usual, unit], at }: Case): SweepRow {
  return {
    id: `sweep-${id}`,
    work,
    sizes: `${figure(usual)} → ${figure(usual * GROWTH)} ${unit}`,
    setUp: async ({ profileDir }) => ({
      usual: await serverCost(at(usual)),
      tenfold: await serverCost(at(usual * GROWTH), profileDir),
    }),
  };
}

/** What each kind of request costs the server, and how that grows with its size. */
export const sweep: Group<SweepRow> = {
  name: "sweep",
  isOptional: true,
  rows: [...READ_CASES, ...WRITE_CASES, ...NOTE_CASES, ...FAN_OUT_CASES].map(rowOf),

  cells({ sizes }, rounds) {
    const growth = medianRatio(rounds, "tenfold", "usual");
    return {
      sizes,
      "usual, µs of CPU": figure(medianOf(rounds, "usual")),
      "ten times, µs of CPU": figure(medianOf(rounds, "tenfold")),
      growth: growth.toFixed(1),
      "at most linear": yesOrNo(growth <= GROWTH * LINEAR_WITHIN),
    };
  },
};
