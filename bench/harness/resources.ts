// Every child process and temporary directory is registered here, so that none outlives the run.

import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";

const STOP_GRACE_MS = 10_000;

const running: Set<ChildProcess> = new Set();
const rowDirectories: string[] = [];
const runDirectories: string[] = [];
const releases: (() => unknown)[] = [];

/** Registers a new process, which is then stopped when the row ends. */
export function track<Child extends ChildProcess>(child: Child): Child {
  running.add(child);
  return child.once("exit", () => running.delete(child));
}

/** Sends SIGTERM before SIGKILL, because Node writes a CPU profile only on an orderly exit. */
export async function stopProcess(child: ChildProcess): Promise<void> {
  if (!running.has(child)) return;
  const deadline = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
  child.kill("SIGTERM");
  await once(child, "exit");
  clearTimeout(deadline);
}

/** The directory is removed when the row ends, or with `outlastsRow` when the run does. */
export function makeTempDirectory({ outlastsRow = false }: { outlastsRow?: boolean } = {}): string {
  const directory = mkdtempSync(join(tmpdir(), "technocore-bench-"));
  (outlastsRow ? runDirectories : rowDirectories).push(directory);
  return directory;
}

function removeDirectories(directories: string[]): void {
  // A server that was just killed can still be creating a file, hence the retries.
  for (const directory of directories.splice(0)) {
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Registers the clean-up of any other resource, to run when the row ends. */
export function onRelease(release: () => unknown): void {
  releases.push(release);
}

/** Resolves once everything made for a row is gone. */
export async function releaseResources(): Promise<void> {
  await Promise.all(releases.splice(0).map((release) => release()));
  await Promise.all([...running].map(stopProcess));
  removeDirectories(rowDirectories);
}

process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
  removeDirectories([...rowDirectories, ...runDirectories]);
});

// Left alone, these signals would end the process without an `exit` event.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
