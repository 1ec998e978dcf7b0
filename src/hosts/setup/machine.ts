import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import which from "which";
import { HOSTS, type HostName } from "../formats.ts";
import type { Project } from "../project.ts";
import { readIfPresent } from "../state-files.ts";
import { type Program, SETTINGS } from "./settings.ts";

export const HOST_NAMES = Object.keys(HOSTS) as HostName[];

/** The hosts that are installed, or that have settings in the project or the home folder. */
export function findHosts({ root }: Project): HostName[] {
  return HOST_NAMES.filter(
    (host) =>
      which.sync(host, { nothrow: true }) ||
      [root, homedir()].some((folder) => existsSync(join(folder, `.${host}`))),
  );
}

/** It searches the files' text, so that a damaged file that has our entries still counts. */
export function hostsSetUp({ root }: Pick<Project, "root">): HostName[] {
  return HOST_NAMES.filter((host) => {
    const ours = new RegExp(`technocore\\S* hook ${host}|"team",\\s*"--agent",\\s*"${host}"`);
    const { hooksFile, mcpFile } = SETTINGS[host];
    return [hooksFile, mcpFile].some((file) => ours.test(readIfPresent(join(root, file)) ?? ""));
  });
}

/** Whether any worktree still has our entries. They all share one server and its settings. */
export function isInUse({ root }: Project): boolean {
  const { stdout } = spawnSync("git", ["worktree", "list", "--porcelain"], { cwd: root, encoding: "utf8" });
  const worktrees = stdout?.match(/(?<=^worktree ).+/gm) ?? [];
  return [root, ...worktrees].some((each) => hostsSetUp({ root: each }).length > 0);
}

/**
 * How a host is to start this program. The bare name works for everyone who shares the settings, and after an
 * upgrade of Node, so it is used whenever it leads here.
 */
export function findProgram(): Program {
  const script = realpathSync(process.argv[1] ?? "");
  // npx and npm scripts add these folders to the path, and a host will not have them.
  const path = (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => !folder.endsWith(join("node_modules", ".bin")))
    .join(delimiter);
  const found = which.sync("technocore", { path, nothrow: true });
  return found && realpathSync(found) === script ? ["technocore"] : [process.execPath, script];
}
