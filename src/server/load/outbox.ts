import type { Reply } from "../http/reply.ts";

/** A reply is held back behind no more than this. */
const MAX_HELD_REPLIES = 64;

export interface Addressee {
  deliver(reply: Reply): void;
}

/**
 * Holds short replies until the requests that arrived with them are handled too, and then sends them
 * together. A reader on the same machine, such as a proxy, is then woken once and not for each, and
 * the processor does not go back and forth between our code and the kernel's.
 */
export class Outbox {
  #held: [Addressee, Reply][] = [];
  #isScheduled = false;

  add(addressee: Addressee, reply: Reply): void {
    if (this.#held.push([addressee, reply]) >= MAX_HELD_REPLIES) this.#flush();
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(this.#endTurn);
  }

  readonly #endTurn = (): void => {
    this.#isScheduled = false;
    this.#flush();
  };

  #flush(): void {
    const held = this.#held;
    this.#held = [];
    for (const [addressee, reply] of held) addressee.deliver(reply);
  }
}
