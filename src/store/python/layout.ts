import {
  type Dirent,
  existsSync,
  opendirSync,
  readdirSync,
  readFileSync,
  type Stats,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { parseObject } from "../../protocol/json.ts";
import { isName } from "../../protocol/names.ts";
import { MAX_SEQ } from "../../protocol/record.ts";

// The Python server's data directory. Files are flat, or in folders named by two hex digits, or both
// at once, since it moves a file only when it is next used.

export interface NamedFile {
  name: string;
  path: string;
}

/** Called for each thing that the import leaves out or changes, with the reason. */
export type Skip = (path: string, reason: string, outcome?: "skipped" | "changed") => void;

/**
 * Leaves an imported room half of all seqs to grow into. Past `MAX_SEQ`, its record keys would run into the next
 * room's.
 */
export const MAX_IMPORTED_SEQ = Math.floor(MAX_SEQ / 2);

const SHARD = /^[0-9a-f]{2}$/;
const HOUSEKEEPING = /^\.|\.(lock|tmp)$/;

/** The files of one folder, in constant memory. Where a name is in both layouts, only the sharded copy counts. */
export function* filesIn(folder: string, extension: string, skip: Skip): Generator<NamedFile> {
  const shards: string[] = [];
  let hasFlatFiles = false;
  for (const { name } of entriesOf(folder)) {
    if (SHARD.test(name)) shards.push(join(folder, name));
    hasFlatFiles ||= name.endsWith(extension);
  }
  const named = function* (directory: string): Generator<NamedFile> {
    for (const entry of entriesOf(directory)) {
      const [name, path] = [entry.name.slice(0, -extension.length), join(directory, entry.name)];
      if (entry.name.endsWith(extension) && isName(name)) {
        // The second test follows a link.
        if (entry.isFile() || statIfThere(path)?.isFile()) yield { name, path };
        else skip(path, "it is not a file");
      } else if (!HOUSEKEEPING.test(entry.name) && !shards.includes(path))
        skip(path, "its name is not one that the server writes");
    }
  };
  // Only a folder that is partly sharded can have a name twice, so only there are names remembered.
  const sharded = new Set<string>();
  for (const shard of shards) {
    for (const file of named(shard)) {
      if (hasFlatFiles) sharded.add(file.name);
      yield file;
    }
  }
  for (const file of named(folder)) {
    if (sharded.has(file.name)) skip(file.path, "a newer copy is in a sharded folder");
    else yield file;
  }
}

export function* namespacesIn(root: string, skip: Skip): Generator<NamedFile> {
  for (const { name } of entriesOf(join(root, "notes"))) {
    const path = join(root, "notes", name);
    if (isName(name) && statIfThere(path)?.isDirectory()) yield { name, path };
    else if (!HOUSEKEEPING.test(name)) skip(path, "it is not a namespace's folder");
  }
}

export function readSequenceState(
  root: string,
  skip: Skip,
): Map<string, { floor: number; generation: number }> {
  const state = new Map<string, { floor: number; generation: number }>();
  const count = (value: unknown): number =>
    Number.isSafeInteger(value) && Number(value) > 0 && Number(value) <= MAX_IMPORTED_SEQ ? Number(value) : 0;
  // The unsharded file sorts first, so the shards win.
  for (const file of readdirSync(root)
    .filter((name) => /^\.seqstate(\.[0-9a-f]{2})?$/.test(name))
    .sort()) {
    for (const [room, entry] of Object.entries(readObject(join(root, file), skip))) {
      const { floor, gen } = (entry ?? {}) as Record<string, unknown>;
      if (isName(room)) state.set(room, { floor: count(floor), generation: count(gen) });
    }
  }
  return state;
}

/** Decoding drops a byte-order mark. */
export const readText = (path: string): string | undefined =>
  existsSync(path) ? new TextDecoder().decode(readFileSync(path)) : undefined;

export function readObject(path: string, skip: Skip): Record<string, unknown> {
  const object = parseObject(readText(path) ?? "{}");
  if (!object) skip(path, "it is not a JSON object");
  return object ?? {};
}

const statIfThere = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });

function* entriesOf(folder: string): Generator<Dirent> {
  if (!statIfThere(folder)?.isDirectory()) return;
  const directory = opendirSync(folder, { bufferSize: 512 });
  try {
    for (let entry = directory.readSync(); entry; entry = directory.readSync()) yield entry;
  } finally {
    directory.closeSync();
  }
}
