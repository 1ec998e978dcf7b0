import type { RoomViewJson } from "./wire.ts";

export type Rest = ({ since: number; tl: string | undefined } | { before: number }) & { limit: number };

/**
 * A server searches only part of a large room per request. This continues a partial search until it has
 * `enough` matches or reaches the end, and joins the replies.
 */
export async function finishSearch(
  first: RoomViewJson,
  enough: number,
  read: (rest: Rest) => Promise<RoomViewJson>,
): Promise<RoomViewJson> {
  let view = first;
  while (view.partial && view.messages.length < enough) {
    const { older, last_seq: since } = view;
    const limit = enough - view.messages.length;
    const next = await read(older ? { before: older, limit } : { since, tl: view.timeline, limit });
    const messages = older ? [...next.messages, ...view.messages] : [...view.messages, ...next.messages];
    // A backward search keeps the first reply's `last_seq`, because it has not read anything posted since.
    const place = older ? { ...view, older: next.older, partial: next.partial } : next;
    view = {
      ...place,
      messages,
      count: messages.length,
      first_seq: messages[0]?.seq ?? null,
      lost: view.lost + next.lost,
      reset: view.reset ?? next.reset,
    };
  }
  return view;
}
