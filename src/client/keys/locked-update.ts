import { randomUUID } from "node:crypto";
import {
  closeSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { TechnocoreError } from "../core/errors.ts";
import { errorCode, syncDirectory } from "./files.ts";

// The lock is a directory in which each contender creates a claim. A process that finds only its
// own claim holds the lock. It writes the new content into that claim and renames it over the file,
// which commits and unlocks in one step.
//
// So anyone may remove a claim that looks abandoned, and be wrong about it: its owner's rename then
// fails, and that owner starts over. No two updates ever build on the same content.

const ABANDONED_AFTER_MS = 3000;
const GIVE_UP_AFTER_MS = 30_000;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

/** Replaces a file's content atomically and durably, against other processes and through crashes. */
export function lockedUpdate(path: string, update: () => string): void {
  const lock = `${path}.lock`;
  const deadline = performance.now() + GIVE_UP_AFTER_MS;
  for (let round = 0; performance.now() < deadline; round++) {
    try {
      if (attempt(path, lock, update)) return;
    } catch (error) {
      // Another process removed the empty lock, or our claim.
      if (errorCode(error) !== "ENOENT") throw error;
    }
    Atomics.wait(sleeper, 0, 0, Math.random() * Math.min(20, 2 ** round));
  }
  throw new TechnocoreError(
    `${path} stayed locked for ${GIVE_UP_AFTER_MS / 1000} s. Stop what is using it, and remove ${lock}.`,
  );
}

/** @returns whether it got the lock. */
function attempt(path: string, lock: string, update: () => string): boolean {
  const name = `${process.pid}-${randomUUID()}`;
  const claim = join(lock, name);
  mkdirSync(lock, { recursive: true, mode: 0o700 });
  const descriptor = openSync(claim, "wx", 0o600);
  let committed = false;
  try {
    const otherClaims = readdirSync(lock).filter((other) => other !== name);
    for (const other of otherClaims)
      if (looksAbandoned(lock, other)) rmSync(join(lock, other), { force: true });
    if (otherClaims.length > 0) return false;

    writeFileSync(descriptor, update());
    fsyncSync(descriptor);
    renameSync(claim, path);
    committed = true;
    syncDirectory(dirname(path));
    return true;
  } finally {
    closeSync(descriptor);
    if (!committed) rmSync(claim, { force: true });
    try {
      rmdirSync(lock);
    } catch {
      // The directory holds another process's claim. The last process to finish removes it.
    }
  }
}

function looksAbandoned(lock: string, claim: string): boolean {
  try {
    process.kill(Number.parseInt(claim, 10), 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return true;
  }
  return Math.abs(Date.now() - statSync(join(lock, claim)).mtimeMs) > ABANDONED_AFTER_MS;
}
