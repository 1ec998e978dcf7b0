import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { readFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { quote } from "../protocol/text.ts";

// A host's own rules on files do not cover an MCP tool, and a message can talk a model into a call. So a tool reads
// only a project's ordinary files, and writes only to a temporary folder of its own.

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_SAVED_FILES = 64;
const PRIVATE_KEY = /^\W?-----BEGIN [A-Z ]*PRIVATE KEY/m;

const isInside = (folder: string, path: string): boolean => {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
};

function worktreeOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : worktreeOf(dirname(folder));
}

/** The files of an agent that runs on this machine. */
export class Project {
  readonly #folder: string;
  /** Unset if the host started the tools in the home folder or above it, as desktop apps do. */
  readonly #root: string | undefined;
  readonly #saved = new Set<string>();
  #savingFolder: string | undefined;

  constructor(folder: string) {
    const home = existsSync(homedir()) ? realpathSync(homedir()) : homedir();
    this.#folder = folder;
    this.#root = [worktreeOf(folder), folder].find((root) => root && !isInside(root, home));
  }

  /** The path from the worktree's root, by which every worktree names a file in a claim. */
  fromRoot(absolute: string): string | undefined {
    const root = this.#root;
    return root && isInside(root, absolute) ? relative(root, absolute) || "." : undefined;
  }

  async read(file: string): Promise<string> {
    const refusal = (problem: string): Error =>
      new Error(`the file ${quote(file)} ${problem}. Nothing was sent.`);
    const root = this.#root;
    if (!root) throw refusal("cannot be read, since these tools were not started in a project's folder");
    const path = await realpath(resolve(this.#folder, file)).catch(() => {
      throw refusal(`was not found in ${this.#folder}`);
    });
    if (!isInside(root, path)) throw refusal(`is outside the project. Copy it into ${root} first`);
    if (`${sep}${relative(root, path)}`.includes(`${sep}.`))
      throw refusal("is hidden, and such files often hold secrets. If it holds none, send a copy");
    const facts = await stat(path);
    if (!facts.isFile()) throw refusal("is not a regular file");
    if (facts.size === 0 || facts.size > MAX_FILE_BYTES)
      throw refusal(facts.size ? "is too large" : "is empty");
    const bytes = await readFile(path);
    if (!isUtf8(bytes)) throw refusal("is not UTF-8 text. Encode it first, as with base64");
    const text = bytes.toString();
    if (PRIVATE_KEY.test(text)) throw refusal("holds a private key");
    return text;
  }

  /** Writes a file that only this user can read, and returns its path. It lasts until this process ends. */
  async save(text: string): Promise<string> {
    const path = join(this.#folderForSaving(), hash("sha256", text).slice(0, 12));
    await writeFile(path, text);
    this.#saved.delete(path);
    const [oldest = ""] = this.#saved.add(path);
    if (this.#saved.size > MAX_SAVED_FILES && this.#saved.delete(oldest)) await rm(oldest, { force: true });
    return path;
  }

  #folderForSaving(): string {
    // The system may clear its temporary files while an agent runs for days.
    if (this.#savingFolder && existsSync(this.#savingFolder)) return this.#savingFolder;
    const folder = mkdtempSync(join(tmpdir(), "technocore-"));
    process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
    // Some hosts stop the tools with a signal, which would skip that.
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit());
    this.#savingFolder = folder;
    return folder;
  }
}
