import { tokenReserving } from "../../protocol/team/mentions.ts";
import type { Draft } from "../draft.ts";
import { isTeam } from "../limits.ts";
import { refuse } from "../refusals.ts";
import type { Name } from "../rows.ts";

/** Recording every sign of life would add a page to each commit, so times of last use are only this exact. */
export const ACTIVITY_RESOLUTION_MS = 60_000;

/** A command that acts under a name. */
export interface Named {
  name: string;
  /** The name of the caller's token. */
  by?: string | undefined;
}

/** Refuses a name that another's token has reserved, or one more than the server can remember. */
export function checkMayUseName(draft: Draft, { name, by }: Named, isRemembered = true): void {
  const token = tokenReserving(draft.tokens, name);
  if (token !== undefined && token !== by) throw refuse("name-reserved", { name, token, by });
  if (isRemembered && isTeam(draft.limits) && !hasRoomFor(draft, name))
    throw refuse("name-limit", draft.limits.maxNames);
}

function hasRoomFor({ totals, limits, names }: Draft, name: string): boolean {
  return totals.names < limits.maxNames || names.get(name) !== undefined;
}

/** Records that a name was active at a time, when the feed had reached `position`. */
export function seeName(
  draft: Draft,
  name: string,
  at = draft.now,
  position = draft.totals.feedHead,
): Name | undefined {
  const known = draft.names.get(name);
  if (!known) {
    if (!hasRoomFor(draft, name)) return undefined;
    draft.totals.names++;
    draft.names.set(name, { firstPosition: position, acknowledged: 0, seenAt: at });
  } else if (at - known.seenAt >= ACTIVITY_RESOLUTION_MS || position < known.firstPosition) {
    const firstPosition = Math.min(position, known.firstPosition);
    draft.names.set(name, { ...known, firstPosition, seenAt: Math.max(at, known.seenAt) });
  }
  return draft.names.get(name);
}

/** A name looks at its inbox, and may acknowledge it through a position. That position never moves back. */
export function visit(draft: Draft, command: Named & { through?: number | undefined }): null {
  checkMayUseName(draft, command);
  const { name, through = 0 } = command;
  const row = seeName(draft, name);
  if (row && through > row.acknowledged) draft.names.set(name, { ...row, acknowledged: through });
  return null;
}

export function recordTokenUse(draft: Draft, { token }: { token: string }): null {
  if (draft.tokens.get(token)) draft.tokenUses.set(token, { usedAt: draft.now });
  return null;
}
