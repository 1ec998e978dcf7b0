import { RateLimitedError } from "./errors.ts";
import { pause } from "./timers.ts";
import { isTransient, type Transport } from "./transport.ts";

export interface PollOptions {
  /** Ends the loop, and the request that it has under way, without an error. */
  signal?: AbortSignal | undefined;
  /**
   * Called for each failed read, which is then tried again. Throw from it to give up. Without it,
   * only failures that waiting may cure are tried again.
   */
  onError?: ((error: unknown) => void) | undefined;
  /** The pause after a failed read. 2000 by default. */
  retryMs?: number | undefined;
}

interface RetryOptions extends Omit<PollOptions, "retryMs"> {
  retryMs?: number | ((error: unknown, earlierFailures: number) => number) | undefined;
}

const USUAL_WAIT_SECONDS = 10;
/** A proxy is likely to cut a request that is silent for longer. */
const LONGEST_WAIT_SECONDS = 50;
/** The shortest time between empty polls, in case the server does not really wait. */
const MIN_EMPTY_POLL_MS = 250;

export async function keepTrying<Result>(
  read: () => Promise<Result>,
  { signal, onError, retryMs = 2000 }: RetryOptions,
): Promise<Result> {
  for (let failures = 0; ; failures++) {
    try {
      return await read();
    } catch (error) {
      signal?.throwIfAborted();
      if (onError) onError(error);
      else if (!isTransient(error)) throw error;
      const askedSeconds = (error instanceof RateLimitedError && error.retryAfterSeconds) || 0;
      const delayMs =
        typeof retryMs === "function"
          ? retryMs(error, failures)
          : Math.max(retryMs, Math.min(askedSeconds, 60) * 1000);
      await pause(delayMs, signal);
    }
  }
}

export function boundedWait(seconds: number | undefined): number | undefined {
  return seconds && Math.max(0, Math.min(seconds, LONGEST_WAIT_SECONDS));
}

export async function fullWait(transport: Transport, signal?: AbortSignal): Promise<number> {
  const { longPollSeconds = USUAL_WAIT_SECONDS } = await transport.infoIfKnown(signal);
  return Math.min(LONGEST_WAIT_SECONDS, longPollSeconds);
}

/** Keeps a loop from spinning after a poll that brought nothing. */
export async function restAfterEmpty(
  poll: { startedAt: number; waitSeconds: number; waitHeld: boolean | undefined },
  signal?: AbortSignal,
): Promise<void> {
  const restMs = Math.max(MIN_EMPTY_POLL_MS, poll.waitHeld === false ? poll.waitSeconds * 1000 : 0);
  const leftMs = poll.startedAt + restMs - performance.now();
  if (leftMs > 0) await pause(leftMs, signal);
}

/** The same items, but ending quietly once `signal` is aborted. */
export async function* untilAborted<Item>(
  items: AsyncIterable<Item>,
  signal?: AbortSignal,
): AsyncGenerator<Item> {
  try {
    for await (const item of items) {
      if (signal?.aborted) return;
      yield item;
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}
