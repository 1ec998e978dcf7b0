import { hash } from "node:crypto";
import { distance } from "fastest-levenshtein";
import { quote } from "../../protocol/text.ts";
import type { Timeline } from "../../rules/operator/restore.ts";
import { badField } from "../../rules/refusals.ts";
import { LATEST_TIME } from "../../rules/team/feed.ts";
import type { Query } from "../http/target.ts";
import { badValue } from "../parameters/strict.ts";

// A cursor is a position in base 36 and a check. The check covers the store's timeline and, for a cursor that may
// be acknowledged, the inbox. So a cursor that is mistyped or used in the wrong place is refused, and loses nothing.

const CHECK_LENGTH = 4;
const AGE_UNITS_MS: Record<string, number> = {
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
  w: 604_800_000,
};
/** A query turns an unescaped `+` into a space. */
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[+ -]\d\d:?\d\d)?)?$/i;
const CACHE_BUSTERS = /^(n|cb|ref|_|t|ts|v|r|nonce|nocache|cachebust(er)?|rand(om)?)$/i;

/** @param inbox the name of the inbox, for a cursor that may be acknowledged. */
export function formatCursor(position: number, timeline: string, inbox = ""): string {
  const check =
    hash("sha256", `${timeline} ${inbox} ${position}`, "buffer").readUInt32BE() % 36 ** CHECK_LENGTH;
  return position.toString(36) + check.toString(36).padStart(CHECK_LENGTH, "0");
}

/** The position of a cursor that {@link formatCursor} made for this inbox, now or before the latest restore. */
export function parseCursor(cursor: string, { id, restore }: Timeline, inbox = ""): number | undefined {
  const position = Number.parseInt(cursor.slice(0, -CHECK_LENGTH), 36);
  if (!Number.isSafeInteger(position)) return undefined;
  if (formatCursor(position, id, inbox) === cursor) return position;
  // A restored store may use any position after its backup again, so the reader goes back to there.
  const isFromBefore = restore && formatCursor(position, restore.parent, inbox) === cursor;
  return isFromBefore ? Math.min(position, restore.feedHead) : undefined;
}

/** The time that `after` names, as an ISO time or as an age. A time without a zone is UTC. */
export function readAfter(query: Query, now: number): number | undefined {
  const text = query.get("after");
  if (text === undefined) return undefined;
  const [, amount, unit = ""] = /^(\d{1,9}(?:\.\d+)?)([smhdw])$/.exec(text) ?? [];
  if (amount) return Math.max(0, Math.floor(now - Number(amount) * (AGE_UNITS_MS[unit] ?? 0)));
  const [, date, time = "00:00", zone = "Z"] = ISO_TIME.exec(text) ?? [];
  const at = Date.parse(`${date}T${time}${zone.toUpperCase().replace(" ", "+")}`);
  if (Number.isNaN(at) || !date)
    throw badValue("after", text, "a time such as 2026-01-31T09:00Z, or an age such as 12h");
  return Math.min(Math.max(0, at), LATEST_TIME);
}

/**
 * Refuses a key that looks like a misspelling of a known one, since ignoring it would change what the request does.
 * @param isWary also refuses any other key that does not look like a way of getting past a cache.
 */
export function checkQueryKeys(query: Query, known: readonly string[], isWary = false): void {
  for (const [key, value] of query) {
    if (known.includes(key) || CACHE_BUSTERS.test(key)) continue;
    const letters = key.toLowerCase();
    const isNear = known.some(
      (each) => each.length > 2 && (letters.includes(each) || distance(letters, each) <= 1),
    );
    if (isNear || key === "cursor" || (isWary && !/^[\d.]+$/.test(value)))
      throw badField(
        "query",
        `${quote(key)} would be ignored. This takes ${known.join(", ")}. Nothing was changed.`,
      );
  }
}
