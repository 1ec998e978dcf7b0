import { BODY_MEMBER } from "../../protocol/record.ts";
import { checkName } from "../../rules/checks.ts";
import { refuse } from "../../rules/refusals.ts";
import { StoredRecord } from "../../store/read/stored-record.ts";
import type { Store } from "../../store/store.ts";
import type { Chunk } from "../../store/types.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import { type Reply, streamed } from "../http/reply.ts";
import { ignoredCursors, readInteger } from "../parameters/lenient.ts";
import { strictFlag } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";

export const NDJSON = "application/x-ndjson; charset=utf-8";

export async function exportRoom({ params, query }: Call, { store }: Service): Promise<Reply> {
  const wantsBodies = strictFlag("bodies", query.get("bodies"));
  const { room, chunks } = await store.scanRoom(checkName(params.room));
  const range = { first: (readInteger(query, "since") ?? 0) + 1, last: room.head };
  const lines = wholeLines(chunks(range, "oldest-first"));
  const reply = await streamed(NDJSON, wantsBodies ? withBodies(lines, params.room, store) : lines, "never");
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

/** Puts each body into its line, as `body.text`. A chunk ends at each, so that only one is in memory at a time. */
async function* withBodies(chunks: AsyncIterable<Utf8>, room: string, store: Store): AsyncGenerator<Utf8> {
  for await (const lines of chunks) {
    let sent = 0;
    for (let at = lines.indexOf(BODY_MEMBER); at !== -1; at = lines.indexOf(BODY_MEMBER, sent)) {
      const { seq } = new StoredRecord(lines.slice(lines.lastIndexOf("\n", at) + 1) as Utf8);
      const json = await store.team.recordBody(room, seq);
      if (json === undefined) throw refuse("overloaded", { retryAfter: 1 });
      const end = lines.indexOf("}", at);
      yield `${lines.slice(sent, end)},"text":${toUtf8(json)}` as Utf8;
      sent = end;
      await store.nextSlice();
    }
    yield lines.slice(sent) as Utf8;
  }
}
