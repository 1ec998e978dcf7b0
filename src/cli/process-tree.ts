import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

interface Process {
  pid: number;
  parent: number;
  /** The leader of its session, or where `ps` cannot tell, of its process group. */
  leader: number;
  hasMarker: boolean;
}

const POLL_MS = 25;

/**
 * A command and its descendants. A process is a member if its parent or session leader is one, or if its
 * environment has the variable `marker`. All three tests are needed, since a process can outlive its parent,
 * start a session or clear its environment.
 */
export class ProcessTree {
  readonly #marker: string;
  readonly #root: number | undefined;
  /** The result of the last scan, kept so that orphans are still found. */
  #members: Set<number>;

  constructor(marker: string, root: number | undefined) {
    this.#marker = marker;
    this.#root = root;
    this.#members = new Set(root === undefined ? [] : [root]);
  }

  /** @returns whether any process was left. */
  signal(signal: NodeJS.Signals | 0): boolean {
    if (process.platform === "win32") {
      // Windows has no signals, and finds a tree only through its root.
      const args = ["/T", "/F", "/PID", String(this.#root)];
      return spawnSync("taskkill", args, { stdio: "ignore" }).status === 0;
    }
    const members = this.#scan();
    for (const pid of members) {
      try {
        process.kill(pid, signal);
      } catch {
        // It has just ended, or it is another user's and can only be waited for.
      }
    }
    return members.size > 0;
  }

  /** Sends `signal`, then SIGKILL once `graceMs` have passed. Resolves when no process is left. */
  async end(graceMs: number, signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    const killAt = performance.now() + graceMs;
    let wasAlive = this.signal(graceMs > 0 ? signal : "SIGKILL");
    // A scan can miss the child of a process that forks and exits meanwhile, so two in a row must find nothing.
    for (;;) {
      if (wasAlive) await sleep(POLL_MS);
      const isAlive = this.signal(performance.now() < killAt ? 0 : "SIGKILL");
      if (!isAlive && !wasAlive) return;
      wasAlive = isAlive;
    }
  }

  #scan(): Set<number> {
    const all = process.platform === "linux" ? listFromProc(this.#marker) : listFromPs(this.#marker);
    const known = this.#members;
    const members = new Set<number>();
    const belongs = ({ pid, parent, leader, hasMarker }: Process): boolean =>
      hasMarker || known.has(pid) || leader === this.#root || members.has(parent) || members.has(leader);
    for (let size = -1; size < members.size; ) {
      size = members.size;
      for (const each of all) if (belongs(each)) members.add(each.pid);
    }
    this.#members = members;
    return members;
  }
}

function listFromProc(marker: string): Process[] {
  const read = (pid: string, file: string): string => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "latin1");
    } catch {
      // It has just ended, or it is another user's.
      return "";
    }
  };
  return readdirSync("/proc").flatMap((pid) => {
    const stat = /^\d+$/.test(pid) ? read(pid, "stat") : "";
    // proc(5) gives the fields. They follow the program's name, which may itself hold ") ".
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const [state, parent, leader, threads] = [
      fields[0],
      Number(fields[1]),
      Number(fields[3]),
      Number(fields[17]),
    ];
    // A process also shows as a zombie while only its main thread has ended.
    if (!stat || (state === "Z" && threads <= 1)) return [];
    return { pid: Number(pid), parent, leader, hasMarker: read(pid, "environ").includes(`${marker}=`) };
  });
}

function listFromPs(marker: string): Process[] {
  const withEnvironment = process.platform === "darwin" ? "-E" : "-e";
  const columns = ["pid=", "ppid=", "pgid=", "stat=", "command="].flatMap((column) => ["-o", column]);
  const listing = execFileSync("ps", ["-axww", withEnvironment, ...columns], {
    encoding: "latin1",
    maxBuffer: 256 * 1024 * 1024,
  });
  return Array.from(
    listing.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ](.*)$/gm),
    ([, pid, parent, leader, rest = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      leader: Number(leader),
      hasMarker: rest.includes(`${marker}=`),
    }),
  );
}
