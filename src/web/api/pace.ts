import { Pacer } from "../../client/core/pacer.ts";
import { transport } from "./http.ts";

export interface Rate {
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
  directory: { burst: 1, everyMs: 20_000, hiddenEveryMs: 60_000 },
} satisfies Record<string, Rate>;
