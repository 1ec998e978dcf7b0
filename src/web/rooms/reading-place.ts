import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { tabHidden } from "../api/follow.ts";
import type { Log } from "../log/log.ts";
import { useCell } from "../state/cell.ts";
import { navigate, type Route, roomHash, savePlace } from "../state/route.ts";
import { countUnread, lastRead, markRead, readUpTo } from "./unread.ts";

/** Browsers limit how often a page may change its address, so the place is saved once scrolling pauses. */
const SCROLL_PAUSE_MS = 300;

export const seqIn = (text: string | null | undefined): number | undefined =>
  /^[1-9]\d{0,14}$/.test(text ?? "") ? Number(text) : undefined;

interface ReadingPlace {
  unread: number;
  /** The seq of the first message that was unread when the user returned. */
  firstUnread: number | undefined;
  onScreen(first: number, last: number): void;
  showLatest(): void;
}

/** Opens the log where the address says, or else where the user left off, and keeps both up to date. */
export function useReadingPlace(room: string, route: Route, log: Log, isFiltered: boolean): ReadingPlace {
  const { loaded, live, heldAt, cursor, head, oldest } = log.value;
  const linked = seqIn(route.names[1]);
  const isHidden = useCell(tabHidden);
  useCell(readUpTo);
  const nextUnread = (): number | undefined => {
    const read = isFiltered ? undefined : lastRead(room);
    return read === undefined ? undefined : read + 1;
  };

  const wantsLatest = useRef(false);
  useLayoutEffect(() => {
    const place = wantsLatest.current ? undefined : (seqIn(route.query.get("at")) ?? nextUnread());
    wantsLatest.current = false;
    if (linked) log.open({ seq: linked, kind: "link" });
    else log.open(place && !(loaded && place > head) ? { seq: place, kind: "place" } : undefined);
  }, [log, route]);

  const [firstUnread, setFirstUnread] = useState<number>();
  useLayoutEffect(() => {
    const seq = nextUnread();
    if (isHidden || !seq || seq > head) return;
    setFirstUnread(Math.max(seq, oldest ?? 0));
    // A hidden tab has followed the end, past messages that nobody saw.
    if (heldAt === undefined) log.open({ seq, kind: "place" });
  }, [isHidden, loaded]);

  useLayoutEffect(() => {
    // The effects above may just have moved the log, so this reads it again.
    const now = log.value;
    if (now.live && now.heldAt === undefined && !isHidden && !isFiltered) markRead(room, now.cursor);
    else if (loaded && lastRead(room) === undefined) markRead(room, head);
  }, [log, isHidden, loaded, live, heldAt, cursor]);

  const saving = useRef<number>(undefined);
  useLayoutEffect(() => {
    const save = (): void => {
      if (!linked && log.value.loaded) savePlace(log.value.heldAt && log.topSeq);
    };
    // A link may be followed before scrolling has paused.
    addEventListener("click", save, true);
    return () => {
      removeEventListener("click", save, true);
      clearTimeout(saving.current);
    };
  }, [log, route]);

  return {
    unread: isFiltered ? 0 : countUnread(room, { head, oldest }),
    firstUnread: isFiltered ? undefined : firstUnread,
    onScreen(first, last) {
      if (linked) return;
      if (!isHidden && !isFiltered && last > (lastRead(room) ?? last) && heldAt !== undefined)
        markRead(room, last);
      const { hash } = location;
      clearTimeout(saving.current);
      saving.current = setTimeout(
        () => location.hash === hash && savePlace(log.value.heldAt && first),
        SCROLL_PAUSE_MS,
      );
    },
    showLatest() {
      wantsLatest.current = !!linked;
      if (linked) navigate(roomHash(room));
      else log.open();
    },
  };
}
