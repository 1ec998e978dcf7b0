import type { Bridge } from "./bridge.ts";
import { retry, Undeliverable } from "./retry.ts";

export interface QueueOptions<Job> {
  name: string;
  /** Beyond this many jobs, a key's oldest are dropped. */
  maxPerKey: number;
  /** Describes the work in error reports, so it must not include secrets. */
  describe(key: string): string;
  /** Runs again after a failure or a crash, so it must be safe to repeat. */
  run(job: Job, key: string): Promise<unknown>;
}

/** Moves the failed job to the back of its queue, so that it cannot block the others. */
export class Postponed extends Error {}

interface Row {
  position: number;
  queued_at: number;
  value: string;
}

const MAX_JOB_AGE_MS = 2 * 24 * 3_600_000;

/** Jobs on disk, with an independent first-in, first-out queue for each key (the `lane` column). */
export class Queue<Job> {
  readonly #bridge: Bridge;
  readonly #options: QueueOptions<Job>;
  readonly #active = new Set<string>();

  constructor(bridge: Bridge, options: QueueOptions<Job>) {
    this.#bridge = bridge;
    this.#options = options;
    const left = bridge.state.sql<{ key: string }>(
      "SELECT lane AS key FROM jobs WHERE queue = ? GROUP BY lane ORDER BY min(position)",
    );
    for (const { key } of left.all(options.name)) this.#start(key);
  }

  get keys(): string[] {
    return [...this.#active];
  }

  isFull(key: string): boolean {
    const count = this.#bridge.state.sql("SELECT count(*) FROM jobs WHERE queue = ? AND lane = ?").pluck();
    return Number(count.get(this.#options.name, key)) >= this.#options.maxPerKey;
  }

  /** @returns how many old jobs were dropped. */
  push(key: string, job: Job): number {
    const { state } = this.#bridge;
    const { name, maxPerKey } = this.#options;
    const dropped = state.atomically(() => {
      state
        .sql("INSERT INTO jobs (queue, lane, queued_at, value) VALUES (?, ?, ?, ?)")
        .run(name, key, Date.now(), JSON.stringify(job));
      return state
        .sql(`DELETE FROM jobs WHERE queue = @name AND lane = @key AND position <= (SELECT position FROM jobs
          WHERE queue = @name AND lane = @key ORDER BY position DESC LIMIT 1 OFFSET @maxPerKey) RETURNING 1`)
        .all({ name, key, maxPerKey }).length;
    });
    this.#start(key);
    return dropped;
  }

  clear(key: string): void {
    this.#bridge.state.sql("DELETE FROM jobs WHERE queue = ? AND lane = ?").run(this.#options.name, key);
  }

  #moveToBack(position: number): void {
    const { state } = this.#bridge;
    state.atomically(() => {
      state
        .sql(`INSERT INTO jobs (queue, lane, queued_at, value)
          SELECT queue, lane, queued_at, value FROM jobs WHERE position = ?`)
        .run(position);
      state.sql("DELETE FROM jobs WHERE position = ?").run(position);
    });
  }

  #start(key: string): void {
    if (this.#active.has(key)) return;
    this.#active.add(key);
    this.#bridge.spawn(() => this.#drain(key));
  }

  async #drain(key: string): Promise<void> {
    const { state } = this.#bridge;
    const { name, describe, run } = this.#options;
    const oldest = (): Row | undefined =>
      state
        .sql<Row>("SELECT * FROM jobs WHERE queue = ? AND lane = ? ORDER BY position LIMIT 1")
        .get(name, key);
    for (let row = oldest(); row; row = oldest()) {
      await retry(this.#bridge, describe(key), async () => {
        // A full queue may have dropped the job since the last attempt.
        row = oldest();
        if (!row) return;
        const { position } = row;
        const isStale = Date.now() - row.queued_at > MAX_JOB_AGE_MS;
        await run(JSON.parse(row.value), key).catch((cause) => {
          if (isStale) throw new Undeliverable("it has failed for two days", { cause });
          if (cause instanceof Postponed) this.#moveToBack(position);
          throw cause;
        });
      });
      if (row) state.sql("DELETE FROM jobs WHERE position = ?").run(row.position);
    }
    this.#active.delete(key);
  }
}
