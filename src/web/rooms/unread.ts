import { useMemo } from "preact/hooks";
import { MAX_WATCH_TARGETS } from "../../protocol/wire.ts";
import { RATES, type Step, useFollow } from "../api/follow.ts";
import { watch } from "../api/http.ts";
import { lastSent } from "../posting/outbox.ts";
import { Cell, type Pairs, setAt, storedCell, useCell, valueAt } from "../state/cell.ts";

/** A watch does not report that messages have gone, so those still unread are counted again this often. */
const RECOUNT_MS = 10_000;

interface Extent {
  head: number;
  oldest: number | null;
}

/** The rooms opened in this browser, each with the last seq read. Only the user removes one. */
export const readUpTo = storedCell<Pairs<number>>("rooms", []);
const extents = new Cell<ReadonlyMap<string, Extent>>(new Map());

export function lastRead(room: string): number | undefined {
  return valueAt(readUpTo.value, room);
}

export function markRead(room: string, seq: number): void {
  if (lastRead(room) !== seq) setAt(readUpTo, room, seq);
}

export function forgetRoom(room: string): void {
  setAt(readUpTo, room, undefined);
}

// The user's own message is not news to them, even if they left the room before it was stored.
lastSent.subscribe(() => {
  const sent = lastSent.value;
  if (sent && lastRead(sent.room) === sent.seq - 1) markRead(sent.room, sent.seq);
});

/** Only messages that are still stored count. */
export function countUnread(room: string, extent = extents.value.get(room)): number {
  if (!extent?.oldest) return 0;
  return Math.max(0, extent.head - Math.max(lastRead(room) ?? extent.head, extent.oldest - 1));
}

/** One request covers a limited number of rooms. With more, it takes each group in turn, and does not wait. */
function watchRooms(rooms: string[]): Step {
  const groups = Math.ceil(rooms.length / MAX_WATCH_TARGETS);
  let turns = 0;
  let countedAt = Date.now();
  return async ({ waitSeconds, signal }) => {
    if (groups === 0) return "done";
    const start = (turns++ % groups) * MAX_WATCH_TARGETS;
    const recounts = groups > 1 || Date.now() - countedAt >= RECOUNT_MS;
    if (recounts) countedAt = Date.now();
    const cursors = rooms.slice(start, start + MAX_WATCH_TARGETS).map((room) => {
      const head = recounts && countUnread(room) > 0 ? undefined : extents.value.get(room)?.head;
      return [room, head ?? lastRead(room) ?? 0] as const;
    });
    const news = await watch("rooms", cursors, { waitSeconds: groups > 1 ? 0 : waitSeconds, signal });
    const all = new Map(extents.value);
    for (const view of news.rooms) all.set(view.room, { head: view.head_seq, oldest: view.oldest_seq });
    extents.set(all);
    return undefined;
  };
}

export function useUnread(): Map<string, number> {
  const rooms = useCell(readUpTo)
    .map(([room]) => room)
    .sort();
  useCell(extents);
  const step = useMemo(() => watchRooms(rooms), [rooms.join()]);
  useFollow(RATES.unread, step, [step]);
  return new Map(rooms.map((room) => [room, countUnread(room)]));
}
