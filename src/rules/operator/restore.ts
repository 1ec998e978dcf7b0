import { hash, randomBytes } from "node:crypto";
import { BRANCH_ID_LENGTH, type Reset, STORE_ID_LENGTH } from "../../protocol/timeline.ts";
import type { Restore, Totals } from "../rows.ts";

// A restored store cannot know which numbers were given out after its backup was made. The clock is the one
// thing that has not gone back, so new revisions and generations start from the time of the restore.

/** More than a store can write. It keeps a revision within the 15 digits of `if_rev` until the year 2286. */
const REVISIONS_PER_MS = 100;
/** Every `next:` line carries the timeline, so after this many restores its name is cut short. */
const MOST_BRANCHES = 3;

export interface Timeline {
  id: string;
  restore: Restore | null;
}

function base36(bytes: Buffer, length: number): string {
  return (bytes.readUIntBE(0, 6) % 36 ** length).toString(36).padStart(length, "0");
}

/** The seed stays with a store through backups and migrations, and no other store has it. */
export function timelineOf({ restore }: Totals, serverSeed: Uint8Array): Timeline {
  const storeId = base36(
    hash("sha256", Buffer.concat([Buffer.from("timeline"), serverSeed]), "buffer"),
    STORE_ID_LENGTH,
  );
  return { id: restore?.timeline ?? storeId, restore };
}

export function totalsAfterRestore(
  totals: Totals,
  serverSeed: Uint8Array,
  now: number,
): Totals & { restore: Restore } {
  const parent = timelineOf(totals, serverSeed).id;
  const { messages, feedHead } = totals;
  const timeline =
    parent.split("-").length <= MOST_BRANCHES
      ? `${parent}-${base36(randomBytes(6), BRANCH_ID_LENGTH)}${messages.toString(36)}`
      : `${parent.slice(0, STORE_ID_LENGTH)}_${base36(randomBytes(6), 2 * BRANCH_ID_LENGTH)}`;
  return {
    ...totals,
    lastRev: Math.max(totals.lastRev, now * REVISIONS_PER_MS),
    restore: { timeline, parent, messages, feedHead, at: now },
  };
}

/** What must happen to a cursor from the timeline `given`. One that names no timeline is taken as it is. */
export function resetFor({ id, restore }: Timeline, given: string | undefined): Reset | undefined {
  if (given === undefined || given === id) return undefined;
  if (!restore) return "replaced";
  if (given === restore.parent) return "restored";
  if (!given.startsWith(`${restore.parent}-`)) return "replaced";
  // The reader comes from another restore of the same parent. If that backup was older, it lacked some of ours.
  const branch = given.slice(restore.parent.length + 1);
  return Number.parseInt(branch.slice(BRANCH_ID_LENGTH), 36) >= restore.messages ? "restored" : "replaced";
}

/** The `seq` after which a reader goes on, when its cursor `since` is from another timeline. */
export function rewind(
  { restoredHead, oldestSeq }: { restoredHead: number; oldestSeq: number },
  since: number,
  reset: Reset,
): number {
  return reset === "replaced" ? oldestSeq - 1 : Math.min(since, Math.max(restoredHead, oldestSeq - 1));
}
