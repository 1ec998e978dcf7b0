/** A room's readable records run from `oldestSeq` to `head`. There are none if `oldestSeq` is greater. */
export interface Extent {
  head: number;
  oldestSeq: number;
}

/** With `since`, the oldest `limit` records after it; otherwise the newest. Only those below `before`. */
export interface Selection {
  since?: number | undefined;
  before?: number | undefined;
  limit: number;
}

/** Sequence numbers from `first` to `last`, inclusive. Empty if `first` is greater. */
export interface SeqRange {
  first: number;
  last: number;
}

/** The records that a read returns. A room's records are contiguous, so this is arithmetic. */
export function selectRange({ head, oldestSeq }: Extent, { since, before, limit }: Selection): SeqRange {
  const newest = before === undefined ? head : Math.min(head, before - 1);
  if (since === undefined) return { first: Math.max(oldestSeq, newest - limit + 1), last: newest };
  const first = Math.max(oldestSeq, Math.min(since, head) + 1);
  return { first, last: Math.min(newest, first + limit - 1) };
}
