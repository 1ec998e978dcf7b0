import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

function git(args: string[]): string | undefined {
  const { status, stdout } = spawnSync("git", args, { encoding: "utf8", maxBuffer: Infinity });
  return status === 0 ? stdout : undefined;
}

const worktreeRoot = (): string | undefined => git(["rev-parse", "--show-toplevel"])?.replace(/\r?\n$/, "");

/** Resolves the links on the way to a file, which need not exist yet. */
function realPath(path: string): string {
  const parent = dirname(path);
  return existsSync(path) || parent === path ? realpathSync(path) : join(realPath(parent), basename(path));
}

/**
 * Paths as a shell means them, given from the root of the git worktree, or else from this folder. Agents in different
 * worktrees of one repository then name a file alike.
 */
export function pathsInWorktree(paths: readonly string[]): string[] {
  if (paths.length === 0) return [];
  const root = realPath(worktreeRoot() ?? process.cwd());
  const isOutside = (path: string): boolean => path.split(sep)[0] === ".." || isAbsolute(path);
  return paths.map((given) => {
    if (given.trim() === "") throw new Error("a path is empty. For the whole folder, give a dot.");
    const absolute = resolve(given.replaceAll("\\", "/"));
    // Git tracks a link as a file of its own, so links are followed only to find the worktree.
    const path = [absolute, realPath(absolute)]
      .map((each) => relative(root, each))
      .find((each) => !isOutside(each));
    if (path === undefined)
      throw new Error(`${given} is outside ${root}. Run this in the project that has it.`);
    return path.replaceAll(sep, "/") || ".";
  });
}

/** The files that the next commit changes, from the worktree's root. A rename counts under both names. */
export function stagedFiles(): string[] {
  const root = worktreeRoot();
  const names = root && git(["diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z"]);
  if (names === undefined) throw new Error("git finds no worktree here. Name the paths to check.");
  return names.split("\0").filter(Boolean);
}
