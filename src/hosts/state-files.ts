import { mkdirSync, readFileSync, renameSync, statSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "../client/internal.ts";
import { parseObject } from "../protocol/json.ts";
import { pidExists } from "./processes.ts";

// Small private files that several processes share. They are not synced, since a hook must be quick and
// losing one only repeats a message or a step.

/** No holder needs a lock for this long, so an older one belongs to a process that is stuck or gone. */
const LOCK_LIFETIME_MS = 30_000;

/** A file's text, or `undefined` if there is no such file. */
export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** What {@link writeState} saved. A damaged file counts as absent. */
export function readState<State>(path: string): State | undefined {
  return parseObject(readIfPresent(path) ?? "") as State | undefined;
}

/** Replaces a file in one step, so that a reader never sees half of it. Only its owner can read it. */
export function writePrivately(path: string, text: string): void {
  const temporary = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(temporary, text, { mode: 0o600 });
  renameSync(temporary, path);
}

export function writeState(path: string, state: object): void {
  writePrivately(path, `${JSON.stringify(state, null, 2)}\n`);
}

/** Takes a lock unless a live process holds it. The file holds that process's pid. */
export function tryLock(path: string): boolean {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(path, String(process.pid), { flag: "wx", mode: 0o600 });
    return true;
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
  if (isLocked(path)) return false;
  // Processes that find the same stale lock take turns, or one could remove the lock that another has just made.
  const turn = `${path}.stale`;
  if (!tryLock(turn)) return false;
  try {
    if (isLocked(path)) return false;
    unlock(path);
    return tryLock(path);
  } finally {
    unlock(turn);
  }
}

export function isLocked(path: string): boolean {
  const holder = readIfPresent(path);
  const ageMs = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  // The file is empty for a moment after it is made.
  return holder !== undefined && Math.abs(ageMs) < LOCK_LIFETIME_MS && (!holder || pidExists(Number(holder)));
}

export function unlock(path: string): void {
  try {
    unlinkSync(path);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}
