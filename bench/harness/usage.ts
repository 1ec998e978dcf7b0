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

/** The same for all the children of this process that have ended, to the nearest tick of 10 ms. */
export function childrenCpuMicroseconds(): number {
  const afterName = readFileSync("/proc/self/stat", "utf8")
    .replace(/^.*\) /, "")
    .split(" ");
  const [user, system] = afterName.slice(13, 15);
  return (Number(user) + Number(system)) * 10_000;
}
