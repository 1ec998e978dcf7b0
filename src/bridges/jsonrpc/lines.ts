import type { Readable } from "node:stream";
import { parseExact } from "./exact-json.ts";

/** Far above the largest frame, so most oversized messages can still get an error with their id. */
const MAX_LINE_CHARS = 16 * 1024 * 1024;

/** Unlike `readline`, this limits the length of a line. */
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

/** Parses each non-blank line, yielding `undefined` for invalid JSON and a batch's members one by one. */
export async function* jsonLines(input: Readable): AsyncGenerator<unknown> {
  // Trimming also takes off a byte-order mark.
  for await (const line of linesOf(input)) if (line.trim()) yield* [parseExact(line.trim())].flat();
}
