import type { Filter } from "../../protocol/filter.ts";
import { StoredRecord } from "../../store/read/stored-record.ts";
import type { FeedSelection } from "../../store/team/reader.ts";
import { runsOf } from "../../store/team/substring-filter.ts";
import { detach, type Utf8 } from "../../store/utf8.ts";
import { RecordSearch } from "../rooms/record-search.ts";
import type { Call, Service } from "../service.ts";

/** A search reads this many records at a time. Its first slice is smaller, since that is often enough. */
const RECORDS_PER_SLICE = { first: 100, later: 500 };

export interface FeedEntry {
  position: number;
  room: string;
  record: StoredRecord;
}

export interface FeedScan {
  /** In the order in which they were read. */
  entries: FeedEntry[];
  /** The last position that was dealt with, if the scan did not reach the end of its range. */
  stoppedAt?: number | undefined;
  /** It stopped at the bound on searching, and not because the page was full. */
  isPartial?: boolean;
}

export interface FeedFilter extends Filter {
  /** Only messages whose time is later than this. */
  laterThan?: number | undefined;
}

/** Parses a line of `TeamReader.feed`. */
function toEntry(line: string): FeedEntry {
  const roomAt = line.indexOf(" ") + 1;
  const recordAt = line.indexOf(" ", roomAt) + 1;
  return {
    position: Number(line.slice(0, roomAt)),
    room: line.slice(roomAt, recordAt - 1),
    record: new StoredRecord(line.slice(recordAt) as Utf8),
  };
}

const fullPage = (entries: FeedEntry[]): FeedScan => ({ entries, stoppedAt: entries.at(-1)?.position });

/** One page of the feed or of an inbox. `selection.count` is the size of the page. */
export async function scanFeed(
  call: Call,
  service: Service,
  selection: FeedSelection,
  filter: FeedFilter | undefined,
): Promise<FeedScan> {
  if (filter) return searchFeed(call, service, selection, filter);
  const lines = await service.store.team.feed({ ...selection, count: selection.count + 1 });
  const entries = lines === "" ? [] : lines.split("\n").map(toEntry);
  return entries.length > selection.count ? fullPage(entries.slice(0, -1)) : { entries };
}

async function searchFeed(
  call: Call,
  service: Service,
  selection: FeedSelection,
  filter: FeedFilter,
): Promise<FeedScan> {
  const { store } = service;
  const { laterThan = Number.NEGATIVE_INFINITY } = filter;
  const { newestFirst } = selection;
  const entries: FeedEntry[] = [];
  const rest = { ...selection, count: RECORDS_PER_SLICE.first };
  const searching = new RecordSearch(call, service, filter);
  const runs = searching.needles.flatMap(runsOf);
  const index = selection.inbox || runs.length === 0 ? undefined : await store.feedIndex();
  try {
    while (rest.after + 1 < rest.before) {
      const part = (await index?.firstPart(rest, runs)) ?? { ...rest, mayMatch: true, bytesRead: 0 };
      if (part.bytesRead > 0) searching.count(part.bytesRead);
      const lines = part.mayMatch ? await store.team.feed({ ...rest, ...part }) : ("" as Utf8);
      for (const line of lines === "" ? [] : searching.candidates(lines)) {
        const { position, room, record } = toEntry(line);
        const decoded = record.decode();
        if (!(Date.parse(decoded.ts) <= laterThan) && (await searching.matches(room, decoded))) {
          if (entries.length === selection.count) return fullPage(entries);
          // A substring would keep the whole slice in memory, so the line is copied.
          entries.push(toEntry(detach(line)));
        }
        if (decoded.body && searching.isSpent) return { entries, stoppedAt: position, isPartial: true };
      }
      const endOfPart = newestFirst ? part.after + 1 : part.before - 1;
      const reached = lines === "" ? endOfPart : toEntry(lines.slice(lines.lastIndexOf("\n") + 1)).position;
      rest[newestFirst ? "before" : "after"] = reached;
      if (searching.isSpent) return { entries, stoppedAt: reached, isPartial: true };
      if (lines === "" && part.bytesRead === 0) continue;
      if (rest.count === RECORDS_PER_SLICE.later) await store.nextSlice();
      rest.count = RECORDS_PER_SLICE.later;
    }
    return { entries };
  } finally {
    searching.end();
  }
}
