import { copyFile, open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { makeTempDirectory } from "../harness/resources.ts";
import type { RowOptions } from "../harness/row.ts";
import { type Server, type ServerSettings, startTechnocore } from "../harness/servers.ts";
import { Writes } from "../traffic/writes.ts";
import { cachedStore, type Recipe } from "./cache.ts";
import { generateStore } from "./generate.ts";
import { KEEP_EVERYTHING, ROOM_CAP, type Shape, shapeAt } from "./shape.ts";

/** A copy of a generated store. Its `writes` never repeats a nonce that was used in it. */
export type Store = { root: string; shape: Shape; writes: Writes };

export type ServedStore = Server & Store;

/** The scale of the small store. */
export const SMALL = 0;

const WARMING_READ_BYTES = 1024 * 1024;

const shared: Map<number, Store> = new Map();

/** Copies a generated store, and returns the copy's directory. */
export async function copyOf(recipe: Recipe, options?: { outlastsRow?: boolean }): Promise<string> {
  return copyDirectory(await cachedStore(recipe), options);
}

export async function copyDirectory(original: string, options?: { outlastsRow?: boolean }): Promise<string> {
  const root = makeTempDirectory(options);
  for (const name of await readdir(original)) {
    await copyFile(join(original, name), join(root, name));
    // Otherwise the server's first syncs would wait for gigabytes of ours.
    const copy = await open(join(root, name));
    await copy.sync().finally(() => copy.close());
  }
  return root;
}

/** A copy of the large store at a scale, for a row that leaves it unfit for others. */
export async function copyStore(scale: number, options?: { outlastsRow?: boolean }): Promise<Store> {
  const shape = shapeAt(scale);
  const recipe = {
    name: `scale${scale}`,
    contents: shape,
    generate: (root: string) => generateStore(root, shape),
  };
  return { root: await copyOf(recipe, options), shape, writes: new Writes() };
}

/** The copy that the rows of a run share. They may add to it. */
export async function sharedStore(scale: number): Promise<Store> {
  const store = shared.get(scale) ?? (await copyStore(scale, { outlastsRow: true }));
  shared.set(scale, store);
  return store;
}

/**
 * Reads a store's files, so that the kernel has them in memory as it would for a server in use. Some
 * kernels drop idle pages within seconds, and a row would then measure the disk.
 */
export async function warmStore({ root }: { root: string }): Promise<void> {
  const buffer = Buffer.alloc(WARMING_READ_BYTES);
  for (const name of await readdir(root)) {
    const file = await open(join(root, name));
    while ((await file.read(buffer)).bytesRead > 0);
    await file.close();
  }
}

/** Starts a server on the shared copy. */
export async function serveStore({
  scale,
  settings,
  profileDir,
  isWarm,
}: RowOptions & { settings?: ServerSettings; isWarm?: boolean }): Promise<ServedStore> {
  const store = await sharedStore(scale);
  if (isWarm) await warmStore(store);
  const allSettings = { ...ROOM_CAP, ...KEEP_EVERYTHING, ...settings };
  return { ...store, ...(await startTechnocore({ root: store.root, settings: allSettings, profileDir })) };
}
