import type { Logger } from "pino";
import { isTeam } from "../../rules/limits.ts";
import { findTrims, holdsTokens, type Inspection } from "../../store/inspection.ts";
import { StartupError } from "../../store/startup-error.ts";
import { inspectStore } from "../open-store.ts";
import { isExposed, resolveSettings, type Settings, variableOf } from "./settings.ts";

interface Start {
  logger: Logger;
  now: number;
  allowTrim: boolean;
}

/**
 * The settings to serve with: those that were given, then what the store remembers, then the profile's.
 * @throws {StartupError} for a start that would drop messages or change a public server's policy unasked.
 */
export async function settingsForStart(given: Partial<Settings>, start: Start): Promise<Settings> {
  const store = await inspectStore(resolveSettings(given), start.logger);
  try {
    const last = store?.totals.settings;
    const wasPrivate = last ? last.access === "token" : !!store && (await holdsTokens(store));
    const profile = given.profile ?? last?.profile;
    const settings = resolveSettings({
      ...given,
      profile,
      access: given.access ?? (wasPrivate ? "token" : undefined),
    });
    if (!profile && isExposed(settings)) checkMayDefaultToTeam(given, store);
    if (store && !start.allowTrim) await checkNothingIsTrimmed(store, settings, start.now);
    if (store) announceSlowStart(store, settings, start.logger);
    return settings;
  } finally {
    await store?.close();
  }
}

/** Each of these steps reads the whole store, and the server answers nothing until they are done. */
function announceSlowStart(
  { isOutdated, format, totals }: Inspection,
  settings: Settings,
  logger: Logger,
): void {
  const size = { rooms: totals.rooms, notes: totals.notes };
  if (isOutdated)
    logger.info(size, `upgrading the store from format ${format}; a large one can take minutes`);
  if (isTeam(settings) && (format === 1 || totals.needsBackfill))
    logger.info(size, "adding the stored messages to the feed");
}

/** An exposed server with no profile may be a public one, which must not silently lose its budgets and expiry. */
function checkMayDefaultToTeam({ access }: Partial<Settings>, store: Inspection | undefined): void {
  const hasServedBefore = store && (store.format === 1 || store.totals.aliveAt !== null);
  if (access === "token" || (access === undefined && !hasServedBefore)) return;
  throw new StartupError(
    "other machines can reach this server, so name its profile: --profile public (or CHAT_PROFILE=public) " +
      "has budgets and expiry, for strangers; --profile team keeps everything, and takes tokens unless CHAT_ACCESS=open.",
  );
}

async function checkNothingIsTrimmed(store: Inspection, settings: Settings, now: number): Promise<void> {
  const trims = await findTrims(store, settings, now);
  if (trims.length === 0) return;
  const losses = trims.map(
    ({ setting, messages }) =>
      `${variableOf(setting)}=${settings[setting]} would drop about ${Math.ceil(messages)} stored messages`,
  );
  throw new StartupError(
    `under the ${settings.profile} profile, ${losses.join(", and ")}. Nothing was changed. ` +
      "Raise that setting (0 is no limit), or start with --yes to let them go.",
  );
}
