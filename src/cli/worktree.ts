import { spawnSync } from "node:child_process";
import { findProject, pathInWorktree } from "../hosts/project.ts";

/** Paths as a shell means them, given from the root of the worktree, so that all worktrees name a file alike. */
export function pathsInWorktree(paths: readonly string[]): string[] {
  const project = findProject();
  return paths.map((given) => {
    if (given.trim() === "") throw new Error("a path is empty. For the whole folder, give a dot.");
    const path = pathInWorktree(project, given.replaceAll("\\", "/"));
    if (path === undefined)
      throw new Error(`${given} is outside ${project.root}. Run this in the project that has it.`);
    return path;
  });
}

/** The files that the next commit changes, from the worktree's root. A rename counts under both names. */
export function stagedFiles(): string[] {
  const args = ["diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z"];
  const { status, stdout } = spawnSync("git", args, { encoding: "utf8", maxBuffer: Infinity });
  if (status !== 0) throw new Error("git cannot list the staged files here. Name the paths to check.");
  return stdout.split("\0").filter(Boolean);
}
