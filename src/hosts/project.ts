import { hash } from "node:crypto";
import { existsSync, realpathSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { homeFile, TechnocoreError } from "../client/internal.ts";
import { parseObject } from "../protocol/json.ts";
import { readIfPresent, writeState } from "./state-files.ts";

/** A repository with all its worktrees, or a plain folder in which setup was run. */
export interface Project {
  /** The top of this worktree. */
  root: string;
  /** Where the project's settings, store and agents are kept. It is outside the repository. */
  directory: string;
}

/** Without a `url`, the project uses a server of its own. */
export interface ProjectConfig {
  url?: string | undefined;
  token?: string | undefined;
  /** For each host, the name that its agents get. */
  nicks?: Record<string, string | undefined> | undefined;
}

const configFile = ({ directory }: Project): string => join(directory, "config.json");

/** The project that holds a path. Outside any, the path itself is taken for the root of one. */
export function findProject(path: string = process.cwd()): Project {
  const start = realPath(resolve(path));
  for (let root = start; ; root = dirname(root)) {
    const repository = repositoryAt(root);
    const project = { root, directory: directoryFor(repository ?? root) };
    if (repository || existsSync(configFile(project))) return project;
    if (root === dirname(root)) return { root: start, directory: directoryFor(start) };
  }
}

/** The project around the working directory, if it has been set up. */
export function currentProject(): Project | undefined {
  try {
    const project = findProject();
    return existsSync(configFile(project)) ? project : undefined;
  } catch {
    // A service may have no home or working directory, and its commands must still run.
    return undefined;
  }
}

/** A file's path from the root of whichever of the project's worktrees holds it, if any does. */
export function pathInWorktree(project: Project, file: string): string | undefined {
  const path = realPath(resolve(file));
  // A submodule is a repository of its own, but its files also have a path in the one around it.
  for (let inner = path; ; ) {
    const { root, directory } = findProject(inner);
    if (directory === project.directory) return relative(root, path).replaceAll(sep, "/") || ".";
    if (root === dirname(root)) return undefined;
    inner = dirname(root);
  }
}

/** Follows symbolic links in as much of the path as exists. */
function realPath(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  return path === dirname(path) ? path : join(realPath(dirname(path)), basename(path));
}

/** The path that all worktrees of a repository have in common, if `root` is the top of one. See gitrepository-layout(5). */
function repositoryAt(root: string): string | undefined {
  const dotGit = join(root, ".git");
  if (!existsSync(dotGit)) return undefined;
  const pointer = statSync(dotGit).isFile() && /^gitdir: (.+)/.exec(readIfPresent(dotGit) ?? "")?.[1];
  const own = pointer ? resolve(root, pointer) : dotGit;
  const common = realPath(resolve(own, readIfPresent(join(own, "commondir"))?.trim() ?? "."));
  // A folder keeps its store when it later becomes a repository.
  return basename(common) === ".git" ? dirname(common) : common;
}

function directoryFor(path: string): string {
  const label = basename(path)
    .replace(/[^\w-]+/g, "-")
    .slice(0, 32);
  return resolve(homeFile("projects"), `${label}-${hash("sha256", path).slice(0, 12)}`);
}

/** The project's settings, or `undefined` if it was never set up. */
export function readConfig(project: Project): ProjectConfig | undefined {
  const path = configFile(project);
  const text = readIfPresent(path);
  if (text === undefined) return undefined;
  const config = parseObject(text.trim());
  const texts = [config?.url, config?.token, ...Object.values(config?.nicks ?? {})];
  if (!config || texts.some((value) => value !== undefined && typeof value !== "string"))
    throw new TechnocoreError(`${path} is damaged. Delete it, and run "technocore setup" again.`);
  return config;
}

export function saveConfig(project: Project, config: ProjectConfig): void {
  writeState(configFile(project), config);
}

/** The store is kept. */
export function removeConfig(project: Project): void {
  rmSync(configFile(project), { force: true });
}
