import type { Store } from "../../store/store.ts";
import type { Sample, StoreOptions } from "../../store/types.ts";

const SAMPLE_INTERVAL_MS = 300_000;
const SAMPLE_RETENTION_MS = 30 * 3_600_000;

type Parts = Pick<StoreOptions, "clock" | "logger"> & { store: Store; measure(): Promise<object> };

export class StatsHistory {
  readonly #parts: Parts;
  #sampledAt = Number.NEGATIVE_INFINITY;
  #sampling: Promise<void> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async start(): Promise<void> {
    const { store, clock, logger } = this.#parts;
    this.#sampledAt = await this.#newestSaved();
    store.onCommit((changed) => {
      if (changed === "all" || changed.rooms.length === 0) return;
      const at = clock();
      if (Math.abs(at - this.#sampledAt) < SAMPLE_INTERVAL_MS) return;
      this.#sampledAt = at;
      this.#sampling = this.#sample(at).catch((error) => logger.error(error, "a sample for /stats was lost"));
    });
  }

  /** Waits for a sample that is being saved, because the write that triggered it did not. */
  async samples(): Promise<Sample[]> {
    const { store, clock } = this.#parts;
    await this.#sampling;
    return (await store.queries.samples()).filter(({ at }) => at >= clock() - SAMPLE_RETENTION_MS);
  }

  async #sample(at: number): Promise<void> {
    const json = JSON.stringify(await this.#parts.measure());
    // Another server of this store may have been quicker.
    if (Math.abs(at - (await this.#newestSaved())) >= SAMPLE_INTERVAL_MS)
      await this.#parts.store.addSample({ at, json }, at - SAMPLE_RETENTION_MS);
  }

  async #newestSaved(): Promise<number> {
    return (await this.#parts.store.queries.samples()).at(-1)?.at ?? Number.NEGATIVE_INFINITY;
  }
}
