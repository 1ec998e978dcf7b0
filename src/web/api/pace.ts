import { requestJson } from "./http.ts";

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (ms <= 0 || signal.aborted) return resolve();
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

/** Lets a few requests through at once and spaces out the rest: a chat feels instant, and a flood costs little. */
class Pacer {
  readonly #burst: number;
  #paidUntil = 0;

  constructor(burst: number) {
    this.#burst = burst;
  }

  /** Takes a turn. @returns the milliseconds to wait for it. */
  take(everyMs: number): number {
    const now = Date.now();
    const turn = Math.max(this.#paidUntil, now - (this.#burst - 1) * everyMs);
    // The upper bound keeps a clock that was set back from stalling the page.
    const waitMs = Math.min(turn - now, everyMs);
    this.#paidUntil = now + waitMs + everyMs;
    return Math.max(0, waitMs);
  }
}

export interface Rate {
  burst: number;
  everyMs: number;
  hiddenEveryMs: number;
}

/** Takes a turn. @returns the milliseconds to wait for it. */
export type Pace = (isTabHidden: boolean) => number;

export const AT_ONCE: Pace = () => 0;

/** A server publishes a number above this for a budget that is off. */
const NO_BUDGET = 1e12;
/** Without a budget, pacing only has to keep a flood or a poll from occupying the tab. */
const SPEEDUP_WITHOUT_BUDGET = 10;
let speedup = 1;
let hasAsked = false;

interface Manifest {
  limits: { reads_per_minute_per_ip: number };
}

async function askForBudget(): Promise<void> {
  hasAsked = true;
  try {
    const { limits } = await requestJson<Manifest>(".well-known/agent.json");
    if (limits.reads_per_minute_per_ip > NO_BUDGET) speedup = SPEEDUP_WITHOUT_BUDGET;
  } catch {
    hasAsked = false;
  }
}

export function createPace({ burst, everyMs, hiddenEveryMs }: Rate): Pace {
  const [shown, hidden] = [new Pacer(burst), new Pacer(1)];
  return (isTabHidden) => {
    if (isTabHidden) return hidden.take(hiddenEveryMs);
    const waitMs = shown.take(everyMs / speedup);
    if (waitMs > 0 && !hasAsked) void askForBudget();
    return waitMs;
  };
}

/**
 * The page's whole share of the read budget, which is 120 a minute on a public server and shared with the person's
 * agents. A room or the notes, with the two lists, come to at most 33 a minute, and 7 in a hidden tab.
 */
export const PACES = {
  room: { burst: 6, everyMs: 2500, hiddenEveryMs: 15_000 },
  /** Scrolling back comes on top. This keeps a held-down key from spending the rest. */
  history: { burst: 20, everyMs: 1500, hiddenEveryMs: 1500 },
  notes: { burst: 6, everyMs: 2500, hiddenEveryMs: 60_000 },
  unread: { burst: 4, everyMs: 10_000, hiddenEveryMs: 30_000 },
  directory: { burst: 1, everyMs: 20_000, hiddenEveryMs: 60_000 },
} satisfies Record<string, Rate>;
