import { readdirSync, readFileSync } from "node:fs";
import { capture } from "./lookup.ts";

/** A process's resident memory, in bytes. */
export function residentBytes(pid: number): { now: number; peak: number } {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const bytesOf = (field: string) =>
    Number(capture(status, new RegExp(`^${field}:\\s*(\\d+) kB`, "m"))) * 1024;
  return { now: bytesOf("VmRSS"), peak: bytesOf("VmHWM") };
}

/** The microseconds that a process's threads have spent on a core. */
export function cpuMicroseconds(pid: number): number {
  const nanosecondsOf = (thread: string) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanosecondsOf(thread), 0) / 1000;
}
