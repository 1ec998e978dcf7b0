import type { Filter } from "../../protocol/filter.ts";
import { type Selection, selectRange } from "../../rules/rooms/range.ts";
import { StoredRecord } from "../../store/read/stored-record.ts";
import { detach, type Utf8 } from "../../store/utf8.ts";
import type { Call, Service } from "../service.ts";
import { RecordSearch } from "./record-search.ts";
import { describePage, type RoomView } from "./view.ts";

/** The records of a selection that match a filter, as far as one request may look. */
export async function search(
  call: Call,
  service: Service,
  name: string,
  selection: Selection,
  filter: Filter,
): Promise<RoomView> {
  const { since, limit } = selection;
  const forwards = since !== undefined;
  const { room, chunks } = await service.store.scanRoom(name);
  const range = selectRange(room, { ...selection, limit: Number.POSITIVE_INFINITY });
  const records: StoredRecord[] = [];
  let lost = forwards ? Math.max(0, Math.min(range.first - 1, range.last) - since) : 0;
  const searching = new RecordSearch(call, service, filter);
  try {
    for await (const chunk of chunks(range, forwards ? "oldest-first" : "newest-first")) {
      if (forwards && chunk.overtaken) {
        const firstLeft = chunk.lines === "" ? chunk.range.last + 1 : new StoredRecord(chunk.lines).seq;
        lost += firstLeft - chunk.range.first;
      }
      const candidates = searching.candidates(chunk.lines);
      for (const line of forwards ? candidates : candidates.reverse()) {
        const record = new StoredRecord(line).decode();
        if (await searching.matches(name, record)) {
          if (records.length === limit) return found(true);
          // A substring would keep the whole slice in memory, so the line is copied.
          records.push(new StoredRecord(detach(line) as Utf8));
        }
        if (record.body && mustStopAt(record.seq)) return partial(record.seq);
      }
      const end = forwards ? chunk.range.last : chunk.range.first;
      if (mustStopAt(end)) return partial(end);
    }
    return found(false);
  } finally {
    searching.end();
  }

  function mustStopAt(seq: number): boolean {
    return searching.isSpent && (forwards ? seq < range.last : seq > range.first);
  }

  function partial(seq: number): RoomView {
    return { ...found(false), isPartial: true, ...(forwards ? { lastSeq: seq } : { older: seq }) };
  }

  function found(isPageFull: boolean): RoomView {
    if (!forwards) records.reverse();
    const examined = describePage(name, { room, range, records: [] }, since).lastSeq;
    const lastSeq = (isPageFull && records.at(-1)?.seq) || examined;
    const older = forwards ? undefined : isPageFull ? records[0]?.seq : null;
    return { name, room, records, lastSeq, lost, isFiltered: true, older };
  }
}
