import { isPrivate } from "../../protocol/names.ts";
import { MAX_WATCH_TARGETS } from "../../protocol/wire.ts";
import { RATES, useFollow } from "../api/follow.ts";
import { watch } from "../api/http.ts";
import { Cell, type Pairs, setAt, storedCell, useCell, valueAt } from "../state/cell.ts";

/** The rooms opened in this browser, each with the last seq read. One watch covers them all. */
const readUpTo = storedCell<Pairs<number>>("rooms", []);
const heads = new Cell<ReadonlyMap<string, number>>(new Map());

export function lastRead(room: string): number | undefined {
  return valueAt(readUpTo.value, room);
}

export function markRead(room: string, seq: number): void {
  if (lastRead(room) === seq) return;
  // When the list is full, a public room is dropped first: it may hold the only copy of a private name.
  const isFull = lastRead(room) === undefined && readUpTo.value.length >= MAX_WATCH_TARGETS;
  const oldestPublic = isFull && readUpTo.value.find(([each]) => !isPrivate(each));
  if (oldestPublic) forgetRoom(oldestPublic[0]);
  setAt(readUpTo, room, seq, MAX_WATCH_TARGETS);
}

export function forgetRoom(room: string): void {
  setAt(readUpTo, room, undefined, MAX_WATCH_TARGETS);
}

export function useUnread(): Map<string, number> {
  const rooms = useCell(readUpTo).toSorted(([one], [other]) => (one < other ? -1 : 1));
  const known = useCell(heads);
  useFollow(
    RATES.unread,
    async (turn) => {
      const cursors = readUpTo.value.map(([room, seq]) => [room, heads.value.get(room) ?? seq] as const);
      if (cursors.length === 0) return "done";
      const news = await watch("rooms", cursors, turn);
      heads.set(new Map([...heads.value, ...news.rooms.map((view) => [view.room, view.head_seq] as const)]));
      return undefined;
    },
    [rooms.map(([room]) => room).join()],
  );
  return new Map(rooms.map(([room, seq]) => [room, Math.max(0, (known.get(room) ?? 0) - seq)]));
}
