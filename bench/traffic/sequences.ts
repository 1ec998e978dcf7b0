/** A sequence that never ends. */
export type Endless<T> = Generator<T, never>;

/** The results of calling `make` with each index from 0 to `count` - 1. */
export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** The items in order, for ever. */
export function* cycle<T>(items: T[]): Endless<T> {
  for (;;) yield* items;
}

/** The next `count` items. Unlike a `for` loop that breaks, this leaves a generator open. */
export function take<T>(endless: Endless<T>, count: number): T[] {
  return times(count, () => endless.next().value);
}

/**
 * A linear congruential generator, so that every run sends the same traffic.
 * @returns Gives whole numbers from 0 to `bound` - 1.
 */
export function seededRandom(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** Goes round the items for ever, and calls `make` anew for each. */
export function* inTurn<T, Made>(items: T[], make: (item: T) => Made): Endless<Made> {
  for (;;) for (const item of items) yield make(item);
}
