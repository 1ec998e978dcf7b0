import { covers, overlap } from "../../protocol/team/paths.ts";
import type { Draft } from "../draft.ts";
import { refuse } from "../refusals.ts";
import type { Claim } from "../rows.ts";
import {
  claimKey,
  isKeyShortened,
  isPrivatePath,
  keysAbove,
  keysBelow,
  keysStartingWith,
} from "./claim-keys.ts";
import { ACTIVITY_RESOLUTION_MS, checkMayUseName, type Named, seeName } from "./names.ts";

// These rules search ranges of saved claims, so each runs in a draft of its own. Paths arrive normalized.

export const MAX_CLAIMS_PER_NAME = 1000;
const ALL_KEYS = keysStartingWith("");

export interface InNamespace extends Named {
  ns: string;
}

/** A claim ends at its time, however late upkeep deletes its row. */
export function liveClaim({ claims, now }: Draft, key: string): Claim | undefined {
  const claim = claims.get(key);
  return claim && claim.expiresAt > now ? claim : undefined;
}

/** A live claim of another name that overlaps the path. */
export function findConflict(draft: Draft, { ns, name }: InNamespace, path: string): Claim | undefined {
  const count = isKeyShortened(claimKey(ns, path)) ? draft.limits.maxClaims : 1;
  const below = draft.source.team.claimsOfOthers(name, keysBelow(ns, path), draft.now, count);
  return [...keysAbove(ns, path), ...below]
    .map((key) => liveClaim(draft, key))
    .find((claim) => claim && claim.name !== name && overlap(claim.path, path));
}

/** Makes or renews a claim. The caller has checked that no other name holds the path. */
export function hold(
  draft: Draft,
  { ns, name }: InNamespace,
  path: string,
  ttlMs: number,
  isTask: 0 | 1,
): Claim {
  const key = claimKey(ns, path);
  const own = liveClaim(draft, key);
  const rev = own?.rev ?? ++draft.totals.lastRev;
  // A task's path is the key of its note, so a renewal in another spelling must not change it.
  const subject = own?.isTask ? own : { path, isTask };
  const claim = { ...subject, name, rev, ttlMs, expiresAt: draft.now + ttlMs };
  if (!draft.claims.get(key)) draft.totals.claims++;
  draft.claims.set(key, claim);
  return claim;
}

export function removeClaim(draft: Draft, key: string): void {
  if (draft.claims.get(key)) draft.totals.claims--;
  draft.claims.set(key, undefined);
}

/** Deletes up to `count` claims whose time is over. @returns whether there were any. */
export function endClaims(draft: Draft, count: number): boolean {
  const ended = draft.source.due("claims", draft.now, count);
  for (const key of ended) removeClaim(draft, key);
  return ended.length > 0;
}

/**
 * Comes before a claim is handed out. One that has ended would otherwise be live again, beside the new one, if the
 * clock stepped back or if another server's clock is behind.
 */
export function makeWayForClaims(draft: Draft): void {
  endClaims(draft, MAX_CLAIMS_PER_NAME);
}

/** The live claims that a name holds in a namespace, with their keys. */
export function heldBy(draft: Draft, { ns, name }: InNamespace): [string, Claim][] {
  return draft.source.team.claimsOf(name, keysStartingWith(`${ns}/`)).flatMap((key) => {
    const claim = liveClaim(draft, key);
    return claim ? [[key, claim]] : [];
  });
}

/** Takes all the paths, or none. */
export function take(draft: Draft, command: InNamespace & { paths: string[]; ttlMs: number }): Claim[] {
  const { ns, name, ttlMs } = command;
  const { now, totals, limits } = draft;
  checkMayUseName(draft, command);
  const paths = new Map(command.paths.map((path) => [claimKey(ns, path), path]));
  // Every path is looked up before the first refusal, so that PostgreSQL can fetch the rows together.
  const conflicts = Array.from(paths.values(), (path) => ({
    path,
    claim: findConflict(draft, command, path),
  }));
  for (const { path, claim } of conflicts) {
    if (!claim) continue;
    const isHidden = isPrivatePath(claim.path) && !isPrivatePath(path);
    throw refuse("path-held", {
      path,
      claim: isHidden ? { ...claim, path: "(a private path)" } : claim,
      now,
    });
  }

  const added = [...paths.keys()].filter((key) => draft.claims.get(key)?.name !== name).length;
  if (added > 0 && totals.claims + added > limits.maxClaims)
    throw refuse("claim-limit", `this server holds ${limits.maxClaims} claims`);
  if (added > 0 && draft.source.team.claimsOf(name, ALL_KEYS).length + added > MAX_CLAIMS_PER_NAME)
    throw refuse("claim-limit", `one name holds at most ${MAX_CLAIMS_PER_NAME} claims`);

  seeName(draft, name);
  makeWayForClaims(draft);
  return Array.from(paths.values(), (path) => hold(draft, command, path, ttlMs, 0));
}

/** Gives up the name's claims at and below the paths, or all that it has in the namespace. */
export function release(draft: Draft, command: InNamespace & { paths?: string[] | undefined }): Claim[] {
  const { paths } = command;
  checkMayUseName(draft, command);
  seeName(draft, command.name);
  const released = heldBy(draft, command).filter(
    ([, claim]) => !paths || paths.some((path) => covers(path, claim.path)),
  );
  for (const [key] of released) removeClaim(draft, key);
  return released.map(([, claim]) => claim);
}

/** Gives each of the name's claims in the namespace its whole `ttl` again. */
export function renew(draft: Draft, command: InNamespace): Claim[] {
  checkMayUseName(draft, command);
  seeName(draft, command.name);
  return heldBy(draft, command).map(([, claim]) => {
    // An agent may renew after every step of its work, which should not cost a sync each time.
    const isFresh =
      draft.now + claim.ttlMs - claim.expiresAt < Math.min(ACTIVITY_RESOLUTION_MS, claim.ttlMs / 60);
    return isFresh ? claim : hold(draft, command, claim.path, claim.ttlMs, claim.isTask);
  });
}
