import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT } from "../harness/checkout.ts";
import type { Options } from "../harness/options.ts";
import type { Group, Result } from "../harness/row.ts";

const DOCUMENT = "docs/benchmarks.md";
const END_MARKER = "<!-- end -->";

const inProject = (path: string): string => join(PROJECT, path);

/** The document around a group's section, markers included. */
function splitAtSection(name: string): { before: string; after: string } {
  const marker = `<!-- bench: ${name} -->`;
  const text = existsSync(inProject(DOCUMENT)) ? readFileSync(inProject(DOCUMENT), "utf8") : "";
  if (!text.includes(marker)) throw new Error(`--write needs the line ${marker} in ${DOCUMENT}`);
  const start = text.indexOf(marker) + marker.length;
  const end = text.indexOf("<!--", start);
  // Any later end marker belongs to another section, and the prose before it must survive.
  if (!text.startsWith(END_MARKER, end))
    throw new Error(`${marker} in ${DOCUMENT} has no ${END_MARKER} of its own`);
  return { before: text.slice(0, start), after: text.slice(end) };
}

/** Throws before the run if its figures could not be written afterwards. */
export function checkWritable(groups: Group[], { scale, checkout }: Options): void {
  if (checkout !== PROJECT) throw new Error("--write records this checkout's figures; leave out --checkout");
  if (scale !== 100) throw new Error("--write needs the large store at its full size; leave out --scale");
  for (const { name, isPartial } of groups) {
    if (isPartial)
      throw new Error(`--write replaces a whole table, so it needs every row: use --only ${name}`);
    splitAtSection(name);
  }
}

/** Replaces a group's section of the document, and its chart. A failed row leaves both as they were. */
export function writeGroup({ name, chart }: Group, results: Result[], section: string): void {
  if (results.some(({ rounds }) => rounds.length === 0)) {
    console.error(`a row of ${name} failed, so ${DOCUMENT} keeps its old table`);
    return;
  }
  const { before, after } = splitAtSection(name);
  writeFileSync(inProject(DOCUMENT), `${before}\n${section}\n${after}`);
  if (chart) writeFileSync(inProject(`docs/${name}.svg`), chart(results));
}
