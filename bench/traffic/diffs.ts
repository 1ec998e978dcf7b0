import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT } from "../harness/checkout.ts";
import { itemAt } from "../harness/lookup.ts";
import { seededRandom } from "./sequences.ts";

const HUNK_LINES = 30;

let files: { path: string; lines: string[] }[] | undefined;

/** A seeded diff of about `bytes`. Searches and tokenizers are sensitive to vocabulary, so it adds pieces of real code: our own. */
export function diffOf(seed: number, bytes: number): string {
  files ??= readdirSync(join(PROJECT, "src"), { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".ts"))
    .sort()
    .map((path) => ({ path, lines: readFileSync(join(PROJECT, "src", path), "utf8").split("\n") }));
  const below = seededRandom(seed + 1);
  let diff = "";
  do {
    const { path, lines } = itemAt(files, below(files.length));
    const added = lines.slice(below(lines.length)).slice(0, HUNK_LINES);
    diff += `--- /dev/null\n+++ b/${path}\n@@ -0,0 +1,${added.length} @@\n+${added.join("\n+")}\n`;
  } while (diff.length < bytes);
  return diff;
}
