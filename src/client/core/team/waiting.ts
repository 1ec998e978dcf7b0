import { TechnocoreError, WriteMayHaveLandedError } from "../errors.ts";
import { fullWait, keepTrying, type PollOptions, restAfterEmpty } from "../polling.ts";
import { isTransient, type Transport } from "../transport.ts";

export interface WaitOptions extends Pick<PollOptions, "onError" | "retryMs"> {
  /** How long to wait in all, over as many requests as that takes. It may be `Infinity`. */
  waitSeconds?: number | undefined;
  /** Stops the wait, which then rejects with its reason. */
  signal?: AbortSignal | undefined;
}

interface Look<Result> {
  result: Result;
  isFound: boolean;
  waitHeld?: boolean | undefined;
}

/**
 * Repeats a request until it finds something or the time is up, also across a restart of the server.
 * @param look must be safe to repeat. It gets the seconds for which the server may hold it, if any.
 */
export async function waitFor<Result>(
  transport: Transport,
  { waitSeconds: total = 0, signal, onError, retryMs }: WaitOptions,
  look: (waitSeconds: number | undefined) => Promise<Look<Result>>,
): Promise<Result> {
  if (!(total >= 0)) throw new TechnocoreError("waitSeconds must be a number, not below 0.");
  const deadline = performance.now() + total * 1000;
  const secondsLeft = (): number => Math.max(0, Math.ceil(deadline - performance.now()) / 1000);
  const onFailure = (error: unknown): void => {
    const mayPass = isTransient(error) || error instanceof WriteMayHaveLandedError;
    if (secondsLeft() === 0 || !(mayPass || onError)) throw error;
    onError?.(error);
  };
  const longest = await fullWait(transport, signal);
  const nextWait = (): number => Math.min(longest, secondsLeft());
  for (;;) {
    const startedAt = performance.now();
    const { result, isFound, waitHeld } = await keepTrying(() => look(nextWait() || undefined), {
      signal,
      retryMs,
      onError: onFailure,
    });
    if (isFound || secondsLeft() === 0) return result;
    await restAfterEmpty({ startedAt, waitSeconds: nextWait(), waitHeld }, signal);
  }
}
