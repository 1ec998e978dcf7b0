import { pause } from "./timers.ts";

export interface Pace {
  intervalMs: number;
  /** How many requests may go at once after a quiet spell. */
  burst: number;
}

/** Half of a budget may go in a burst. The rest is slack for clocks and for other programs at this address. */
export function paceOfBudget(perMinute: number): Pace {
  return { intervalMs: 60_000 / perMinute, burst: Math.max(1, Math.floor(perMinute / 2)) };
}

type FindPace = (signal: AbortSignal | undefined) => Pace | Promise<Pace>;

/** Spaces out the requests of one kind. */
export class Pacer {
  readonly #findPace: FindPace;
  /** When the budget will be full again, if all requests so far were the last. */
  #paidUpAt: number | undefined;
  #firstAt: number | undefined;
  /** All the time that urgent requests have taken from those in the queue. */
  #cededMs = 0;

  /** `findPace` is not called for the first request, which is always within budget. */
  constructor(findPace: FindPace) {
    this.#findPace = findPace;
  }

  /** An urgent request goes at once, on the slack of the budget. Those in the queue then wait longer to restore it. */
  async turn(signal: AbortSignal | undefined, isUrgent = false): Promise<void> {
    if (this.#firstAt === undefined) {
      this.#firstAt = performance.now();
      return;
    }
    const { intervalMs, burst } = await this.#findPace(signal);
    // A fixed interval has no slack to restore, and frequent urgent requests would hold up its queue for ever.
    if (isUrgent && burst === 1) return;
    const now = performance.now();
    const paidUpAt = Math.max(now, this.#paidUpAt ?? this.#firstAt + intervalMs);
    this.#paidUpAt = paidUpAt + intervalMs;
    if (isUrgent) {
      this.#cededMs += intervalMs;
      return;
    }
    for (let waitMs = paidUpAt - (burst - 1) * intervalMs - now; waitMs > 0; ) {
      const cededBefore = this.#cededMs;
      await pause(Math.ceil(waitMs), signal).catch((reason) => {
        // An aborted request is never sent, so it gives its turn back.
        this.#paidUpAt = (this.#paidUpAt ?? 0) - intervalMs;
        throw reason;
      });
      waitMs = this.#cededMs - cededBefore;
    }
  }
}
