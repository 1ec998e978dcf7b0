import { isPrivate } from "../../protocol/names.ts";
import { REVOKED_CLAIMS_ROOM } from "../../protocol/team/paths.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { Draft } from "../draft.ts";
import { type Say, say } from "../rooms/say.ts";
import type { Claim } from "../rows.ts";
import { claimKey, isPrivatePath } from "./claim-keys.ts";
import { type InNamespace, liveClaim, removeClaim } from "./claims.ts";
import { checkMayUseName } from "./names.ts";

interface Revoke extends InNamespace, Pick<Say, "client" | "roomsPerDay"> {
  path: string;
  /** That of the claim which the caller saw, so that a late or repeated request cannot end a newer one. */
  rev: number;
}

function noticeOf(ns: string, { name, path, isTask }: Claim): string {
  // An @ in a path would mention someone else.
  const subject = `${isTask ? "the task " : ""}${path.replaceAll("@", "%40")} in ${ns}`;
  const shown = isPrivate(ns) || isPrivatePath(path) ? "a private path" : subject;
  return sweepSingleLine(`@${name} I freed your claim on ${shown}. Ask me before you work on it again.`);
}

/**
 * Ends a claim for a holder that is stuck or gone. The caller acts under its own name, and the holder is told in the
 * same commit. If that message is refused, the claim stays.
 */
export function revoke(draft: Draft, command: Revoke): Claim[] {
  const { ns, name, by, path, rev, client, roomsPerDay } = command;
  checkMayUseName(draft, command);
  const key = claimKey(ns, path);
  const claim = liveClaim(draft, key);
  if (claim?.rev !== rev) return [];
  const notice = { room: REVOKED_CLAIMS_ROOM, from: name, text: noticeOf(ns, claim), members: { by } };
  say(draft, { kind: "say", ...notice, client, roomsPerDay });
  removeClaim(draft, key);
  return [claim];
}
