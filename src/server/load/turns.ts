import { setImmediate as nextTurn } from "node:timers/promises";
import { refuse } from "../../rules/refusals.ts";
import { ACCEPTING_MS, GROUPED_REPLIES, LONGEST_TURN_MS, OVERLOAD, QUEUED_PER_TURN } from "./limits.ts";

interface ClientQueue {
  waiting: { since: number; start(): void }[];
  /** When the client last went to the back of the round. */
  since: number;
}

/**
 * Shares out the turns (iterations) of the event loop among requests, replies and long scans.
 * When requests arrive faster than they are answered, clients are served round-robin, so a flood delays
 * mostly its sender. The queues are bounded because each connection has at most one request in them.
 */
export class Turns {
  readonly #queues = new Map<string, ClientQueue>();
  #queued = 0;
  #turnStartedAt: number | undefined;
  #servedAt = 0;
  #accepted = 0;
  /** The value of `#accepted` when `#endTurn` and `#serve` each last checked it. */
  readonly #seen = { turn: 0, queue: 0 };
  #isEndScheduled = false;
  #unsent: (() => void)[] = [];
  #lastSlice: Promise<void> = Promise.resolve();

  /**
   * Node accepts one connection per turn of the event loop, so a flood of connections makes many short
   * turns and would never look like overload. The turn's timer therefore keeps running for as long as
   * each turn accepts a connection.
   */
  countConnection(): void {
    this.#accepted++;
  }

  /** Returns a promise only if the request has to wait. Refuses one that would wait too long. */
  enter(client: string): Promise<void> | undefined {
    const now = performance.now();
    if (this.#queued === 0) {
      this.#turnStartedAt ??= now;
      this.#scheduleEnd();
      if (now - this.#turnStartedAt < LONGEST_TURN_MS) return undefined;
    }
    // Estimate the wait from this client's oldest queued request or, if it has none, from the next client in line.
    const own = this.#queues.get(client);
    const ahead = own ? this.#queued : this.#queues.size;
    const since = (own?.waiting[0] ?? this.#queues.values().next().value)?.since ?? now;
    if (ahead >= OVERLOAD.queued && now - since > OVERLOAD.lateMs)
      throw refuse("overloaded", { retryAfter: 1 });
    return this.queue(client);
  }

  /** Queues the next step of a request that has already started, and so is never refused. */
  queue(client: string): Promise<void> {
    const since = performance.now();
    const queue = this.#queues.get(client) ?? { waiting: [], since };
    this.#queues.set(client, queue);
    if (this.#queued++ === 0) setImmediate(this.#serve);
    return new Promise((start) => queue.waiting.push({ since, start }));
  }

  /**
   * Resolves when a long scan may run its next slice. All scans together get one slice in each turn.
   * They stay out of the round-robin, where a busy client would wait for a slice before every request.
   */
  nextSlice(): Promise<void> {
    this.#lastSlice = this.#lastSlice.then(() => nextTurn());
    return this.#lastSlice;
  }

  /** Sends a short reply with the others of this turn, so that a local reader, such as a proxy, is woken once. */
  sendAtEnd(send: () => void): void {
    if (this.#unsent.push(send) >= GROUPED_REPLIES.count) this.#sendReplies();
    this.#scheduleEnd();
  }

  #sendReplies(): void {
    const unsent = this.#unsent;
    this.#unsent = [];
    for (const send of unsent) send();
  }

  #scheduleEnd(): void {
    if (!this.#isEndScheduled) setImmediate(this.#endTurn);
    this.#isEndScheduled = true;
  }

  readonly #endTurn = (): void => {
    this.#isEndScheduled = false;
    if (this.#hasAccepted("turn")) this.#scheduleEnd();
    else this.#turnStartedAt = undefined;
    this.#sendReplies();
  };

  readonly #serve = async (): Promise<void> => {
    const startedAt = performance.now();
    if (this.#hasAccepted("queue") && startedAt - this.#servedAt < ACCEPTING_MS)
      return void setImmediate(this.#serve);
    for (let served = 0; served < QUEUED_PER_TURN.requests; served++) {
      this.#startNext();
      if (this.#queued === 0) return;
      // Let the request run before timing it. A `nextTick` from a microtask fires after all pending microtasks.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      if (performance.now() - startedAt > QUEUED_PER_TURN.ms) break;
    }
    this.#servedAt = performance.now();
    setImmediate(this.#serve);
  };

  #hasAccepted(since: "turn" | "queue"): boolean {
    const hasAccepted = this.#seen[since] < this.#accepted;
    this.#seen[since] = this.#accepted;
    return hasAccepted;
  }

  #startNext(): void {
    const [client, queue] = this.#queues.entries().next().value as [string, ClientQueue];
    this.#queues.delete(client);
    this.#queued--;
    queue.waiting.shift()?.start();
    queue.since = performance.now();
    if (queue.waiting.length > 0) this.#queues.set(client, queue);
  }
}
