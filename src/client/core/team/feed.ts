import type { Filter } from "../../../protocol/filter.ts";
import type { Json } from "../../../protocol/shapes.ts";
import { MAX_LIMIT } from "../../../protocol/wire.ts";
import { type Message, toMessage } from "../pages.ts";
import { type Parameters, type Place, query, segment } from "../paths.ts";
import type { Transport } from "../transport.ts";
import { type WaitOptions, waitFor } from "./waiting.ts";

export interface FeedMessage extends Message {
  room: string;
}

interface PageOptions extends WaitOptions {
  /** 50 by default, and at most 200. */
  limit?: number | undefined;
  /** Ends the page before its JSON passes this size. It still has at least one message. */
  maxBytes?: number | undefined;
}

export interface FeedOptions extends PageOptions, Omit<Filter, "re"> {
  /** The oldest messages after this cursor; `"0"` is the start. Without it or `after`, the newest. */
  since?: string | undefined;
  /** The oldest messages after this ISO time, or this age such as `"12h"`. */
  after?: string | undefined;
  /** Only messages before this cursor, such as the `older` of a page. */
  before?: string | undefined;
}

export interface InboxOptions extends PageOptions {
  /** First acknowledges the page that has this cursor, and all before it. */
  done?: string | undefined;
  /** Reads on after the page that has this cursor, without acknowledging it. */
  since?: string | undefined;
}

export interface FeedPage {
  /** Oldest first. */
  messages: FeedMessage[];
  /** Pass it back as `since`, or to an inbox as `done`. */
  cursor: string;
  /** Whether newer messages may already be waiting. */
  more: boolean;
  /** When reading the newest: the `before` that gives older messages, if there may be any. */
  older: string | undefined;
}

export interface InboxPage extends FeedPage {
  /** Not yet acknowledged, this page included. */
  unread: number;
}

const FEED: Place = { path: "/feed", label: "/feed" };
const inboxPlace = (name: string): Place => ({ path: `/inbox/${segment("name", name)}`, label: "/inbox" });

/** Reads one page, and goes on while it is empty because of a wait or an unfinished search. */
function readPage(
  transport: Transport,
  { path, label }: Place,
  given: Parameters,
  options: PageOptions,
): Promise<Json<"Inbox">> {
  const { limit, maxBytes, signal } = options;
  const parameters: Parameters = { ...given, format: "json", limit, max_bytes: maxBytes };
  return waitFor(transport, options, async (waitSeconds) => {
    for (;;) {
      // Acknowledging twice changes nothing, so it is retried like a read.
      const request = {
        path: path + query({ ...parameters, wait: waitSeconds }),
        label,
        waitSeconds,
        signal,
      };
      const page = await transport.readJson<Json<"Inbox">>(request, "cursor");
      const isFound = page.messages.length > 0;
      Object.assign(parameters, page.older ? { before: page.older } : { since: page.cursor });
      if (isFound || !page.partial) return { result: page, isFound, waitHeld: page.wait_held };
    }
  });
}

function toFeedPage({ messages, cursor, more, older }: Json<"Feed">): FeedPage {
  const parsed = messages.flatMap((json) => {
    const message = toMessage(json);
    return message ? { room: json.room, ...message } : [];
  });
  return { messages: parsed, cursor, more: more === true, older };
}

/** One page of the messages of all listed rooms. */
export async function readFeed(transport: Transport, options: FeedOptions = {}): Promise<FeedPage> {
  const { since, after, before, q, from, signed, signal } = options;
  await transport.require("feed", "reading all rooms at once", signal);
  return toFeedPage(await readPage(transport, FEED, { since, after, before, q, from, signed }, options));
}

/** Pages of the feed, one after the other. With `waitSeconds: Infinity` they never end. */
export async function* feedPages(transport: Transport, options: FeedOptions): AsyncGenerator<FeedPage> {
  let page = await readFeed(transport, options);
  for (;;) {
    yield page;
    if (!page.more && (!options.waitSeconds || page.messages.length === 0)) return;
    page = await readFeed(transport, { ...options, limit: MAX_LIMIT, since: page.cursor, after: undefined });
  }
}

/** One page of the unacknowledged messages that are for `name`. Reading consumes nothing. */
export async function readInbox(
  transport: Transport,
  name: string,
  options: InboxOptions = {},
): Promise<InboxPage> {
  const { done, since, signal } = options;
  const place = inboxPlace(name);
  await transport.require("inbox", "an inbox", signal);
  const json = await readPage(transport, place, { done, since }, options);
  return { ...toFeedPage(json), unread: json.unread };
}

/** Pages of an inbox, without end. Each is acknowledged when the next is asked for, so it comes at least once. */
export async function* inboxPages(
  transport: Transport,
  name: string,
  options: Omit<PageOptions, "waitSeconds">,
): AsyncGenerator<InboxPage> {
  for (let done: string | undefined; ; ) {
    const page = await readInbox(transport, name, {
      ...options,
      done,
      waitSeconds: Number.POSITIVE_INFINITY,
    });
    yield page;
    done = page.cursor;
  }
}
