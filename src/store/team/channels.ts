import type { Draft } from "../../rules/draft.ts";
import { parseNoteId } from "../../rules/rows.ts";
import { namespaceOfClaim } from "../../rules/team/claim-keys.ts";

// What a team's waiters wait on. None of these can be mistaken for a room's name or a note's id.

export const FEED_CHANNEL = "@";
export const inboxChannel = (name: string): string => `@${name}`;
/** A claim in the namespace has ended early. */
export const releaseChannel = (ns: string): string => `release ${ns}`;
/** A note in the namespace has become an open task. */
export const taskChannel = (ns: string): string => `task ${ns}`;

/** The channels on which a saved draft has news. */
export function teamChannels(draft: Draft): string[] {
  const channels = new Set(draft.inboxEntries.map(({ name }) => inboxChannel(name)));
  if (draft.totals.feedHead !== draft.totalsBefore.feedHead) channels.add(FEED_CHANNEL);
  draft.claims.forEachChange((key, { before, after }) => {
    if (before && (after?.expiresAt ?? 0) < before.expiresAt)
      channels.add(releaseChannel(namespaceOfClaim(key)));
  });
  draft.notes.forEachChange((id, { before, after }) => {
    if (after?.task === "open" && after.rev !== before?.rev) channels.add(taskChannel(parseNoteId(id).ns));
  });
  return [...channels];
}
