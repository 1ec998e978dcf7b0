const MOST_BATCHES_RESERVED = 64;

/**
 * Servers that write to the same room overtake each other at nearly every batch, and would decide each twice. So once
 * that has happened twice running, a server reserves its turn before it reads. Now and then it tries without.
 */
export class Contention {
  #overtakenInARow = 0;
  #batchesToReserve = 0;
  /** How long the last batch without a reservation took to read and decide. */
  decidingMs = 0;

  shouldReserve(): boolean {
    return this.#batchesToReserve-- > 0;
  }

  /** Records the fate of a batch that had no reservation at first. */
  record(wasOvertaken: boolean, decidingMs: number): void {
    this.decidingMs = decidingMs;
    this.#overtakenInARow = wasOvertaken ? this.#overtakenInARow + 1 : 0;
    this.#batchesToReserve = Math.min(MOST_BATCHES_RESERVED, 4 ** (this.#overtakenInARow - 1) - 1);
  }
}
