import { MAX_LIMIT } from "../../protocol/wire.ts";
import { DEFAULT_LIMIT } from "../core/pages.ts";
import { type PollOptions, untilAborted } from "../core/polling.ts";
import {
  type FeedMessage,
  type FeedOptions,
  type FeedPage,
  feedPages,
  type InboxOptions,
  type InboxPage,
  inboxPages,
  readFeed,
  readInbox,
} from "../core/team/feed.ts";
import { type Connection, type Named, requireName } from "./connection.ts";

async function* messagesOf(pages: AsyncIterable<FeedPage>): AsyncGenerator<FeedMessage> {
  for await (const page of pages) yield* page.messages;
}

/** `client.feed`: the messages of all listed rooms, in one order. */
export class Feed {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** One page. Pass its `cursor` back as `since` and you miss nothing. */
  read(options: FeedOptions = {}): Promise<FeedPage> {
    return readFeed(this.#connection.transport, options);
  }

  /** Every message after `since` or `after`, or else from the start. It ends once it has caught up. */
  history(options: Omit<FeedOptions, "waitSeconds" | "limit"> = {}): AsyncGenerator<FeedMessage> {
    return messagesOf(
      feedPages(this.#connection.transport, { ...options, since: options.since ?? "0", limit: MAX_LIMIT }),
    );
  }

  /** The newest `limit` messages that match, 50 by default, oldest first. */
  async search(options: Omit<FeedOptions, "since" | "after" | "waitSeconds"> = {}): Promise<FeedMessage[]> {
    const { limit = DEFAULT_LIMIT } = options;
    const found: FeedMessage[] = [];
    for (let { before } = options; found.length < limit; ) {
      const page = await this.read({ ...options, before, limit: Math.min(MAX_LIMIT, limit - found.length) });
      found.unshift(...page.messages);
      if (page.older === undefined) break;
      before = page.older;
    }
    return found;
  }

  /** Every message once and in order, as it comes. Without `since` or `after`, the recent ones come first. */
  follow(options: Omit<FeedOptions, "waitSeconds" | "before"> = {}): AsyncGenerator<FeedMessage> {
    const pages = feedPages(this.#connection.transport, {
      ...options,
      waitSeconds: Number.POSITIVE_INFINITY,
    });
    return untilAborted(messagesOf(pages), options.signal);
  }
}

/** `client.inbox`: mentions of a name and replies to it, until they are acknowledged. */
export class Inbox {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** The oldest unacknowledged messages. With `waitSeconds`, it waits for the first. */
  async read(options: InboxOptions & Named = {}): Promise<InboxPage> {
    return readInbox(this.#connection.transport, await requireName(this.#connection, options), options);
  }

  /** Acknowledges the page that has this cursor, and all before it. @returns how many are still unread. */
  async acknowledge(cursor: string, { nick }: Named = {}): Promise<number> {
    return (await this.read({ nick, done: cursor, limit: 1 })).unread;
  }

  /** Pages as they come. Each is acknowledged when the loop asks for the next. */
  async *pages(
    options: PollOptions & Named & Pick<InboxOptions, "limit" | "maxBytes"> = {},
  ): AsyncGenerator<InboxPage> {
    const name = await requireName(this.#connection, options);
    yield* untilAborted(inboxPages(this.#connection.transport, name, options), options.signal);
  }

  /**
   * Every message at least once, as it comes. Each is acknowledged when the loop asks for the next, so one whose
   * turn ends in a crash, a throw or a `break` comes again.
   *
   * @example for await (const message of client.inbox.follow({ signal })) await handle(message);
   */
  follow(options: PollOptions & Named = {}): AsyncGenerator<FeedMessage> {
    return messagesOf(this.pages({ ...options, limit: 1 }));
  }
}
