import { isSameStore } from "../../protocol/timeline.ts";
import type { Message, RoomPage } from "./pages.ts";

/** Identifies a message, so that a reader notices when another one takes its `seq`. */
export type Landmark = Pick<Message, "seq" | "ts" | "from">;

/** What a reader knew at its cursor. With it, a later reader notices a room that has started over meanwhile. */
export interface Resume {
  timeline?: string | undefined;
  generation?: number | undefined;
  last?: Landmark | undefined;
}

export interface Step {
  /** Only the messages that are new to the reader. */
  messages: Message[];
  /** `count` is `undefined` if the room has started over, so that nobody can tell. */
  loss: { after: number; count: number | undefined } | undefined;
}

/**
 * A reader's position in one room. It stays correct through losses, new generations, restores and replaced stores.
 * It does no I/O: its owner reads from `seq` and `timeline`, and hands each page to {@link advance}.
 */
export class Cursor {
  seq: number | undefined;
  timeline: string | undefined;
  generation: number | undefined;
  /** The last message read, for as long as the room should still have it. */
  last: Landmark | undefined;
  /** Whether a server has confirmed `seq`, which a caller may have made up. */
  #isConfirmed: boolean;
  /** While the room is being read again from its start: where the reader was before. */
  #restartedFrom: number | undefined;
  /** The highest `seq` and the latest time that the reader has had from this store. */
  #reached = { seq: 0, ts: "" };
  /** A message at or below both this `seq` and this time was read before a restore, and is skipped. */
  #skipThrough = { seq: 0, ts: "" };

  constructor(since: number | undefined, resume?: Resume) {
    this.seq = since;
    this.timeline = resume?.timeline;
    this.generation = resume?.generation;
    this.#isConfirmed = resume !== undefined;
    this.#remember(resume?.last);
  }

  /** While this is true, a read must not wait, because its answer tells what was lost. */
  get isRestarting(): boolean {
    return this.#restartedFrom !== undefined;
  }

  restart(): undefined {
    this.#restartedFrom ??= this.seq;
    this.seq = 0;
    this.last = undefined;
  }

  /** Moves past a page. @returns nothing if the page shows that the room has started over, so read again. */
  advance(page: RoomPage): Step | undefined {
    if (!page.reset && this.#hasStartedOver(page)) return this.restart();
    const since = this.#restartedFrom ?? this.seq ?? 0;
    const count = page.reset ? this.#afterReset(page) : this.#countLost(page, since);
    const isRewound = page.reset !== undefined || (this.isRestarting && count === undefined);
    const skip = this.#skipThrough;
    const messages = page.messages.filter(
      ({ seq, ts }) => (isRewound || seq > since) && (seq > skip.seq || ts > skip.ts),
    );

    this.seq = page.lastSeq;
    this.timeline = page.timeline;
    this.generation = page.generation;
    this.#isConfirmed = true;
    this.#restartedFrom = undefined;
    this.#remember(messages.at(-1));
    return { messages, loss: count === 0 ? undefined : { after: since, count } };
  }

  #remember(message: Landmark | undefined): void {
    if (!message) return;
    this.last = message;
    this.#reached = { seq: Math.max(this.#reached.seq, message.seq), ts: message.ts };
  }

  #hasStartedOver({ lastSeq, generation }: RoomPage): boolean {
    if (!this.#isConfirmed || !this.seq) return false;
    return lastSeq < this.seq || (!!this.generation && generation !== this.generation);
  }

  /** After a `reset`, the server has chosen where to resume, and the number of lost messages is unknown. */
  #afterReset({ reset, timeline = "" }: RoomPage): undefined {
    if (!isSameStore(timeline, this.timeline ?? "")) this.#reached = { seq: 0, ts: "" };
    if (reset === "replaced") this.#skipThrough = this.#reached;
    this.last = undefined;
  }

  #countLost({ lastSeq, lost, generation = 0 }: RoomPage, since: number): number | undefined {
    // A caller's own cursor can be past the head, and then nothing tells which of the messages it has seen.
    if (!this.isRestarting) return lastSeq < since ? undefined : lost;
    // A new generation usually continues from the last `seq` of the one before.
    if (lost >= since) return lost - since;
    // The seqs went back. If the generation did not, this is a restored backup, so skip what was already read.
    // Otherwise it is another store, whose messages are all new.
    if (generation >= (this.generation ?? 0)) this.#skipThrough = this.#reached;
    return undefined;
  }
}
