import { DID_PREFIX } from "../../protocol/did.ts";
import { createMatcher, type Filter, hasEveryWord, searchWords } from "../../protocol/filter.ts";
import { foldCase } from "../../protocol/text.ts";
import { type Selection, selectRange } from "../../rules/rooms/range.ts";
import { StoredRecord } from "../../store/read/stored-record.ts";
import type { Chunk } from "../../store/types.ts";
import { detach, fromUtf8, type Utf8 } from "../../store/utf8.ts";
import { HungUp } from "../http/reply.ts";
import type { Slots } from "../load/slots.ts";
import type { Call, Service } from "../service.ts";
import { describePage, type RoomView } from "./view.ts";

const FOUND_BYTES_PER_SLOT = 256 * 1024;
/** The most that one request searches. It exceeds a full ring of the default size. */
const MAX_EXAMINED_BYTES = 16 * 1024 * 1024;

const FOLDED_TEXT_MEMBER = foldCase(',"text":"');

/** The records of a selection that match a filter, as far as one request may look. */
export async function search(
  call: Call,
  { store, searches }: Service,
  name: string,
  selection: Selection,
  filter: Filter,
): Promise<RoomView> {
  const { since, limit } = selection;
  const forwards = since !== undefined;
  const { room, chunks } = await store.scanRoom(name);
  const range = selectRange(room, { ...selection, limit: Number.POSITIVE_INFINITY });
  const candidatesIn = createPrefilter(filter);
  const matches = createMatcher(filter);

  const records: StoredRecord[] = [];
  let foundBytes = 0;
  let examinedBytes = 0;
  let lost = forwards ? Math.max(0, Math.min(range.first - 1, range.last) - since) : 0;
  const slices = chunks(range, forwards ? "oldest-first" : "newest-first");
  for await (const chunk of whileWanted(slices, call, searches, () => foundBytes)) {
    if (forwards && chunk.overtaken) {
      const firstLeft = chunk.lines === "" ? chunk.range.last + 1 : new StoredRecord(chunk.lines).seq;
      lost += firstLeft - chunk.range.first;
    }
    const candidates = candidatesIn(chunk.lines);
    for (const line of forwards ? candidates : candidates.reverse()) {
      const record = new StoredRecord(line);
      if (!matches(record.decode())) continue;
      if (records.length === limit) return found(true);
      // A substring would keep the whole slice in memory, so the line is copied.
      records.push(new StoredRecord(detach(line) as Utf8));
      foundBytes += line.length;
    }
    examinedBytes += chunk.lines.length;
    const { first, last } = chunk.range;
    if (examinedBytes >= MAX_EXAMINED_BYTES && (forwards ? last < range.last : first > range.first))
      return { ...found(false), isPartial: true, ...(forwards ? { lastSeq: last } : { older: first }) };
  }
  return found(false);

  function found(isPageFull: boolean): RoomView {
    if (!forwards) records.reverse();
    const examined = describePage(name, { room, range, records: [] }, since).lastSeq;
    const lastSeq = (isPageFull && records.at(-1)?.seq) || examined;
    const older = forwards ? undefined : isPageFull ? records[0]?.seq : null;
    return { name, room, records, lastSeq, lost, isFiltered: true, older };
  }
}

/** Yields slices until the caller disconnects or the search slots run out. */
async function* whileWanted(
  slices: AsyncIterable<Chunk>,
  call: Call,
  slots: Slots,
  foundBytes: () => number,
): AsyncGenerator<Chunk> {
  const releases: (() => void)[] = [];
  let isFirst = true;
  try {
    for await (const slice of slices) {
      if (call.hasHungUp()) throw new HungUp();
      while (!isFirst && releases.length <= Math.floor(foundBytes() / FOUND_BYTES_PER_SLOT))
        releases.push(slots.take(call.caller.client));
      isFirst = false;
      yield slice;
    }
  } finally {
    for (const release of releases) release();
  }
}

/** Finds the lines that may match by substring search, which is many times faster than decoding each. */
function createPrefilter({ q, from, signed, re }: Filter): (lines: Utf8) => Utf8[] {
  const marks = [
    from && `"from":"${from}"`,
    signed && `"from":"${DID_PREFIX}`,
    re !== undefined && `"text":"re:${re} `,
  ].filter((mark) => typeof mark === "string");
  const words = searchWords(q).map((word) => JSON.stringify(word).slice(1, -1));
  return (lines) => {
    if (lines === "" || !hasEveryWord(lines, marks)) return [];
    const folded = words.length === 0 ? "" : foldCase(fromUtf8(lines));
    if (!hasEveryWord(folded, words)) return [];
    const foldedLines = folded.split("\n");
    return (lines.split("\n") as Utf8[]).filter((line, index) => {
      const foldedLine = foldedLines[index] ?? "";
      return (
        hasEveryWord(line, marks) &&
        hasEveryWord(foldedLine.slice(foldedLine.indexOf(FOLDED_TEXT_MEMBER)), words)
      );
    });
  };
}
