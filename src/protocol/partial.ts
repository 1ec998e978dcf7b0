import type { RoomViewJson } from "./wire.ts";

/** Where a search goes on, and how many more matches it may bring. */
export type Rest = ({ since: number; tl: string | undefined } | { before: number }) & { limit: number };

/**
 * A server examines only so much of a room for one request. This goes on with a search that stopped
 * there, until it has `enough` matches or has reached the end, and joins the replies into one.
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
    // Going backwards, the reader has seen the room as far as the first reply did, whatever was posted since.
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
