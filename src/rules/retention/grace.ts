import type { Draft } from "../draft.ts";
import type { Totals } from "../rows.ts";

// The grace rule. After retention is shortened, after a long stop and after a jump of the clock, no room,
// note, nonce or write id is deleted for its age until one whole period of its kind has passed. Leases and
// ephemeral text are meant to end, so they go by the clock alone.

/** A shorter stop or jump counts as ordinary time. This is far above the skew between servers that share a store. */
export const CLOCK_TOLERANCE_MS = 3_600_000;

/** How often the store records that a server is running. Each heartbeat costs an idle server one sync. */
const HEARTBEAT_MS = 300_000;

export function endOfLifetime(
  { graceFrom }: Pick<Totals, "graceFrom">,
  writtenAt: number,
  lifetimeMs: number,
): number {
  return Math.max(writtenAt, graceFrom) + lifetimeMs;
}

/** What was last written at this time or earlier is too old to keep now. */
export function expiryCutoff({ totals, now }: Draft, lifetimeMs: number): number {
  return now - lifetimeMs < totals.graceFrom ? Number.NEGATIVE_INFINITY : now - lifetimeMs;
}

/**
 * Starts a grace period if the last heartbeat shows a long stop or a jump of the clock.
 * @param awakeSince since when this server has been running without a jump of its clock.
 */
export function checkForInterruption({ totals, now }: Draft, awakeSince: number): void {
  if (totals.aliveAt === null) return;
  const wentForward = awakeSince - totals.aliveAt > CLOCK_TOLERANCE_MS;
  const wentBack = totals.aliveAt - now > CLOCK_TOLERANCE_MS;
  if (!wentForward && !wentBack) return;
  totals.aliveAt = now;
  // A server whose clock stays behind that of the others would otherwise start a new period every second.
  const wasNoticed = totals.graceFrom >= awakeSince && totals.graceFrom <= now;
  if (!wasNoticed) totals.graceFrom = now;
}

/** A store that has never held anything gets no heartbeat, so that it still counts as empty. */
export function recordHeartbeat({ totals, now }: Draft): void {
  const { aliveAt, rooms, notes, remembered } = totals;
  if (aliveAt === null ? rooms + notes + remembered > 0 : now - aliveAt >= HEARTBEAT_MS) totals.aliveAt = now;
}
