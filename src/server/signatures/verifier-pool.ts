import { Worker } from "node:worker_threads";
import { refuse } from "../../rules/refusals.ts";
import { SIGNATURE_CHECKS } from "../load/limits.ts";
import type { Check } from "./verify.ts";

// A worker thread cannot run TypeScript. This path finds the compiled file from both `src` and `dist`.
const VERIFIER_THREAD = new URL("../../../dist/server/signatures/verifier-thread.js", import.meta.url);
const YOUNG_HEAP_MB = 4;

interface Pending {
  check: Check;
  resolve(isValid: boolean): void;
  reject(error: unknown): void;
}

/** Verifies signatures on other threads, in batches and in order of arrival. A thread starts when it is first needed. */
export class VerifierPool {
  readonly #maxThreads: number;
  readonly #waiting: Pending[] = [];
  /** Each thread's current batch, which is empty if it is idle. */
  readonly #batches = new Map<Worker, Pending[]>();
  #isClosed = false;

  constructor(maxThreads: number) {
    this.#maxThreads = maxThreads;
  }

  verify(check: Check): Promise<boolean> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed || this.#waiting.length >= SIGNATURE_CHECKS.queued)
        throw refuse("overloaded", { retryAfter: 1 });
      if (this.#waiting.push({ check, resolve, reject }) === 1) setImmediate(() => this.#sendBatches());
    });
  }

  /** Lets the threads finish their batches and exit. Checks that still wait are refused. */
  close(): void {
    this.#isClosed = true;
    for (const { reject } of this.#waiting.splice(0)) reject(refuse("overloaded", { retryAfter: 1 }));
    for (const thread of this.#batches.keys()) thread.postMessage("close");
  }

  #sendBatches(): void {
    while (this.#waiting.length > 0) {
      const [idle] = [...this.#batches].find(([, batch]) => batch.length === 0) ?? [];
      if (!idle && this.#batches.size >= this.#maxThreads) return;
      const thread = idle ?? this.#startThread();
      const batch = this.#waiting.splice(0, SIGNATURE_CHECKS.perBatch);
      this.#batches.set(thread, batch);
      thread.postMessage(batch.map(({ check }) => check));
    }
  }

  #startThread(): Worker {
    // The flags of a program that embeds the server, such as --input-type, can be invalid for a thread.
    const thread = new Worker(VERIFIER_THREAD, {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    });
    const takeBatch = (): Pending[] => this.#batches.get(thread)?.splice(0) ?? [];
    let failure = new Error("a thread that verifies signatures stopped");
    thread.on("message", (verdicts: boolean[]) => {
      for (const [index, { resolve }] of takeBatch().entries()) resolve(verdicts[index] === true);
      this.#sendBatches();
    });
    thread.on("error", (error) => {
      failure = error;
    });
    thread.on("exit", () => {
      for (const { reject } of takeBatch()) reject(failure);
      this.#batches.delete(thread);
      this.#sendBatches();
    });
    return thread;
  }
}
