import type { Readable } from "node:stream";
import { parseExact } from "./exact-json.ts";

/** Well past the largest frame, so that most messages that are too large can be refused by their id. */
const MAX_LINE_CHARS = 16 * 1024 * 1024;

/** `readline` would hold an endless line in memory. */
async function* linesOf(input: Readable): AsyncGenerator<string> {
  let partial = "";
  for await (const chunk of input.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    if (partial.length > MAX_LINE_CHARS) throw new Error(`a line is over ${MAX_LINE_CHARS} characters`);
    yield* lines;
  }
  yield partial;
}

/** The JSON value of each line that is not blank, or `undefined` if it has none. A batch gives each member. */
export async function* jsonLines(input: Readable): AsyncGenerator<unknown> {
  // Trimming also takes off a byte-order mark.
  for await (const line of linesOf(input)) if (line.trim()) yield* [parseExact(line.trim())].flat();
}
