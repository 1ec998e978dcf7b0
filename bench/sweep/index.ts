import { figure, yesOrNo } from "../harness/checks.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { type Contender, medianOf, medianRatio } from "../harness/rounds.ts";
import type { Group, Row } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { cpuMicroseconds } from "../harness/usage.ts";
import { type Connection, withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { repeatFor, SHORT_TURN } from "../load/timing.ts";
import { AGENT_CASES } from "./agents.ts";
import type { Caller, Case, Job, RequestJob, Run } from "./case.ts";
import { FAN_OUT_CASES } from "./fan-out.ts";
import { NOTE_CASES } from "./notes.ts";
import { READ_CASES } from "./reads.ts";
import { TEAM_CASES } from "./team.ts";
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

function calling({ operate }: Caller): Run {
  let serial = 0;
  return async (_url, seconds, start) => {
    start();
    return (await repeatFor(seconds, () => operate(serial++))).length;
  };
}

async function prepare(job: Job, url: string): Promise<{ run: Run; caller?: Caller }> {
  if ("run" in job) return job;
  if ("request" in job) return { run: requesting(job.request) };
  const caller = await job.open(url);
  return { run: calling(caller), caller };
}

/** Microseconds of processor time for each operation. A slow load generator cannot add to it. */
async function cost(job: Job, profileDir?: string): Promise<Contender> {
  const { fill = [], settings } = job;
  const { url, pid } = await startTechnocore({ root: makeTempDirectory(), settings, profileDir });
  await sendAll(url, fill);
  const { run, caller } = await prepare(job, url);
  const spent = () => cpuMicroseconds(pid) + (caller?.cpuMicroseconds() ?? 0);
  await run(url, COMPILING_SECONDS, () => {});
  return async (seconds) => {
    let before = 0;
    const operations = await run(url, seconds * SHORT_TURN, () => {
      before = spent();
    });
    return { value: (spent() - before) / operations };
  };
}

function rowOf({ id, work, size: [usual, unit], at }: Case): SweepRow {
  return {
    id: `sweep-${id}`,
    work,
    sizes: `${figure(usual)} → ${figure(usual * GROWTH)} ${unit}`,
    setUp: async ({ profileDir }) => ({
      usual: await cost(at(usual)),
      tenfold: await cost(at(usual * GROWTH), profileDir),
    }),
  };
}

/** What each kind of request, tool and command costs, and how that grows with its size. */
export const sweep: Group<SweepRow> = {
  name: "sweep",
  isOptional: true,
  rows: [...READ_CASES, ...WRITE_CASES, ...NOTE_CASES, ...FAN_OUT_CASES, ...TEAM_CASES, ...AGENT_CASES].map(
    rowOf,
  ),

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
