import type { Draft } from "../draft.ts";
import { REMEMBERED_SETTINGS, type RememberedSettings, retentionMs } from "../limits.ts";

const RETENTION_SETTINGS = ["idleSeconds", "stillbornSeconds", "nonceRetentionSeconds"] as const;

/** Saves the settings of a start, and begins a grace period if they keep anything for less long than before. */
export function rememberSettings({ totals, limits, now }: Draft): void {
  const before = totals.settings;
  // A store that has data but no settings may have been served with any retention.
  const isShortened = before
    ? RETENTION_SETTINGS.some((name) => retentionMs(limits[name]) < retentionMs(before[name]))
    : totals.aliveAt !== null;
  // After a small step back of the clock, the period that is under way must not end sooner.
  if (isShortened) totals.graceFrom = Math.max(totals.graceFrom, now);
  if (REMEMBERED_SETTINGS.every((name) => limits[name] === before?.[name])) return;
  const entries = REMEMBERED_SETTINGS.map((name) => [name, limits[name]]);
  totals.settings = Object.fromEntries(entries) as RememberedSettings;
}
