import { useState } from "preact/hooks";
import { hasEveryWord, searchWords } from "../../protocol/filter.ts";
import { foldCase } from "../../protocol/text.ts";
import type { DirectoryJson, ListedRoomJson } from "../../protocol/wire.ts";
import { RATES, useFollow } from "../api/follow.ts";
import { requestJson } from "../api/http.ts";

const PAGE_SIZE = 100;
const MAX_SEARCH_PAGES = 5;

export interface Directory {
  /** Latest write first. Absent until the server has answered. */
  rooms: ListedRoomJson[] | undefined;
  loadMore: (() => Promise<void>) | undefined;
}

export function matchesSearch(search: string, room: string, topic?: string | null): boolean {
  return hasEveryWord(foldCase(`${room} ${topic ?? ""}`), searchWords(search));
}

function readPage(
  q: string | undefined,
  cursor?: string | null,
  signal?: AbortSignal,
): Promise<DirectoryJson> {
  const query = { q: q || undefined, cursor: cursor ?? undefined, limit: PAGE_SIZE };
  return requestJson("rooms", { query, signal });
}

/** The names of the rooms that match, as far as a few requests find them. */
export async function searchRooms(q: string): Promise<string[]> {
  const names: string[] = [];
  let cursor: string | null | undefined;
  for (let pages = 0; pages < MAX_SEARCH_PAGES && cursor !== null && !names.includes(q); pages++) {
    const page = await readPage(q, cursor);
    names.push(...page.rooms.map(({ room }) => room));
    cursor = page.next_cursor;
  }
  return names;
}

/** The rooms loaded so far, and where the list goes on. */
type Loaded = Pick<DirectoryJson, "rooms" | "next_cursor" | "partial">;

/** A room that was written to between two requests is in both. The earlier list has the newer listing. */
function join(earlier: ListedRoomJson[], later: ListedRoomJson[]): ListedRoomJson[] {
  const listed = new Set(earlier.map(({ room }) => room));
  return [...earlier, ...later.filter(({ room }) => !listed.has(room))];
}

/** Puts a new first page on top. What it has pushed down is kept, if the two lists are known to meet. */
function refresh(old: Loaded | undefined, first: Loaded): Loaded {
  const last = first.rooms.at(-1);
  const meetAt = old?.rooms.findIndex((each) => each.room === last?.room && each.last_seq === last.last_seq);
  if (!old || !first.next_cursor || (last && meetAt === -1)) return first;
  return { ...old, rooms: join(first.rooms, old.rooms.slice((meetAt ?? -1) + 1)) };
}

/** The public rooms that match `q`. Nothing is read if it is undefined. Only the first page is refreshed. */
export function useDirectory(q: string | undefined): Directory {
  const [found, setFound] = useState<{ q?: string; list?: Loaded }>({});
  useFollow(
    RATES.directory,
    async ({ signal }) => {
      if (q === undefined) return "done";
      const first = await readPage(q, undefined, signal);
      setFound((old) => ({ q, list: refresh(old.q === q ? old.list : undefined, first) }));
      return undefined;
    },
    [q],
  );

  const list = found.q === q ? found.list : undefined;
  const cursor = list?.next_cursor;
  const loadMore = async (): Promise<void> => {
    // A room that was written to since the last refresh has moved up, and so is on no later page.
    const next = await readPage(q, cursor);
    const first = await readPage(q);
    setFound((old) =>
      old.q === q && old.list && old.list.next_cursor === cursor
        ? { q, list: refresh({ ...next, rooms: join(old.list.rooms, next.rooms) }, first) }
        : old,
    );
  };
  // One request searches a limited number of rooms, so a search that has found none is continued.
  const unfinishedAt = list?.partial && list.rooms.length === 0 ? cursor : undefined;
  useFollow(RATES.history, async () => {
    if (unfinishedAt) await loadMore();
    return "done";
  }, [q, unfinishedAt]);
  return {
    rooms: unfinishedAt ? undefined : list?.rooms,
    loadMore: cursor && !unfinishedAt ? loadMore : undefined,
  };
}
