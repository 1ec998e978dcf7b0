import { pause } from "./timers.ts";

export interface Pace {
  intervalMs: number;
  /** How many requests may go at once after a quiet spell. */
  burst: number;
}

/** A burst may use half of the budget. The rest allows for clock drift and other programs at this address. */
export function paceOfBudget(perMinute: number): Pace {
  return { intervalMs: 60_000 / perMinute, burst: Math.max(1, Math.floor(perMinute / 2)) };
}

type FindPace = (signal: AbortSignal | undefined) => Pace | Promise<Pace>;

export class Pacer {
  readonly #findPace: FindPace;
  /** When the budget will be full again if no more requests are made. */
  #refilledAt: number | undefined;
  #firstAt: number | undefined;
  /** The total delay that urgent requests have added for queued ones. */
  #urgentDelayMs = 0;

  /** `findPace` is not called for the first request, which is always within budget. */
  constructor(findPace: FindPace) {
    this.#findPace = findPace;
  }

  /** Waits for a request's turn. An urgent one uses spare budget at once, and queued ones then wait longer. */
  async turn(signal: AbortSignal | undefined, isUrgent = false): Promise<void> {
    if (this.#firstAt === undefined) {
      this.#firstAt = performance.now();
      return;
    }
    const { intervalMs, burst } = await this.#findPace(signal);
    // With a fixed interval, counting frequent urgent requests would block the queue for ever.
    if (isUrgent && burst === 1) return;
    const now = performance.now();
    const refilledAt = Math.max(now, this.#refilledAt ?? this.#firstAt + intervalMs);
    this.#refilledAt = refilledAt + intervalMs;
    if (isUrgent) {
      this.#urgentDelayMs += intervalMs;
      return;
    }
    for (let waitMs = refilledAt - (burst - 1) * intervalMs - now; waitMs > 0; ) {
      const delayBefore = this.#urgentDelayMs;
      await pause(Math.ceil(waitMs), signal).catch((reason) => {
        // An aborted request is never sent, so it gives its turn back.
        this.#refilledAt = (this.#refilledAt ?? 0) - intervalMs;
        throw reason;
      });
      waitMs = this.#urgentDelayMs - delayBefore;
    }
  }
}
