import { type Inputs, useLayoutEffect } from "preact/hooks";
import { RateLimitedError } from "../../client/core/errors.ts";
import { Pacer } from "../../client/core/pacer.ts";
import { keepTrying } from "../../client/core/polling.ts";
import { Cell } from "../state/cell.ts";
import { explain, mayPass, UNREACHABLE } from "./explain.ts";
import { transport } from "./http.ts";
import { setWarning, warnings } from "./warnings.ts";

/** A link that falls silent during a wait is noticed only after it, so it is short. */
const WAIT_SECONDS = 10;
const FIRST_RETRY_MS = 500;
const SLOWEST_RECONNECT_MS = 5000;
const REFUSED_RETRY_MS = 15_000;
/** Added to Retry-After, so that the page does not compete with the user's agents for the next read. */
const BUDGET_MARGIN_MS = 2000;

export const tabHidden = new Cell(document.hidden);
document.addEventListener("visibilitychange", () => tabHidden.set(document.hidden));

interface Rate {
  burst: number;
  everyMs: number;
  hiddenEveryMs: number;
}

export type Pacers = Record<"visible" | "hidden", Pacer>;

/** A server publishes a number above this for a budget that is off. */
const NO_BUDGET = 1e12;
/** Without a budget, pacing only has to keep a flood or a poll from occupying the tab. */
const SPEEDUP_WITHOUT_BUDGET = 10;

export function createPacers({ burst, everyMs, hiddenEveryMs }: Rate): Pacers {
  return {
    visible: new Pacer(async () => {
      const { readsPerMinute = 0 } = await transport.infoIfKnown();
      return { burst, intervalMs: readsPerMinute > NO_BUDGET ? everyMs / SPEEDUP_WITHOUT_BUDGET : everyMs };
    }),
    hidden: new Pacer(() => ({ burst: 1, intervalMs: hiddenEveryMs })),
  };
}

/**
 * How often the page reads. A public server allows 120 reads a minute, which the user's agents share.
 * An open room or note, with the unread counts and the directory, takes at most 33, or 7 in a hidden tab.
 */
export const RATES = {
  room: { burst: 6, everyMs: 2500, hiddenEveryMs: 15_000 },
  /** Scrolling back is extra. This limit stops a held-down key from spending the whole budget. */
  history: { burst: 20, everyMs: 1500, hiddenEveryMs: 1500 },
  notes: { burst: 6, everyMs: 2500, hiddenEveryMs: 60_000 },
  unread: { burst: 4, everyMs: 10_000, hiddenEveryMs: 30_000 },
  /** The inbox, the team and the board, none of which a public server has. */
  team: { burst: 1, everyMs: 20_000, hiddenEveryMs: 5000 },
  directory: { burst: 1, everyMs: 20_000, hiddenEveryMs: 60_000 },
} satisfies Record<string, Rate>;

function warningFor(error: unknown): string {
  if (error instanceof RateLimitedError)
    return "Waiting for read budget, which you share with your agents. The page will catch up.";
  const words = explain(error);
  return words === UNREACHABLE ? `${words} Reconnecting…` : words;
}

export function retryMs(error: unknown, failures: number): number {
  if (error instanceof RateLimitedError) return (error.retryAfterSeconds ?? 0) * 1000 + BUDGET_MARGIN_MS;
  return mayPass(error) ? Math.min(SLOWEST_RECONNECT_MS, FIRST_RETRY_MS * 2 ** failures) : REFUSED_RETRY_MS;
}

export interface Turn {
  waitSeconds: number;
  wasCutOff: boolean;
  signal: AbortSignal;
}

/** One read. Returning `"done"` ends the loop. */
export type Step = (turn: Turn) => Promise<"done" | undefined>;

/** Repeats `step` until `stop` aborts. After a failure it shows a warning and tries again. */
export async function follow(pacers: Pacers | undefined, stop: AbortSignal, step: Step): Promise<void> {
  const loop = Symbol();
  let wasCutOff = false;
  const takeTurn = async (): ReturnType<Step> => {
    // Showing or hiding the tab cancels the turn, so that the next one has the right pace.
    const turn = new AbortController();
    const unsubscribe = tabHidden.subscribe(() => turn.abort());
    const signal = AbortSignal.any([stop, turn.signal]);
    const [isHidden, isRetry] = [tabHidden.value, warnings.value.has(loop)];
    const pacer = pacers?.[isHidden ? "hidden" : "visible"];
    try {
      if (isHidden || !isRetry) await pacer?.turn(signal);
      signal.throwIfAborted();
      // Browsers allow six connections to a host, so a hidden tab holds none open.
      // A retry does not wait either, so that the warning clears promptly.
      const result = await step({ waitSeconds: isHidden || isRetry ? 0 : WAIT_SECONDS, wasCutOff, signal });
      wasCutOff = false;
      setWarning(loop);
      // A retry skipped its turn, so it is counted now as an urgent one, which does not wait.
      if (isRetry && !isHidden) await pacer?.turn(signal, true);
      return result;
    } catch (error) {
      if (turn.signal.aborted) return undefined;
      throw error;
    } finally {
      unsubscribe();
    }
  };
  const onError = (error: unknown): void => {
    wasCutOff = !(error instanceof RateLimitedError);
    setWarning(loop, warningFor(error));
  };
  while (!stop.aborted) {
    // Given `onError`, keepTrying rejects only when `stop` aborts.
    if ((await keepTrying(takeTurn, { signal: stop, onError, retryMs }).catch(() => "done")) === "done")
      break;
  }
  setWarning(loop);
}

/** Runs {@link follow} while the component is shown, and restarts it whenever `inputs` change. */
export function useFollow(rate: Rate, step: Step, inputs: Inputs): void {
  useLayoutEffect(() => {
    const stop = new AbortController();
    void follow(createPacers(rate), stop.signal, step);
    return () => stop.abort();
  }, inputs);
}
