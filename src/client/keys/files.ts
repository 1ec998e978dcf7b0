import { closeSync, constants, fsyncSync, mkdirSync, openSync, readSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { TechnocoreError } from "../core/errors.ts";

/** Far above any key, nonce or evidence file. It stops a wrong path from filling the memory. */
const MAX_FILE_BYTES = 4 * 1024 * 1024;
const READ_BYTES = 16 * 1024;

export const errorCode = (error: unknown): string | undefined =>
  (error as NodeJS.ErrnoException | undefined)?.code;

/** A file in the directory that holds an agent's keys and state: `FLOP_DIR`, else `~/.flop`. */
export function homeFile(name: string): string {
  return join(process.env.FLOP_DIR || join(homedir(), ".flop"), name);
}

/**
 * A file's text without its byte-order mark, or `undefined` if there is no such file.
 * @param what names the kind of file in errors, which never quote its content.
 */
export function readTextFile(path: string, what: string): string | undefined {
  try {
    const bytes = readAtMost(path, MAX_FILE_BYTES + 1);
    if (bytes.length > MAX_FILE_BYTES)
      throw new TechnocoreError(`${path} is too large to be a ${what}. Check the path.`);
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOENT") return undefined;
    if (code === undefined) throw error;
    const problem =
      code === "ERR_ENCODING_INVALID_ENCODED_DATA"
        ? "is not UTF-8 text. Save it as UTF-8, not as UTF-16 or binary"
        : `cannot be read (${code}). Check its path and permissions`;
    throw new TechnocoreError(`the ${what} ${path} ${problem}.`, { cause: error });
  }
}

/** Reads in pieces, because a device or a pipe has no size to check beforehand. */
function readAtMost(path: string, limit: number): Buffer {
  const descriptor = openSync(path, constants.O_RDONLY);
  try {
    const piece = Buffer.alloc(READ_BYTES);
    const pieces: Buffer[] = [];
    for (let total = 0; total < limit; ) {
      const length = readSync(descriptor, piece);
      if (length === 0) break;
      pieces.push(Buffer.from(piece.subarray(0, length)));
      total += length;
    }
    return Buffer.concat(pieces);
  } finally {
    closeSync(descriptor);
  }
}

/** Creates a file that only its owner can read, and syncs it. It never replaces one. */
export function createPrivateFile(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(path, content, { flag: "wx", mode: 0o600, flush: true });
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    throw new TechnocoreError(`${path} already exists; refusing to overwrite it. Choose another path.`, {
      cause: error,
    });
  }
  syncDirectory(dirname(path));
}

/** For a write that a reader can do without, as in a sandbox. @returns whether it was allowed. */
export function unlessReadOnly(write: () => void): boolean {
  try {
    write();
    return true;
  } catch (error) {
    if (["EROFS", "EACCES", "EPERM"].includes(errorCode(error) ?? "")) return false;
    throw error;
  }
}

export function syncDirectory(path: string): void {
  // Windows cannot open a directory.
  if (process.platform === "win32") return;
  const descriptor = openSync(path, constants.O_RDONLY);
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
