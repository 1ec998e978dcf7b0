/** A timer that is set for longer than this, about 25 days, fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits. An abort rejects with the signal's reason, as it does for `fetch`. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  const timeout = timeoutSignal(ms, signal).signal;
  if (!timeout.aborted) await new Promise((resolve) => timeout.addEventListener("abort", resolve));
  signal?.throwIfAborted();
}

/** A signal that aborts after `ms`, however long that is, or when `parent` does. `clear` cancels both. */
export function timeoutSignal(ms: number, parent?: AbortSignal): { signal: AbortSignal; clear(): void } {
  const controller = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const clear = (): void => {
    clearTimeout(timer);
    parent?.removeEventListener("abort", abort);
  };
  const abort = (): void => {
    clear();
    controller.abort(parent?.reason ?? new DOMException(`timed out after ${ms} ms`, "TimeoutError"));
  };
  const start = (leftMs: number): void => {
    const next = leftMs > LONGEST_TIMER_MS ? (): void => start(leftMs - LONGEST_TIMER_MS) : abort;
    timer = setTimeout(next, Math.max(0, Math.min(leftMs, LONGEST_TIMER_MS)));
  };
  start(ms);
  parent?.addEventListener("abort", abort);
  if (parent?.aborted) abort();
  return { signal: controller.signal, clear };
}
