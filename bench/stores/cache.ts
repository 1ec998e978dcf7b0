import { createHash } from "node:crypto";
import { existsSync, renameSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MIGRATIONS } from "../../src/store/sqlite/schema.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import { generateStore } from "./generate.ts";
import { shapeAt } from "./shape.ts";

/**
 * Generates a store unless an earlier run has. No server may open the result: start one on a copy.
 * @param percent Of the large store.
 * @returns Its data directory.
 */
export async function cachedStore(percent: number): Promise<string> {
  const shape = shapeAt(percent);
  const version = createHash("sha256")
    .update(JSON.stringify([shape, MIGRATIONS]))
    .digest("hex")
    .slice(0, 12);
  const root = join(tmpdir(), `technocore-store-seed${shape.seed}-scale${percent}-${version}`);
  if (existsSync(root)) return root;

  console.error(`  generating ${root}, which later runs reuse`);
  // The name appears only once the store is whole.
  const unfinished = makeTempDirectory();
  await generateStore(unfinished, shape);
  if (!existsSync(root)) renameSync(unfinished, root);
  return root;
}
