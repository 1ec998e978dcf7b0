import { readFileSync, readlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { hostname } from "node:os";
import { errorCode } from "../client/internal.ts";

/** Names one process for good: a pid is used again, but not with the same start time. */
export interface ProcessId {
  pid: number;
  started: string;
}

interface ProcessFacts extends ProcessId {
  parent: number;
  command: string;
}

/** Whether this system can tell which process started which. */
export const KNOWS_ANCESTORS = process.platform !== "win32";
/** When this process began, in milliseconds since 1970. */
export const LAUNCHED_AT = Date.now() - process.uptime() * 1000;
const MAX_ANCESTORS = 64;

/** The command line of a program that only starts another, such as the shell in which a host runs a hook. */
const LAUNCHER =
  /^(?:\S*\/)?-?(?:(?:a|ba|c|da|fi|k|tc|z)?sh|nu|pwsh|env|timeout|volta(?:-shim)?|mise|bunx|(?:node \S*\/)?(?:npm|npx|pnpm|yarn)(?:-cli)?(?:\.c?js)?)(?: |$)/;

/** A shell that a person types into. Looking past it would make all of their terminals into one agent. */
const INTERACTIVE_SHELL = /^\S+(?: -[il]+| --login)* *$/;

export function pidExists(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

function factsFromProc(pid: number): ProcessFacts | undefined {
  try {
    const read = (file: string): string => readFileSync(`/proc/${file}`, "utf8");
    const stat = read(`${pid}/stat`);
    // proc(5) gives the fields. They follow the program's name, which may itself hold ") ".
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (fields[0] === "Z") return undefined;
    // The start time counts from the last boot, so it is unique only together with that boot's id.
    const started = `${read("sys/kernel/random/boot_id").slice(0, 8)}${fields[19]}`;
    return { pid, started, parent: Number(fields[1]), command: read(`${pid}/cmdline`).replaceAll("\0", " ") };
  } catch {
    // It has ended, or it is hidden from this user.
    return undefined;
  }
}

export function factsFromPs(pid: number): ProcessFacts | undefined {
  // This is loaded late, since on Linux a hook is quicker without it.
  const { spawnSync }: typeof import("node:child_process") = createRequire(import.meta.url)(
    "node:child_process",
  );
  const columns = ["ppid=", "stat=", "lstart=", "command="].flatMap((column) => ["-o", column]);
  // The locale and the time zone are fixed, so that every caller sees the same start time.
  const { stdout } = spawnSync("ps", ["-ww", "-p", String(pid), ...columns], {
    encoding: "utf8",
    env: { PATH: "/bin:/usr/bin", LC_ALL: "C", TZ: "UTC" },
  });
  const [, parent, time, command = ""] =
    /^ *(\d+) +[^Z ]\S* +(\w+ +\w+ +\d+ [\d:]+ \d+) +(.*)/.exec(stdout) ?? [];
  return time ? { pid, started: time.replace(/\W/g, ""), parent: Number(parent), command } : undefined;
}

function factsOf(pid: number): ProcessFacts | undefined {
  if (process.platform === "linux") return factsFromProc(pid);
  if (!pidExists(pid)) return undefined;
  return KNOWS_ANCESTORS ? factsFromPs(pid) : { pid, started: "", parent: 0, command: "" };
}

export function isRunning({ pid, started }: ProcessId): boolean {
  return factsOf(pid)?.started === started;
}

export function thisProcess(): ProcessId {
  return { pid: process.pid, started: factsOf(process.pid)?.started ?? "" };
}

/** This process's parent, then its parent, and so on. */
export function* ancestors(): Generator<ProcessFacts> {
  let facts = KNOWS_ANCESTORS ? factsOf(process.ppid) : undefined;
  for (let count = 0; facts && count < MAX_ANCESTORS; count++) {
    yield facts;
    facts = factsOf(facts.parent);
  }
}

/** The program that wanted this one run: the nearest ancestor that is more than a launcher. */
export function hostProcess(): ProcessFacts | undefined {
  let found: ProcessFacts | undefined;
  for (found of ancestors())
    if (!LAUNCHER.test(found.command) || INTERACTIVE_SHELL.test(found.command)) break;
  return found;
}

/** Processes can check on each other only if this is the same for both. Each container has pids of its own. */
export function machineId(): string {
  return `${hostname()} ${process.platform === "linux" ? readlinkSync("/proc/self/ns/pid") : ""}`.trim();
}
