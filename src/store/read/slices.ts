import { setImmediate as nextTurn } from "node:timers/promises";

/**
 * Gives long scans the event loop one slice at a time, in turn. However many are under way, other
 * requests wait for one slice at most.
 */
export class Slices {
  #last: Promise<void> = Promise.resolve();

  next(): Promise<void> {
    this.#last = this.#last.then(() => nextTurn());
    return this.#last;
  }
}
