import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { cliPath } from "../harness/checkout.ts";
import { track } from "../harness/resources.ts";
import { PUBLIC_PROFILE } from "../harness/servers.ts";

/** Makes the command report its peak memory as it exits. Every thread reports the whole process's peak. */
const REPORT_PEAK =
  'data:text/javascript,import { writeSync } from "node:fs"; process.on("exit", () => writeSync(3, process.resourceUsage().maxRSS + " "))';

/** Runs a command of the CLI to its end. */
export async function runCommand<Output>(
  args: string[],
): Promise<{ result: Output; seconds: number; peakMegabytes: number }> {
  const start = performance.now();
  const child = track(
    spawn(process.execPath, ["--import", REPORT_PEAK, cliPath(), ...args, "--json"], {
      env: PUBLIC_PROFILE,
      stdio: ["ignore", "pipe", "inherit", "pipe"],
    }),
  );
  const [json, peaks, [code]] = await Promise.all([
    text(child.stdout as Readable),
    text(child.stdio[3] as Readable),
    once(child, "close"),
  ]);
  if (code !== 0) throw new Error(`${args[0]} exited with code ${code}`);
  const peakKibibytes = Math.max(...peaks.split(" ").map(Number));
  return {
    result: JSON.parse(json),
    seconds: (performance.now() - start) / 1000,
    peakMegabytes: (peakKibibytes * 1024) / 1e6,
  };
}
