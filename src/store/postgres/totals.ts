import { isDeepStrictEqual } from "node:util";
import type { Draft } from "../../rules/draft.ts";
import { NO_LIMIT, trimsWhenFull } from "../../rules/limits.ts";
import { COUNTERS, type Totals } from "../../rules/rows.ts";
import type { Parameters } from "./parameters.ts";

// Every batch changes the totals, so batches would always conflict if these were checked like other rows. Instead, a
// draft's changes to them are added to what they are by the time of its commit. In this file's SQL, `$2` is the totals
// at that time.

type Counter = keyof typeof COUNTERS;

const current = (counter: Counter): string => `coalesce(($2 ->> '${counter}')::bigint, 0)`;
const growth = ({ totals, totalsBefore }: Draft, counter: Counter): number =>
  totals[counter] - totalsBefore[counter];

function capsOf(draft: Draft): Partial<Record<Counter, number>> {
  const { limits } = draft;
  const mayOverfill = trimsWhenFull(limits) && growth(draft, "rooms") === 0;
  return {
    rooms: limits.maxRooms,
    roomBytes: mayOverfill ? NO_LIMIT : limits.maxTotalRoomBytes,
    notes: limits.maxNotesTotal,
    noteBytes: limits.maxTotalNoteBytes,
    names: limits.maxNames,
    claims: limits.maxClaims,
  };
}

/** Conditions under which the draft's decisions still hold, given the totals that other servers have left. */
export function totalsConditions(draft: Draft, parameters: Parameters): string[] {
  const { totalsBefore } = draft;
  const mustStay: Partial<Totals> = Object.fromEntries(
    Object.entries(totalsBefore).filter(([key]) => !(key in COUNTERS)),
  );
  // A new room's id and a new name's first position are copies of these, which nothing adjusts later.
  if (growth(draft, "lastRoomId") !== 0) mustStay.lastRoomId = totalsBefore.lastRoomId;
  if (growth(draft, "names") !== 0) mustStay.feedHead = totalsBefore.feedHead;
  const underCaps = (Object.entries(capsOf(draft)) as [Counter, number][])
    .filter(([counter]) => growth(draft, counter) > 0)
    .map(
      ([counter, cap]) =>
        `${current(counter)} <= ${Math.max(totalsBefore[counter], cap - growth(draft, counter))}`,
    );
  return [`$2 @> ${parameters.json(mustStay, "jsonb")}`, ...underCaps];
}

/** How far the positions that a draft gave out must move up, to come after those of other servers. */
function shiftOf(draft: Draft, counter: "lastPosition" | "feedHead"): string {
  // The feed's positions follow the clock, so its first new one may be far above the old head.
  const inFeed =
    counter === "feedHead" ? Array.from(draft.appended.values(), ([first]) => first?.position) : [];
  const given = inFeed.filter((position) => position !== undefined);
  const below = given.length > 0 ? Math.min(...given) - 1 : draft.totalsBefore[counter];
  return `greatest(0, ${current(counter)} - ${below})`;
}

/** SQL for the `position` column of a draft's row, as it is saved. */
export function savedPosition(draft: Draft, counter: "lastPosition" | "feedHead"): string {
  return `position + CASE WHEN position > ${draft.totalsBefore[counter]} THEN ${shiftOf(draft, counter)} ELSE 0 END`;
}

/** SQL for the totals after the draft. */
export function mergedTotals(draft: Draft, parameters: Parameters): string {
  const { totals, totalsBefore } = draft;
  const changed = (Object.keys(totals) as (keyof Totals)[]).filter(
    (key) => !isDeepStrictEqual(totals[key], totalsBefore[key]),
  );
  const merged = changed.map((key) => {
    if (key === "feedHead") return `'${key}', ${totals.feedHead} + ${shiftOf(draft, key)}`;
    if (key in COUNTERS) return `'${key}', ${current(key as Counter)} + (${growth(draft, key as Counter)})`;
    return `'${key}', ${parameters.json(totals[key], "jsonb")}`;
  });
  // A new store's totals are empty, so the draft's go underneath.
  return `${parameters.json(totals, "jsonb")} || $2 || jsonb_build_object(${merged})`;
}
