import { type Command, type Outcome, type ResultOf, runsAlone } from "../rules/commands.ts";
import { Refusal, refuse } from "../rules/refusals.ts";

const MAX_QUEUED_WRITES = 8192;
const MAX_QUEUED_CHARS = 16 * 1024 * 1024;
/**
 * Past those bounds, this share more is kept for clients with no write queued, so that a flood cannot lock them out.
 */
const RESERVE = 0.25;
const MAX_BATCH_WRITES = 256;
/** A batch is serialised and answered in one turn of the event loop, so its size is bounded too. */
const MAX_BATCH_CHARS = 256 * 1024;

interface Queued {
  command: Command;
  client: string | undefined;
  resolve(result: ResultOf<Command>): void;
  reject(error: unknown): void;
}

function charsOf(command: Command): number {
  if (command.kind === "say") return command.text.length + (command.body?.length ?? 0);
  if (command.kind === "take" || command.kind === "release") return command.paths?.join().length ?? 0;
  const written = command.kind === "set" ? command.value.length + (command.body?.text.length ?? 0) : 0;
  return written + ("ifValue" in command ? (command.ifValue?.length ?? 0) : 0);
}

function settle({ resolve, reject }: Queued, outcome: Outcome | undefined): void {
  if (outcome && "result" in outcome) resolve(outcome.result);
  else reject(outcome ? new Refusal(outcome.refusal) : refuse("internal-error"));
}

/**
 * Gathers writes into batches and hands the engine one job at a time. It needs no timer: a batch is
 * whatever arrived while the one before it was being synced.
 */
export class WriteQueue {
  readonly #commit: (commands: Command[]) => Promise<Outcome[]>;
  readonly #writes: Queued[] = [];
  #queuedChars = 0;
  #batchScheduled = false;
  #lastJob: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(commit: (commands: Command[]) => Promise<Outcome[]>) {
    this.#commit = commit;
  }

  write<C extends Command>(command: C, client?: string): Promise<ResultOf<C>> {
    if (this.#closed || !this.#hasRoomFor(client))
      return Promise.reject(refuse("overloaded", { retryAfter: 1 }));
    return new Promise((resolve, reject) => {
      const queued = { command, client, resolve, reject } as Queued;
      // An operator's commands do not queue behind a flood of writes.
      if (command.kind === "admin" || command.kind === "import" || command.kind === "drop-slice")
        return void this.between(() => this.#commitAll([queued]));
      this.#writes.push(queued);
      this.#queuedChars += charsOf(command);
      this.#scheduleBatch();
    });
  }

  /** Runs a job that is not a caller's write, between two batches. */
  between<Result>(job: () => Promise<Result>): Promise<Result> {
    const result = this.#lastJob.then(job);
    this.#lastJob = result.catch(() => {});
    return result;
  }

  async close(): Promise<void> {
    this.#closed = true;
    do await this.#lastJob;
    while (this.#batchScheduled);
    await this.#lastJob;
  }

  #hasRoomFor(client: string | undefined): boolean {
    const fullness = Math.max(this.#writes.length / MAX_QUEUED_WRITES, this.#queuedChars / MAX_QUEUED_CHARS);
    return (
      fullness < 1 || (fullness < 1 + RESERVE && !this.#writes.some((queued) => queued.client === client))
    );
  }

  #scheduleBatch(): void {
    if (this.#batchScheduled || this.#writes.length === 0) return;
    this.#batchScheduled = true;
    void this.between(() => this.#runBatch());
  }

  async #runBatch(): Promise<void> {
    // Wait one turn of the event loop, so that requests which have already arrived join this batch.
    await new Promise(setImmediate);
    const batch = this.#takeBatch();
    this.#batchScheduled = false;
    this.#scheduleBatch();
    await this.#commitAll(batch);
  }

  #takeBatch(): Queued[] {
    let [count, chars] = [0, 0];
    for (const { command } of this.#writes) {
      const isAlone = runsAlone(command);
      if (isAlone && count > 0) break;
      chars += charsOf(command);
      if (++count === MAX_BATCH_WRITES || isAlone || chars >= MAX_BATCH_CHARS) break;
    }
    this.#queuedChars -= chars;
    return this.#writes.splice(0, count);
  }

  async #commitAll(batch: Queued[]): Promise<void> {
    try {
      const outcomes = await this.#commit(batch.map(({ command }) => command));
      for (const [index, queued] of batch.entries()) settle(queued, outcomes[index]);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }
}
