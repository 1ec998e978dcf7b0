import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { basename } from "node:path";
import { isatty } from "node:tty";
import {
  ANONYMOUS,
  errorCode,
  guardOf,
  type Lease,
  type Notes,
  notePlace,
  STOP_WORK_MS,
} from "../../client/internal.ts";
import { isPrivate } from "../../protocol/names.ts";
import type { Actions } from "../commands.ts";
import { report } from "../failure.ts";
import type { Orders } from "../lease-watchdog.ts";
import { ProcessTree } from "../process-tree.ts";
import { connect } from "../session.ts";

const MAX_HOLDER_CHARS = 100;

/** Resolves with the command's exit code once every process of its tree has ended. */
async function supervise(child: ChildProcess, tree: ProcessTree, lease: Lease): Promise<number> {
  let ending: Promise<void> | undefined;
  const end = (signal?: NodeJS.Signals): Promise<void> => {
    ending ??= tree.end(Math.min(STOP_WORK_MS, lease.remainingMs()), signal);
    return ending;
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
    // Ctrl-C at a terminal is only passed on, since an interactive program may keep running.
    process.on(signal, () =>
      ending || (signal === "SIGINT" && isatty(0)) ? tree.signal(signal) : end(signal),
    );
  }
  lease.signal.addEventListener("abort", () => void end());

  const [code, signal] = await once(child, "exit");
  await end();
  lease.signal.throwIfAborted();
  return code ?? 128 + constants.signals[signal as NodeJS.Signals];
}

function hasTerminal(): boolean {
  try {
    closeSync(openSync("/dev/tty", "r"));
    return true;
  } catch {
    return false;
  }
}

async function describeHolder(notes: Notes, ns: string, key: string): Promise<string> {
  const held = `someone else holds the lease ${notePlace(ns, key).label}`;
  const note = await notes.get(ns, key);
  if (note)
    return `${held}: ${JSON.stringify(note.value.slice(0, MAX_HOLDER_CHARS))}. Add --wait to wait for it.`;
  const guard = guardOf({ ns, key });
  const remedy =
    isPrivate(ns) || isPrivate(key)
      ? ""
      : ` If you know that it is dead, run "technocore note delete ${guard.ns} ${guard.key}".`;
  return `${held}: its note is gone, but its last holder may still run. Add --wait to wait for it.${remedy}`;
}

export const actions: Actions<"lease"> = {
  async lease(flags, { ns, key, command: [program = "", ...args] }) {
    const client = connect(flags);
    const { notes } = client;
    let instructWatchdog = (): void => {};
    const lease = await notes.lease(ns, key, {
      ttlSeconds: flags.ttl,
      wait: flags.wait,
      holder: `${(await client.name()) ?? ANONYMOUS} (${basename(program)}, pid ${process.pid})`,
      onRenew: () => instructWatchdog(),
    });
    if (!lease) throw new Error(await describeHolder(notes, ns, key));

    const watchdog = spawn(
      process.execPath,
      [createRequire(import.meta.url).resolve("../lease-watchdog.js")],
      {
        detached: true,
        stdio: ["pipe", "pipe", "ignore"],
        windowsHide: true,
      },
    );
    // Each lease has its own variable, so that a command under two leases carries both.
    const marker = `TECHNOCORE_LEASE_${randomBytes(8).toString("hex")}`;
    let child: ChildProcess | undefined;
    instructWatchdog = (): void => {
      const killAt = Number(process.hrtime.bigint()) / 1e6 + lease.remainingMs();
      watchdog.stdin.write(
        `${JSON.stringify({ marker, pid: child?.pid, killAt, graceMs: STOP_WORK_MS } satisfies Orders)}\n`,
      );
    };
    // If the watchdog is killed, this process still ends the command in time.
    watchdog.stdin.on("error", () => {});

    try {
      await Promise.race([once(watchdog.stdout, "data"), once(watchdog, "exit")]);
      if (watchdog.exitCode !== null)
        throw new Error("the lease's watchdog did not start. Check NODE_OPTIONS.");
      lease.signal.throwIfAborted();
      instructWatchdog();
      child = spawn(program, args, {
        stdio: "inherit",
        // A new session makes the command's processes easier to find, but has no terminal.
        detached: process.platform !== "win32" && !hasTerminal(),
        env: { ...process.env, TECHNOCORE_LEASE_TOKEN: String(lease.token), [marker]: "1" },
      });
      instructWatchdog();
      process.exitCode = await supervise(child, new ProcessTree(marker, child.pid), lease);
    } catch (error) {
      if (!child || child.pid !== undefined) throw error;
      throw new Error(`cannot run ${program} (${errorCode(error)}). Check its name and the PATH.`);
    } finally {
      watchdog.kill("SIGKILL");
      // The lease expires anyway, so a failed release does not change the exit code.
      await lease.release().catch(report);
    }
  },
};
