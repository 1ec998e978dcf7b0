import { type FeedMessage, type FeedOptions, readFeed } from "../../../client/core/team/feed.ts";
import { pause } from "../../../client/core/timers.ts";
import { MAX_LIMIT } from "../../../protocol/wire.ts";
import type { Step } from "../../api/follow.ts";
import { transport } from "../../api/http.ts";
import type { Cell } from "../../state/cell.ts";
import { keepUnchanged } from "./listed.ts";

const FIRST_PAGE = 50;
/** The server does not tell readers of the feed about a redaction, so what is shown is read again this often. */
const RECHECK_SECONDS = 5;

export type FeedQuery = Pick<FeedOptions, "q" | "from" | "since" | "after" | "before">;

/** The part of the feed that is on screen. */
export interface FeedWindow {
  messages: readonly FeedMessage[];
  /** The `before` of the messages above, if there are any. */
  older: string | undefined;
  /** The `since` of the messages below, if the window is full. */
  later: string | undefined;
}

/** `follow` does the retrying, and tells the user of it. */
const rethrow = (error: unknown): never => {
  throw error;
};

/**
 * Keeps a window on the feed up to date. Its start is fixed, so that nothing moves under a reader, and it grows
 * until it is full.
 * @param isAtEnd if it is true when a window on the newest messages is full, that window starts afresh.
 */
export function followFeed(
  query: FeedQuery,
  shown: Cell<FeedWindow | undefined>,
  isAtEnd: () => boolean,
): Step {
  const { q, from, before } = query;
  const showsNewest = !query.since && !query.after && !before;
  let start: (Pick<FeedQuery, "since" | "after"> & { older?: string | undefined }) | undefined;
  if (query.since || query.after) start = { since: query.since, after: query.after };
  let cursor: string | undefined;

  return async ({ waitSeconds, wasCutOff, signal }) => {
    const read = (options: FeedOptions): ReturnType<typeof readFeed> =>
      readFeed(transport, { q, from, signal, onError: rethrow, ...options });
    // After a lost connection it starts over, since a store that was replaced refuses the old cursors.
    if (wasCutOff && showsNewest) start = undefined;
    if (waitSeconds > 0 && start && shown.value)
      await (cursor
        ? read({ since: cursor, limit: 1, waitSeconds: RECHECK_SECONDS })
        : pause(RECHECK_SECONDS * 1000, signal));

    if (!start) {
      const { older } = await read({ before, limit: before ? MAX_LIMIT / 2 : FIRST_PAGE });
      // The cursor of a page that ends at `older` is the `since` of all that follows it.
      const above = older && (await read({ q: undefined, from: undefined, before: older, limit: 1 }));
      start = { since: above ? above.cursor : "0", older };
    }
    const messages: FeedMessage[] = [];
    let page = { cursor: start.since, more: true };
    // A search gives short pages when it has much to examine.
    while (page.more && messages.length < MAX_LIMIT) {
      const next = await read({
        since: page.cursor,
        after: start.after,
        before,
        limit: MAX_LIMIT - messages.length,
      });
      messages.push(...next.messages);
      page = next;
    }
    if (page.more && showsNewest && isAtEnd()) {
      start = undefined;
      return undefined;
    }
    cursor = page.more || before ? undefined : page.cursor;
    const later = page.more ? page.cursor : undefined;
    shown.set({ messages: keepUnchanged(shown.value?.messages, messages), older: start.older, later });
    return undefined;
  };
}
