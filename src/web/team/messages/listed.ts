import type { FeedMessage } from "../../../client/core/team/feed.ts";

/** The time is part of it, because a room that is deleted and made again may use a seq twice. */
export const idOf = ({ room, seq, ts }: FeedMessage): string => `${room}/${seq} ${ts}`;

/** A list that was read again, with the old objects for the messages that are the same. Those are not drawn or verified again. */
export function keepUnchanged(
  old: readonly FeedMessage[] = [],
  latest: readonly FeedMessage[],
): FeedMessage[] {
  const known = new Map(old.map((message) => [idOf(message), message]));
  return latest.map((message) => (message.redacted ? message : (known.get(idOf(message)) ?? message)));
}
