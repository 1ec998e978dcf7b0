import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { stripComments } from "jsonc-parser";
import writeFileAtomic from "write-file-atomic";
import { readTextFile } from "../../client/internal.ts";
import type { HostName } from "../formats.ts";
import type { Project } from "../project.ts";
import { readState, writeState } from "../state-files.ts";
import type { EmptyContainers } from "./json-text.ts";
import type { Part } from "./parts.ts";
import { SETTINGS } from "./settings.ts";

const BYTE_ORDER_MARK = "\uFEFF";
const BLANK = /^\s*(\{\s*\})?\s*$/;

/**
 * Removal deletes whatever it leaves empty. This record, by absolute path, holds the exceptions: the folders, files
 * and JSON containers that the user already had, with nothing in them, before setup.
 */
type Empties = Record<string, { text?: string | undefined; containers: EmptyContainers }>;

interface FileChange {
  file: string;
  /** Which parts of it differ. */
  parts: Part["what"][];
  /** `undefined` deletes the file. */
  text: string | undefined;
}

/** All the changes for one host. They are worked out first, so that a damaged file leaves none half done. */
export interface Plan {
  changes: FileChange[];
  /** The files that the host will ignore, whatever is added to them. */
  unreadable: string[];
  apply(): void;
}

export function planChanges(project: Project, host: HostName, parts: Part[], action: "add" | "remove"): Plan {
  const recordFile = join(project.directory, "setup.json");
  const empties = readState<Empties>(recordFile) ?? {};
  const { reads } = SETTINGS[host];
  const changes: FileChange[] = [];
  const unreadable: string[] = [];

  for (const file of new Set(parts.map((part) => part.file))) {
    const path = join(project.root, file);
    const before = readTextFile(path, "settings file");
    const hadMark = before !== undefined && readFileSync(path, "utf8").startsWith(BYTE_ORDER_MARK);
    const isJson = file.endsWith(".json");
    const dropsMark = hadMark && isJson && !reads.byteOrderMark && action === "add";
    const empty = empties[path] ?? { containers: {} };
    empties[path] = empty;

    let text = before ?? "";
    const changed = parts.filter((part) => {
      const previous = text;
      if (part.file === file) text = edit(part, action, text, empty.containers);
      return text !== previous || (part.file === file && dropsMark);
    });
    if (isJson && !reads.comments && stripComments(text) !== text) unreadable.push(file);
    if (changed.length === 0) continue;

    if (action === "add" && BLANK.test(before ?? "")) empty.text = before;
    const after = BLANK.test(text) ? empty.text : text;
    if (action === "remove" && BLANK.test(text)) delete empties[path];
    const mark = hadMark && !dropsMark ? BYTE_ORDER_MARK : "";
    changes.push({
      file,
      parts: changed.map(({ what }) => what),
      text: after === undefined ? after : mark + after,
    });
  }

  const apply = (): void => {
    for (const { file, text } of changes) {
      const path = join(project.root, file);
      if (text === undefined) deleteFile(path, project.root, empties);
      else writeFile(path, text, empties);
    }
    if (changes.length > 0) writeState(recordFile, empties);
  };
  return { changes, unreadable, apply };
}

function edit(part: Part, action: "add" | "remove", text: string, containers: EmptyContainers): string {
  try {
    return part[action](text, containers);
  } catch (cause) {
    const problem = cause instanceof Error ? cause.message : String(cause);
    throw new Error(`${part.file} was left alone: ${problem}. Correct that, and run this again.`, { cause });
  }
}

/** Replaces the file in one step, since a running host may read it. Its mode stays, and so does a link to it. */
function writeFile(path: string, text: string, empties: Empties): void {
  let folder = dirname(path);
  while (!existsSync(folder)) folder = dirname(folder);
  if (readdirSync(folder).length === 0) empties[folder] = { containers: {} };
  mkdirSync(dirname(path), { recursive: true });
  writeFileAtomic.sync(path, text);
}

function deleteFile(path: string, root: string, empties: Empties): void {
  rmSync(path, { force: true });
  for (let folder = dirname(path); folder !== root; folder = dirname(folder)) {
    if (!lstatSync(folder).isDirectory() || readdirSync(folder).length > 0) return;
    if (empties[folder]) return void delete empties[folder];
    rmdirSync(folder);
  }
}
