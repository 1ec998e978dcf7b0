import { createHash } from "node:crypto";
import { existsSync, renameSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MIGRATIONS } from "../../src/store/sqlite/schema.ts";
import { makeTempDirectory } from "../harness/resources.ts";

/** How to make a store. `contents` describes it, so that a change to it makes a new one. */
export interface Recipe {
  name: string;
  contents: unknown;
  generate(root: string): Promise<void>;
}

/**
 * Generates a store unless an earlier run has. No server may open the result: start one on a copy.
 * @returns Its data directory.
 */
export async function cachedStore({ name, contents, generate }: Recipe): Promise<string> {
  const version = createHash("sha256")
    .update(JSON.stringify([contents, MIGRATIONS]))
    .digest("hex")
    .slice(0, 12);
  const root = join(tmpdir(), `technocore-store-${name}-${version}`);
  if (existsSync(root)) return root;

  console.error(`  generating ${root}, which later runs reuse`);
  // The name appears only once the store is whole.
  const unfinished = makeTempDirectory();
  await generate(unfinished);
  if (!existsSync(root)) renameSync(unfinished, root);
  return root;
}
