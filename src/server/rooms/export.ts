import { checkName } from "../../rules/checks.ts";
import { refuse } from "../../rules/refusals.ts";
import type { Chunk } from "../../store/types.ts";
import type { Utf8 } from "../../store/utf8.ts";
import { type Reply, streamed } from "../http/reply.ts";
import { ignoredCursors, readInteger } from "../parameters/lenient.ts";
import type { Call, Service } from "../service.ts";

export const NDJSON = "application/x-ndjson; charset=utf-8";

export async function exportRoom({ params, query }: Call, { store }: Service): Promise<Reply> {
  const { room, chunks } = await store.scanRoom(checkName(params.room));
  const range = { first: (readInteger(query, "since") ?? 0) + 1, last: room.head };
  const reply = await streamed(NDJSON, wholeLines(chunks(range, "oldest-first")), "never");
  const ignored = ignoredCursors(query, ["since"]).join(", ");
  const headers = ["X-Room-Generation", String(room.generation), "X-Room-Last-Seq", String(room.head)];
  if (ignored) headers.push("X-Ignored", ignored);
  return { ...reply, headers };
}

async function* wholeLines(chunks: AsyncIterable<Chunk>): AsyncGenerator<Utf8> {
  for await (const { lines, overtaken } of chunks) {
    // Records were dropped mid-export. Throwing cuts the connection, so the export cannot pass for complete.
    if (overtaken) throw refuse("overloaded", { retryAfter: 1 });
    if (lines !== "") yield `${lines}\n` as Utf8;
  }
}
