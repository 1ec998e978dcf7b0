import { pause } from "../../client/internal.ts";
import type { Bridge } from "./bridge.ts";

/** A permanent failure. `retry` treats every other error as temporary. */
export class Undeliverable extends Error {}

export class PeerError extends Error {
  readonly retryAfterMs: number;

  constructor(message: string, retryAfterMs = 0) {
    super(message);
    this.retryAfterMs = retryAfterMs;
  }
}

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 60_000;
const LONGEST_ASKED_DELAY_MS = 3_600_000;

/** Retries with exponential backoff. Returns `undefined` after an {@link Undeliverable}. */
export async function retry<Result>(
  { signal, report }: Pick<Bridge, "signal" | "report">,
  what: string,
  attempt: () => Promise<Result>,
): Promise<Result | undefined> {
  for (let failures = 1; ; failures++) {
    signal.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof Undeliverable) {
        report(`gave up trying ${what}`, error.cause ?? error);
        return undefined;
      }
      // Report only failures 1, 2, 4, 8 and so on, to keep the log short.
      if (Number.isInteger(Math.log2(failures))) report(`failed ${what}, and will try again`, error);
      const backoffMs =
        Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 2);
      const askedMs = error instanceof PeerError ? Math.min(error.retryAfterMs, LONGEST_ASKED_DELAY_MS) : 0;
      await pause(Math.max(backoffMs, askedMs), signal);
    }
  }
}
