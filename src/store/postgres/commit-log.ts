import type { Commit, RoomChange } from "../engine.ts";
import type { Database } from "./database.ts";

// The log through which servers learn of each other's commits. For a commit's busiest rooms it says enough to extend
// a cached tail, and the tails of its other rooms are dropped. It holds no text, so redaction and expiry need not
// clean it.

const MOST_ROOMS_CONTINUED = 8;
/** The bounds of one fetch. A server that is further behind drops the tails. */
const MOST_RANGES_FETCHED = 64;
const MOST_CHARS_FETCHED = 1024 * 1024;

interface LoggedChange extends RoomChange {
  added?: { records: number; chars: number };
}

export interface LoggedCommit extends Commit {
  rooms: LoggedChange[];
}

export function toLogged(commit: Commit): LoggedCommit {
  const busiestFirst = commit.rooms.toSorted((a, b) => (b.appended?.length ?? 0) - (a.appended?.length ?? 0));
  const rooms = busiestFirst.map(({ name, room, appended }, rank): LoggedChange => {
    if (!appended || rank >= MOST_ROOMS_CONTINUED) return { name };
    const chars = appended.reduce((sum, line) => sum + line.length, 0);
    return { name, room, added: { records: appended.length, chars } };
  });
  return { ...commit, rooms };
}

const LINES_OF_RANGES = `SELECT (
    SELECT string_agg(line, E'\\n' ORDER BY seq) FROM technocore.records WHERE room_id = id AND seq BETWEEN head - count + 1 AND head
  ) FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) WITH ORDINALITY AS ranges (id, head, count, place) ORDER BY place`;

/**
 * Fetches the records that logged commits appended to cached rooms. If some were trimmed meanwhile, that room's cached
 * tail is dropped.
 */
export async function restoreRecords(
  database: Database,
  commits: LoggedCommit[],
  isCached: (room: string) => boolean,
): Promise<void> {
  const changes = commits.flatMap(({ rooms }) => rooms.filter(({ name, added }) => added && isCached(name)));
  const chars = changes.reduce((sum, { added }) => sum + (added?.chars ?? 0), 0);
  const isWorthFetching =
    changes.length > 0 && changes.length <= MOST_RANGES_FETCHED && chars <= MOST_CHARS_FETCHED;
  const ranges = [
    changes.map(({ room }) => room?.id),
    changes.map(({ room }) => room?.head),
    changes.map(({ added }) => added?.records),
  ];
  const found = isWorthFetching ? await database.read<[string | null]>(LINES_OF_RANGES, ranges, true) : [];
  for (const [index, change] of changes.entries()) {
    const lines = found[index]?.[0]?.split("\n");
    if (lines && lines.length === change.added?.records) change.appended = lines;
    else change.room = undefined;
  }
}
