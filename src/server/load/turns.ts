import { refuse } from "../../rules/refusals.ts";

/** Once a turn of the event loop has taken this long, further requests queue. */
const LONGEST_TURN_MS = 20;
/** While connections are coming in, the queue stands aside for this long between its turns. */
const ACCEPTING_MS = 10;
const QUEUED_TURN_MS = 1;
const QUEUED_PER_TURN = 16;
/** A queue is refused more once it is both this long and this late. Either alone is only a burst or a pause. */
const OVERLOAD = { queued: 256, lateMs: 1000 };

/** The queued requests of one client. */
interface Lane {
  waiting: { since: number; start(): void }[];
  /** When it went to the back of the round. */
  since: number;
}

/**
 * Shares the event loop when requests come faster than they are answered. Clients then take turns, so
 * that a flood delays mostly its sender. A connection has one request here at most, which is the bound.
 */
export class Turns {
  readonly #lanes = new Map<string, Lane>();
  #queued = 0;
  #turnStartedAt: number | undefined;
  #servedAt = 0;
  #accepted = 0;
  /** The count of connections when the turn, and when the queue, last looked. */
  readonly #seen = { turn: 0, queue: 0 };

  /**
   * Node accepts one connection in each turn. With a slow request in each too, callers would wait in the
   * kernel, unseen and in no fair order. So turns that accept count as one.
   */
  noteConnection(): void {
    this.#accepted++;
  }

  /** Returns a promise only if the request has to wait. Refuses one that would wait too long. */
  enter(client: string): Promise<void> | undefined {
    const now = performance.now();
    if (this.#queued === 0) {
      if (this.#turnStartedAt === undefined) {
        this.#turnStartedAt = now;
        setImmediate(this.#endTurn);
      }
      if (now - this.#turnStartedAt < LONGEST_TURN_MS) return undefined;
    }
    // A client with nothing queued waits for one round, which takes as long as the next lane has waited.
    const own = this.#lanes.get(client);
    const ahead = own ? this.#queued : this.#lanes.size;
    const since = (own?.waiting[0] ?? this.#lanes.values().next().value)?.since ?? now;
    if (ahead >= OVERLOAD.queued && now - since > OVERLOAD.lateMs)
      throw refuse("overloaded", { retryAfter: 1 });
    return this.queue(client);
  }

  /** For the next step of work that is under way, which is never refused. */
  queue(client: string): Promise<void> {
    const since = performance.now();
    const lane = this.#lanes.get(client) ?? { waiting: [], since };
    this.#lanes.set(client, lane);
    if (this.#queued++ === 0) setImmediate(this.#serve);
    return new Promise((start) => lane.waiting.push({ since, start }));
  }

  readonly #endTurn = (): void => {
    if (this.#hasAccepted("turn")) setImmediate(this.#endTurn);
    else this.#turnStartedAt = undefined;
  };

  readonly #serve = async (): Promise<void> => {
    const startedAt = performance.now();
    if (this.#hasAccepted("queue") && startedAt - this.#servedAt < ACCEPTING_MS)
      return void setImmediate(this.#serve);
    for (let served = 0; served < QUEUED_PER_TURN; served++) {
      this.#startNext();
      if (this.#queued === 0) return;
      // A tick that a promise job asks for comes after all promise jobs, so the request has run by then.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      if (performance.now() - startedAt > QUEUED_TURN_MS) break;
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
    const [client, lane] = this.#lanes.entries().next().value as [string, Lane];
    this.#lanes.delete(client);
    this.#queued--;
    lane.waiting.shift()?.start();
    lane.since = performance.now();
    if (lane.waiting.length > 0) this.#lanes.set(client, lane);
  }
}
