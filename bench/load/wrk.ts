import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { PROJECT } from "../harness/checkout.ts";
import { itemAt } from "../harness/lookup.ts";
import { pinned } from "../harness/machine.ts";
import { track } from "../harness/resources.ts";
import type { Contender, Sample } from "../harness/rounds.ts";
import { type Endless, take } from "../traffic/sequences.ts";
import { HEALTH_PATH, type Request } from "./connection.ts";

const SCRIPT = join(PROJECT, "bench/load/paths.lua");
const CONNECTIONS = "64";

const FIRST_GUESS_PER_SECOND = 10_000;
/** How many times faster than its best so far a server can get before its requests run out. */
const HEADROOM = 4;

/** The last line that paths.lua prints. */
interface WrkSummary {
  sent: number;
  answered: number;
  refused: number;
  firstRefusal: string;
  socketErrors: number;
  elapsedSeconds: number;
}

function asLine(request: Request): string {
  if (typeof request === "string") return request;
  return request.body ? `${request.path}\t${request.body}` : request.path;
}

async function runWrk(url: string, paths: Request[], seconds: number): Promise<Sample & { sent: number }> {
  const flags = [
    "--threads=1",
    `--connections=${CONNECTIONS}`,
    `--duration=${seconds}s`,
    "--timeout=10s",
    `--script=${SCRIPT}`,
  ];
  const command = pinned("load", ["wrk", ...flags, url, "--", HEALTH_PATH, CONNECTIONS]);
  const wrk = track(spawn("taskset", command, { stdio: ["pipe", "pipe", "inherit"] }));
  // If wrk quits before reading its input, the exit code below says so.
  wrk.stdin.on("error", () => {}).end(paths.map(asLine).join("\n"));
  const [output, [exitCode]] = await Promise.all([text(wrk.stdout), once(wrk, "exit")]);
  if (exitCode !== 0) throw new Error(`wrk exited with code ${exitCode}`);

  const summary: WrkSummary = JSON.parse(itemAt(output.trimEnd().split("\n"), -1));
  return { value: summary.answered / summary.elapsedSeconds, fault: faultOf(summary), sent: summary.sent };
}

function faultOf({ answered, refused, firstRefusal, socketErrors }: WrkSummary): string | undefined {
  if (refused > 0) return `${refused} refused, the first with ${firstRefusal}`;
  if (socketErrors > 0) return `${socketErrors} socket errors`;
  return answered > 0 ? undefined : "no answers";
}

/**
 * Requests a second, repeating the same paths. For a server that does the same work for a repeated request.
 */
export function repeatingLoad(url: string, paths: Request[]): Contender {
  return (seconds) => runWrk(url, paths, seconds);
}

/**
 * Requests a second, each turn going on where the last one stopped. The paths are made before a
 * turn starts, so neither their texts nor their signatures take time from wrk.
 */
export function advancingLoad(url: string, paths: Endless<Request>): Contender {
  let unsent: Request[] = [];
  let bestPerSecond = FIRST_GUESS_PER_SECOND;
  return async (seconds) => {
    const needed = Math.ceil(bestPerSecond * seconds * HEADROOM);
    unsent = unsent.concat(take(paths, needed - unsent.length));
    const { value, fault, sent } = await runWrk(url, unsent, seconds);
    const ranOut = sent > unsent.length;
    unsent = unsent.slice(sent);
    bestPerSecond = Math.max(bestPerSecond, value);
    return { value, fault: ranOut ? "the prepared requests ran out" : fault };
  };
}
