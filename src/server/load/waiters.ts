import type { Changed } from "../../store/types.ts";
import type { Access, Caller } from "../access/access.ts";
import type { Call, RoutedCall } from "../http/call.ts";
import type { Reply } from "../http/reply.ts";
import type { Settings } from "../settings/settings.ts";
import { WAKES_PER_TURN } from "./limits.ts";

/**
 * What a handler returns in place of a reply when it has no news yet. If handlers awaited instead, each
 * waiter would keep its async frames alive, which doubles the work of the garbage collector.
 */
export interface Wait {
  readonly channels: readonly string[];
  readonly seconds: number;
  /** Waits with the same key can take the same reply, whoever their callers are. It starts with the URL. */
  readonly key?: string | undefined;
  /** Called when the wait begins and after each change to a channel, until it returns a reply. */
  look(changed: readonly string[], waiter: Waiter): Promise<Reply | undefined>;
  /** The reply when the time is up, or when the wait is not held for the reason given. */
  giveUp(notHeld?: string): Reply;
}

/** The longest delay that a timer takes. */
const MAX_TIMER_MS = 2 ** 31 - 1;
const NO_CHANNELS: readonly string[] = [];

/** One waiting request. A channel is a room name or a note id, and the two can never be equal. */
export class Waiter {
  readonly caller: Caller;
  readonly channels: readonly string[];
  over = false;
  /** Runs at the next wake, once. */
  onWake: (() => void) | undefined;
  /** The channels changed since the last look. It starts as all of them, to catch a change just before the wait began. */
  #changed: readonly string[];
  #alarm: NodeJS.Timeout | undefined;

  constructor(caller: Caller, channels: readonly string[]) {
    this.caller = caller;
    this.channels = channels;
    this.#changed = channels;
  }

  markChanged(channel?: string): this {
    if (channel === undefined || this.channels.length === 1) this.#changed = this.channels;
    else if (!this.#changed.includes(channel)) this.#changed = [...this.#changed, channel];
    return this;
  }

  resume(): void {
    const { onWake } = this;
    this.onWake = undefined;
    onWake?.();
  }

  wake(channel?: string): void {
    this.markChanged(channel).resume();
  }

  /** For a change that comes with no commit, such as the end of a lease. Replaces any earlier alarm. */
  wakeIn(ms: number): void {
    clearTimeout(this.#alarm);
    if (ms <= MAX_TIMER_MS && !this.over) this.#alarm = setTimeout(() => this.wake(), ms);
  }

  end(): void {
    clearTimeout(this.#alarm);
    this.over = true;
    this.wake();
  }

  get hasChanges(): boolean {
    return this.#changed.length > 0;
  }

  takeChanges(): readonly string[] {
    const changed = this.#changed;
    this.#changed = NO_CHANNELS;
    return changed;
  }

  /** Calls `look` after each change, one call at a time, until the wait is over. No async frame is kept in between. */
  follow(look: (changed: readonly string[]) => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      const step = (): void => {
        if (this.over) resolve();
        else if (this.hasChanges) look(this.takeChanges()).then(step, reject);
        else this.onWake = step;
      };
      step();
    });
  }
}

/** Parks reads until a commit touches what they wait for. */
export class Waiters {
  readonly #settings: Settings;
  readonly #access: Access;
  readonly #all = new Set<Waiter>();
  readonly #byChannel = new Map<string, Set<Waiter>>();
  /** Those that have news and have not been resumed yet. */
  readonly #due = new Set<Waiter>();
  readonly #perClient = new Map<string, number>();
  /** The looks that have begun in this turn, since the last commit. */
  readonly #looks = new Map<string, Promise<unknown>>();
  #closed = false;

  constructor(settings: Settings, access: Access) {
    this.#settings = settings;
    this.#access = access;
  }

  park(call: RoutedCall, wait: Wait): void {
    const waiter = this.hold(call, wait.channels);
    if (typeof waiter === "string") return void call.answer(wait.giveUp(waiter));
    const timer = setTimeout(() => waiter.end(), wait.seconds * 1000);
    const look = async (): Promise<void> => {
      try {
        let reply: Reply | undefined;
        while (!reply && waiter.hasChanges && !waiter.over) {
          const changed = waiter.takeChanges();
          const others = wait.key && this.#looks.get(wait.key);
          // Another's look can give this wait its reply, but only its own can move its cursor and set its alarm.
          if (others) reply = (await others) as Reply | undefined;
          reply ??= await this.#offer(wait.key, wait.look(changed, waiter));
        }
        if (!reply && !waiter.over) {
          waiter.onWake = look;
          return;
        }
        // A wait ends when its token is revoked, and its caller should hear why.
        this.#access.checkMayEnter(call.caller);
        call.answer(reply ?? wait.giveUp());
      } catch (error) {
        call.fail(error);
      }
      clearTimeout(timer);
      this.release(waiter);
    };
    void look();
  }

  /** Returns a waiter, which the caller must release, or the reason why no slot is free. */
  hold(call: Call, channels: readonly string[]): Waiter | string {
    const { caller } = call;
    const { client } = caller;
    const { maxWait, maxWaitersTotal, maxWaitersPerIp } = this.#settings;
    const held = this.#perClient.get(client) ?? 0;
    if (this.#closed) return "the server is stopping";
    if (maxWait === 0) return "waiting is turned off";
    if (this.#all.size >= maxWaitersTotal)
      return `all ${maxWaitersTotal} waiter slots of the server are in use`;
    if (held >= maxWaitersPerIp) return `all ${maxWaitersPerIp} waiter slots for your IP are in use`;

    const waiter = new Waiter(caller, channels);
    this.#all.add(waiter);
    this.#perClient.set(client, held + 1);
    for (const channel of channels)
      this.#byChannel.set(channel, (this.#byChannel.get(channel) ?? new Set<Waiter>()).add(waiter));
    call.onClose(() => waiter.end());
    // The caller may have been banned or lost its token since its request was admitted.
    this.#endIfShutOut(waiter);
    return waiter;
  }

  release(waiter: Waiter): void {
    waiter.end();
    this.#all.delete(waiter);
    const others = (this.#perClient.get(waiter.caller.client) ?? 1) - 1;
    if (others > 0) this.#perClient.set(waiter.caller.client, others);
    else this.#perClient.delete(waiter.caller.client);
    for (const channel of waiter.channels) {
      const group = this.#byChannel.get(channel);
      if (group?.delete(waiter) && group.size === 0) this.#byChannel.delete(channel);
    }
  }

  /** Waiters who look for the same thing at the same moment share one look. `key` must cover all that it depends on. */
  share<Found>(key: string, look: () => Promise<Found>): Promise<Found> {
    return (this.#looks.get(key) as Promise<Found> | undefined) ?? this.#offer(key, look());
  }

  #offer<Found>(key: string | undefined, looking: Promise<Found>): Promise<Found> {
    if (key === undefined) return looking;
    if (this.#looks.size === 0) setImmediate(() => this.#looks.clear());
    this.#looks.set(key, looking);
    return looking;
  }

  wake(changed: Changed): void {
    if (this.#looks.size > 0) this.#looks.clear();
    if (this.#all.size === 0) return;
    const wasIdle = this.#due.size === 0;
    if (changed === "all") for (const waiter of this.#all) this.#due.add(waiter.markChanged());
    for (const channel of changed === "all"
      ? []
      : [...changed.rooms, ...changed.notes, ...(changed.team ?? [])]) {
      for (const waiter of this.#byChannel.get(channel) ?? []) this.#due.add(waiter.markChanged(channel));
    }
    if (wasIdle) this.#resumeSome();
  }

  /** Resumes a few waiters in each turn, so that thousands of them never hold up other requests. */
  #resumeSome(): void {
    let resumed = 0;
    for (const waiter of this.#due) {
      if (resumed++ === WAKES_PER_TURN) return void setImmediate(() => this.#resumeSome());
      this.#due.delete(waiter);
      waiter.resume();
    }
  }

  evict(): void {
    for (const waiter of this.#all) this.#endIfShutOut(waiter);
  }

  #endIfShutOut(waiter: Waiter): void {
    try {
      this.#access.checkMayEnter(waiter.caller);
    } catch {
      waiter.end();
    }
  }

  get count(): number {
    return this.#all.size;
  }

  close(): void {
    this.#closed = true;
    for (const waiter of this.#all) waiter.end();
  }
}

export function notHeldFooter(reason: string | undefined, seconds: number): string {
  return reason ? `# wait: not held (${reason}); sleep about ${seconds}s before you ask again\n` : "";
}
