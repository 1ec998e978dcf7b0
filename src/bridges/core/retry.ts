import { pause } from "../../client/internal.ts";
import type { Bridge } from "./bridge.ts";

/** Trying again cannot help. Any other error is taken to be passing. */
export class Undeliverable extends Error {}

/** A peer's answer that is no success. */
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

/**
 * Runs `attempt` until it succeeds, with growing pauses.
 * @param what is being tried, for the report.
 * @returns `undefined` if it turned out to be {@link Undeliverable}.
 */
export async function persevere<Result>(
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
      // A peer that is down for a day makes a dozen lines.
      if (Number.isInteger(Math.log2(failures))) report(`failed ${what}, and will try again`, error);
      const backoffMs =
        Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 2);
      const askedMs = error instanceof PeerError ? Math.min(error.retryAfterMs, LONGEST_ASKED_DELAY_MS) : 0;
      await pause(Math.max(backoffMs, askedMs), signal);
    }
  }
}
