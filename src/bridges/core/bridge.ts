import { hash, randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { type ClientOptions, TechnocoreClient } from "../../client/internal.ts";
import { State } from "./state.ts";

export type Report = (problem: string, cause?: unknown) => void;

export interface BridgeOptions extends ClientOptions {
  /** Where cursors and unfinished work are stored. By default, in memory. */
  directory?: string | undefined;
  /** Defaults to a process warning. */
  report?: Report | undefined;
  /** Let what the bridge posts reach the inboxes of the names that it mentions. */
  toInboxes?: boolean | undefined;
}

const warn: Report = (problem, cause) =>
  process.emitWarning(cause instanceof Error ? `${problem}: ${cause.message}` : problem);

/** Hashes an external id into a string that is valid in a room name, a note key and a write id. */
export const nameFor = (id: string): string => hash("sha256", id).slice(0, 16);

export const newToken = (): string => randomBytes(32).toString("hex");

export class Bridge {
  readonly client: TechnocoreClient;
  /** Undefined for a bridge that only reads. */
  readonly did: string | undefined;
  readonly state: State;
  readonly report: Report;
  readonly toInboxes: boolean;
  readonly signal: AbortSignal;
  /** Settles once it has stopped, and rejects if a fault stopped it. */
  readonly finished: Promise<void>;
  readonly #stopper = new AbortController();
  readonly #tasks = new Set<Promise<void>>();
  #fault: unknown;

  constructor({ directory, report = warn, toInboxes = false, ...options }: BridgeOptions) {
    this.client = new TechnocoreClient(options);
    this.did = options.identity?.did;
    this.report = report;
    this.toInboxes = toInboxes;
    this.signal = this.#stopper.signal;
    // Every pending request adds a listener, and those requests are limited elsewhere.
    setMaxListeners(0, this.signal);
    this.state = new State(directory);
    const origin = this.state.constant("server", () => this.client.origin);
    if (origin !== this.client.origin) {
      this.state.close();
      throw new Error(`${directory} has the cursors of ${origin}. For another server, name another --dir.`);
    }
    this.finished = new Promise((stopping) => this.signal.addEventListener("abort", stopping)).then(
      async () => {
        while (this.#tasks.size > 0) await Promise.all(this.#tasks);
        this.state.close();
        if (this.#fault) throw this.#fault;
      },
    );
  }

  /** Runs `task` in the background. Stopping waits for it, and its failure stops the bridge. */
  spawn(task: () => Promise<unknown>): void {
    if (this.signal.aborted) return;
    const running: Promise<void> = Promise.resolve()
      .then(task)
      .catch((error) => {
        if (!this.signal.aborted) this.#fault = error;
        this.#stopper.abort();
      })
      .then(() => void this.#tasks.delete(running));
    this.#tasks.add(running);
  }

  /** Interrupts running work, which the next start resumes. */
  stop(): Promise<void> {
    this.#stopper.abort();
    return this.finished;
  }
}
