import { CLOCK_TOLERANCE_MS } from "../rules/retention/grace.ts";
import type { Moment } from "./engine.ts";
import type { StoreOptions } from "./types.ts";

export function clockJumpDetector({ clock, steadyClock = clock }: StoreOptions): () => Moment {
  let awakeSince = clock();
  let lead = awakeSince - steadyClock();
  return () => {
    const now = clock();
    const lastLead = lead;
    lead = now - steadyClock();
    if (now < awakeSince || Math.abs(lead - lastLead) > CLOCK_TOLERANCE_MS) awakeSince = now;
    return { now, awakeSince };
  };
}
