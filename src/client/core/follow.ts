import type { Filter } from "../../protocol/filter.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { Cursor, type Resume, type Step } from "./cursor.ts";
import { MessagesLostError } from "./errors.ts";
import { type Message, type ReadOptions, type RoomPage, readPage } from "./pages.ts";
import { roomPlace } from "./paths.ts";
import { fullWait, keepTrying, type PollOptions, restAfterEmpty } from "./polling.ts";
import type { AttemptOptions, Transport } from "./transport.ts";

export interface FollowOptions extends Filter, PollOptions {
  /** Start after this `seq`; 0 is the oldest stored. Without it, the recent messages come first. */
  since?: number | undefined;
  /** `false` polls instead of letting the server hold each request. */
  wait?: boolean | undefined;
  /** Hears of messages that left the room unread. By default this is a process warning. */
  onLoss?: ((loss: MessagesLostError) => void) | undefined;
  /** What an earlier reader knew at `since`, so that a room which has started over meanwhile is noticed. */
  resume?: Resume | undefined;
  /** Hears of each page before its messages come. */
  onPage?: ((page: RoomPage) => void) | undefined;
}

export function lossError(
  room: string,
  { after, count }: NonNullable<Step<Message>["loss"]>,
): MessagesLostError {
  return new MessagesLostError(roomPlace(room).label, after, count);
}

/**
 * Restarts a cursor if another message now has the `seq` of the last one that it read. This finds what no
 * timeline shows: a server that has none, or one whose files were put back from a snapshot of its disk.
 */
export async function checkLastMessage(
  cursor: Cursor,
  read: (options: ReadOptions) => Promise<RoomPage>,
): Promise<void> {
  const { last, generation, timeline } = cursor;
  if (!last || generation === undefined) return;
  // With a smaller limit, a server that skips ahead would have to be asked for its export.
  const page = await read({ since: last.seq - 1, timeline, limit: MAX_LIMIT });
  const [stored] = page.reset ? [] : page.messages;
  if (stored?.seq === last.seq && (stored.ts !== last.ts || stored.from !== last.from)) cursor.restart();
}

/** Reads one room page after page. */
export class Follower {
  protected readonly transport: Transport;
  protected readonly room: string;
  readonly #options: FollowOptions;
  readonly #cursor: Cursor;
  /** After a failed read, the server that answers next may not have the same data. */
  #wasInterrupted: boolean;

  constructor(transport: Transport, room: string, options: FollowOptions) {
    this.transport = transport;
    this.room = room;
    this.#options = options;
    this.#cursor = new Cursor(options.since, options.resume);
    this.#wasInterrupted = options.resume !== undefined;
  }

  /** Every message once and in order, for ever. */
  async *forever(): AsyncGenerator<Message> {
    const { wait, signal } = this.#options;
    for (;;) {
      const startedAt = performance.now();
      const hadCursor = this.#cursor.seq !== undefined;
      const waitSeconds = wait === false || !hadCursor ? 0 : await fullWait(this.transport, signal);
      const page = await keepTrying(() => this.#advance(waitSeconds, 0), this.#options);
      yield* this.#deliver(page);
      if (page.messages.length === 0 && page.remaining === 0 && hadCursor)
        await restAfterEmpty({ startedAt, waitSeconds, waitHeld: page.waitHeld }, signal);
    }
  }

  /** The same, until it has caught up with the room as it is now. */
  async *untilCaughtUp(): AsyncGenerator<Message> {
    let end = Number.POSITIVE_INFINITY;
    for (let lastSeq = -1; lastSeq < end; ) {
      const page = await this.#advance(0, undefined);
      yield* this.#deliver(page);
      const hasStartedOver = page.loss !== undefined && page.loss.count === undefined;
      if (hasStartedOver) end = Number.POSITIVE_INFINITY;
      else if (page.lastSeq <= lastSeq) return;
      lastSeq = page.lastSeq;
      end = Math.min(end, lastSeq + page.remaining);
    }
  }

  /** This is outside the retries: if `onLoss` throws, that must not pass for a failed read of a page that is behind us. */
  #deliver({ loss, ...page }: RoomPage & Step<Message>): Message[] {
    const { onLoss, onPage } = this.#options;
    if (loss) onLoss?.(lossError(this.room, loss));
    onPage?.(page);
    return page.messages;
  }

  /** Reads the next page and moves past it. After a failure, calling it again loses nothing. */
  async #advance(waitSeconds: number, maxRetries: number | undefined): Promise<RoomPage & Step<Message>> {
    const { q, from, signed, re, signal } = this.#options;
    const cursor = this.#cursor;
    const sending = { signal, maxRetries };
    if (this.#wasInterrupted)
      await checkLastMessage(cursor, (options) => this.read({ ...options, ...sending }));
    this.#wasInterrupted = true;
    for (;;) {
      const page = await this.read({
        since: cursor.seq,
        timeline: cursor.timeline,
        q,
        from,
        signed,
        re,
        waitSeconds: cursor.isRestarting ? 0 : waitSeconds,
        limit: cursor.seq === undefined ? undefined : Number.POSITIVE_INFINITY,
        ...sending,
      });
      const step = (await this.isPastHead(page, cursor.seq, sending))
        ? cursor.restart()
        : cursor.advance(page);
      if (!step) continue;
      this.#wasInterrupted = false;
      return { ...page, ...step };
    }
  }

  protected read(options: ReadOptions & AttemptOptions): Promise<RoomPage> {
    return readPage(this.transport, this.room, options);
  }

  /** Whether the room has started over below `seq` although the page does not show it. */
  protected async isPastHead(
    _page: RoomPage,
    _seq: number | undefined,
    _attempt: AttemptOptions,
  ): Promise<boolean> {
    return false;
  }
}
