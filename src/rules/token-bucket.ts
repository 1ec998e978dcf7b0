/** A budget of `size` tokens that refills evenly over `periodMs`. */
export interface Rate {
  size: number;
  periodMs: number;
}

/** The tokens that a client had at time `at`. A client without a bucket has a full one. */
export interface Bucket {
  tokens: number;
  at: number;
}

export const MINUTE_MS = 60_000;
export const DAY_MS = 86_400_000;

export function tokensAt(bucket: Bucket | undefined, rate: Rate, now: number): number {
  if (!bucket) return rate.size;
  // If the clock steps back, the bucket must not lose tokens.
  const elapsedMs = Math.max(0, now - bucket.at);
  return Math.min(rate.size, bucket.tokens + (elapsedMs * rate.size) / rate.periodMs);
}

/** Rounded up, so that a caller who waits this long is never refused again. */
export function secondsToNextToken(tokens: number, rate: Rate): number {
  const waitMs = Math.round(((1 - tokens) * rate.periodMs) / rate.size);
  return Math.max(1, Math.ceil(waitMs / 1000));
}

export function describeRefill({ size, periodMs }: Rate): string {
  const perSecond = (size * 1000) / periodMs;
  return perSecond >= 1
    ? `${perSecond.toFixed(1)} tokens/s`
    : `one token every ${Math.round(1 / perSecond)}s`;
}
