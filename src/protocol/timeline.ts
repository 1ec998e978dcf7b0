// A timeline is one unbroken history of a store, within which a `seq` always means the same record.
// A new store's timeline is four characters, such as `k3f9`. A restore appends a branch, as in `k3f9-x7q1b`:
// three random characters, then the backup's message count in base 36. From the name alone, the server
// can therefore tell whether a reader has seen everything in a given backup.

export const TIMELINE_PARAMETER = "tl";
export const TIMELINE_PATTERN = /^[0-9a-z]{4}[0-9a-z_-]{0,60}$/;

export const STORE_ID_LENGTH = 4;
export const BRANCH_ID_LENGTH = 3;

/**
 * Why a read did not start at the cursor that it was given.
 * - `restored`: the store went back to a backup. The read starts where the backup ends, so nothing comes twice.
 * - `replaced`: the cursor has no known place in this store. The read starts at the oldest record.
 */
export type Reset = "restored" | "replaced";

export const wasRestored = (timeline: string): boolean => timeline.length > STORE_ID_LENGTH;

export const isSameStore = (one: string, other: string): boolean =>
  one.slice(0, STORE_ID_LENGTH) === other.slice(0, STORE_ID_LENGTH);
