import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, statfsSync } from "node:fs";
import { cpus, release, tmpdir, totalmem, type } from "node:os";
import { inCheckout } from "./checkout.ts";
import { capture } from "./lookup.ts";

/** The measured server runs on one core, and the load generator on the other. */
export type Core = "server" | "load" | "both";

const TOOL_PACKAGES = { wrk: "wrk", taskset: "util-linux" };
const TMPFS_MAGIC = 0x01021994;

const coreNumbers: Record<Core, string> = { server: "", load: "", both: "" };

/** The cores that this process may use. In a container they need not start at 0. */
function allowedCores(): string[] {
  const list = capture(readFileSync("/proc/self/status", "utf8"), /^Cpus_allowed_list:\s*(.*)$/m);
  return list.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => String(first + offset));
  });
}

/**
 * Chooses the two cores and moves this process off the server's.
 * @throws if a tool or the second core is missing.
 */
export function prepareMachine(): void {
  for (const [tool, debianPackage] of Object.entries(TOOL_PACKAGES)) {
    if (spawnSync(tool, ["--version"]).error) {
      throw new Error(`${tool} is not on the PATH; on Debian, run: apt install ${debianPackage}`);
    }
  }
  const [server, load] = allowedCores();
  if (!load) throw new Error("two cores are needed, one for the server and one for the load; found one");
  Object.assign(coreNumbers, { server, load, both: `${server},${load}` });
  moveTo("load");
}

/** Pins every thread of this process. */
export function moveTo(core: Core): void {
  execFileSync("taskset", ["--all-tasks", "--cpu-list", "--pid", coreNumbers[core], String(process.pid)]);
}

/** The arguments with which `taskset` runs `command` on one core. */
export function pinned(core: Core, command: string[]): string[] {
  return ["--cpu-list", coreNumbers[core], ...command];
}

/** The hardware and versions that the figures belong to. */
export function describeMachine(): string {
  const { version }: { version: string } = JSON.parse(readFileSync(inCheckout("package.json"), "utf8"));
  const [, wrkVersion] = spawnSync("wrk", ["--version"], { encoding: "utf8" }).stdout.split(" ");
  const hardware = `${cpus()[0]?.model}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const caveat = statfsSync(tmpdir()).type === TMPFS_MAGIC ? ", data on tmpfs (syncs cost nothing)" : "";
  const software = `Node ${process.versions.node}, wrk ${wrkVersion}, Technocore ${version}`;
  return `${hardware}${caveat}; ${type()} ${release()}, ${software}.`;
}
