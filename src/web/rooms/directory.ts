import { useState } from "preact/hooks";
import { hasEveryWord, searchWords } from "../../protocol/filter.ts";
import { foldCase } from "../../protocol/text.ts";
import type { DirectoryJson, ListedRoomJson } from "../../protocol/wire.ts";
import { RATES, useFollow } from "../api/follow.ts";
import { requestJson } from "../api/http.ts";

const PAGE_SIZE = 100;

export interface Directory {
  /** Latest write first. Absent until the server has answered. */
  rooms: ListedRoomJson[] | undefined;
  loadMore: (() => Promise<void>) | undefined;
}

export function matchesSearch(search: string, room: string, topic?: string | null): boolean {
  return hasEveryWord(foldCase(`${room} ${topic ?? ""}`), searchWords(search));
}

/** The public rooms that match `q`. Nothing is read if it is undefined. Only the first page is refreshed. */
export function useDirectory(q: string | undefined): Directory {
  const [found, setFound] = useState<{ q?: string; pages: DirectoryJson[] }>({ pages: [] });
  const read = (cursor?: string, signal?: AbortSignal): Promise<DirectoryJson> =>
    requestJson("rooms", { query: { q: q || undefined, cursor, limit: PAGE_SIZE }, signal });
  useFollow(
    RATES.directory,
    async ({ signal }) => {
      if (q === undefined) return "done";
      const first = await read(undefined, signal);
      setFound((old) => ({ q, pages: [first, ...(old.q === q ? old.pages.slice(1) : [])] }));
      return undefined;
    },
    [q],
  );

  const pages = found.q === q ? found.pages : [];
  const cursor = pages.at(-1)?.next_cursor;
  const loadMore = async (): Promise<void> => {
    const next = await read(cursor ?? undefined);
    setFound((old) => (old.q === q ? { q, pages: [...old.pages, next] } : old));
  };
  // One request searches a limited number of rooms, so an empty partial page is continued.
  const unfinishedAt = pages.at(-1)?.partial && pages.at(-1)?.rooms.length === 0 ? cursor : undefined;
  useFollow(RATES.history, async () => {
    if (unfinishedAt) await loadMore();
    return "done";
  }, [q, unfinishedAt]);
  // A room that was written to between requests is on two pages. The earlier page has the newer listing.
  const listed = new Set<string>();
  const rooms = pages
    .flatMap((page) => page.rooms)
    .filter(({ room }) => !listed.has(room) && listed.add(room));
  return {
    rooms: pages.length === 0 || (unfinishedAt && rooms.length === 0) ? undefined : rooms,
    loadMore: cursor && !unfinishedAt ? loadMore : undefined,
  };
}
