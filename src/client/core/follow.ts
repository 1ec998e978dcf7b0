import type { Filter } from "../../protocol/filter.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { Cursor, type Resume, type Step } from "./cursor.ts";
import { MessagesLostError } from "./errors.ts";
import type { Message, ReadOptions, RoomPage } from "./pages.ts";
import { roomPlace } from "./paths.ts";
import { fullWait, keepTrying, type PollOptions, restAfterEmpty } from "./polling.ts";
import type { AttemptOptions, Transport } from "./transport.ts";

export interface FollowOptions extends Filter, PollOptions {
  /** Start after this `seq`; 0 is the oldest stored. Without it, the recent messages come first. */
  since?: number | undefined;
  /** `false` polls instead of letting the server hold each request. */
  wait?: boolean | undefined;
  /** Called when messages left the room unread. By default this is a process warning. */
  onLoss?: ((loss: MessagesLostError) => void) | undefined;
  /** What an earlier reader knew at `since`, so that a room which has started over meanwhile is noticed. */
  resume?: Resume | undefined;
  /** Called with each page before its messages are yielded. */
  onPage?: ((page: RoomPage) => void) | undefined;
}

export function lossError(room: string, loss: NonNullable<Step["loss"]>): MessagesLostError {
  return new MessagesLostError(roomPlace(room).label, loss.after, loss.count);
}

/**
 * Restarts a cursor if another message now has the `seq` of the last one that it read. Timelines miss
 * this if the server has none, or if its disk was rolled back to a snapshot.
 */
export async function checkLastMessage(
  cursor: Cursor,
  read: (options: ReadOptions) => Promise<RoomPage>,
): Promise<void> {
  const { last, generation, timeline } = cursor;
  if (!last || generation === undefined) return;
  // With a smaller limit, a Python server would skip ahead, and its export would be needed.
  const page = await read({ since: last.seq - 1, timeline, limit: MAX_LIMIT });
  const [stored] = page.reset ? [] : page.messages;
  if (stored?.seq === last.seq && (stored.ts !== last.ts || stored.from !== last.from)) cursor.restart();
}

export interface PageSource<Page extends RoomPage> {
  read(options: ReadOptions & AttemptOptions): Promise<Page>;
  /** Whether the room has started over below `seq`, although the page does not show it. */
  isPastHead?(page: Page, seq: number | undefined, attempt: AttemptOptions): Promise<boolean>;
}

export class Follower<Page extends RoomPage = RoomPage> {
  readonly cursor: Cursor;
  readonly #source: PageSource<Page>;
  readonly #filter: Filter;
  /** After a failed read, the server that answers next may not have the same data. */
  #wasInterrupted: boolean;

  constructor(
    source: PageSource<Page>,
    { since, resume, q, from, signed, re }: Filter & Pick<FollowOptions, "since" | "resume">,
  ) {
    this.cursor = new Cursor(since, resume);
    this.#source = source;
    this.#filter = { q, from, signed, re };
    this.#wasInterrupted = resume !== undefined;
  }

  /** Reads the next page and moves past it. After a failure, calling it again loses nothing. */
  async next({ waitSeconds, ...attempt }: AttemptOptions & { waitSeconds?: number }): Promise<Page & Step> {
    const { cursor } = this;
    const read = (options: ReadOptions): Promise<Page> => this.#source.read({ ...options, ...attempt });
    if (this.#wasInterrupted) await checkLastMessage(cursor, read);
    this.#wasInterrupted = true;
    for (;;) {
      const page = await read({
        ...this.#filter,
        since: cursor.seq,
        timeline: cursor.timeline,
        waitSeconds: cursor.isRestarting ? 0 : waitSeconds,
        limit: cursor.seq === undefined ? undefined : Number.POSITIVE_INFINITY,
      });
      const step = (await this.#source.isPastHead?.(page, cursor.seq, attempt))
        ? cursor.restart()
        : cursor.advance(page);
      if (!step) continue;
      this.#wasInterrupted = false;
      return { ...page, ...step };
    }
  }
}

/** Yields every message once and in order, without end. */
export async function* follow(
  transport: Transport,
  source: PageSource<RoomPage>,
  options: FollowOptions,
): AsyncGenerator<Message> {
  const { wait, signal } = options;
  const follower = new Follower(source, options);
  for (;;) {
    const startedAt = performance.now();
    const hadCursor = follower.cursor.seq !== undefined;
    const waitSeconds = wait === false || !hadCursor ? 0 : await fullWait(transport, signal);
    const page = await keepTrying(() => follower.next({ waitSeconds, signal, maxRetries: 0 }), options);
    yield* deliver(page, options);
    if (page.messages.length === 0 && page.remaining === 0 && hadCursor)
      await restAfterEmpty({ startedAt, waitSeconds, waitHeld: page.waitHeld }, signal);
  }
}

/** Yields every message once and in order, up to the newest that the room had at the first read. */
export async function* catchUp(
  source: PageSource<RoomPage>,
  options: FollowOptions,
): AsyncGenerator<Message> {
  const follower = new Follower(source, options);
  let end = Number.POSITIVE_INFINITY;
  for (let lastSeq = -1; lastSeq < end; ) {
    const page = await follower.next({ signal: options.signal });
    yield* deliver(page, options);
    const hasStartedOver = page.loss !== undefined && page.loss.count === undefined;
    if (hasStartedOver) end = Number.POSITIVE_INFINITY;
    else if (page.lastSeq <= lastSeq) return;
    lastSeq = page.lastSeq;
    end = Math.min(end, lastSeq + page.remaining);
  }
}

/** Called outside the retries: the cursor has moved on, so a listener's error must not count as a failed read. */
function deliver({ loss, ...page }: RoomPage & Step, { onLoss, onPage }: FollowOptions): Message[] {
  if (loss) onLoss?.(lossError(page.room, loss));
  onPage?.(page);
  return page.messages;
}
