import { pause } from "../../client/internal.ts";
import { isPrivate } from "../../protocol/names.ts";
import type { Bridge } from "../core/bridge.ts";
import {
  busy,
  type Incoming,
  type ListenOptions,
  limitConcurrency,
  listen,
  plain,
  type Reply,
} from "../core/listener.ts";
import { createSender } from "../core/outbound.ts";
import { Queue } from "../core/queue.ts";
import { cursorOf, type Delivery, forgetCursor, MAX_ROOMS, relay } from "../core/relay.ts";
import type { Table } from "../core/state.ts";
import { Callbacks, CONTENT_TYPE, contentOf, hostOf, linksOf, type Subscription } from "./callbacks.ts";
import { checkRoomAllowed, type Intent, readIntent, roomAt } from "./requests.ts";

export interface HubOptions extends ListenOptions {
  /** By default, every room that is not private. */
  rooms?: string[] | undefined;
  allowPrivateTargets?: boolean | undefined;
}

interface Topic {
  /** The keys of its subscriptions. */
  subscribers: Set<string>;
  following: Promise<void>;
  stopper: AbortController;
  /** The newest notification. */
  latest?: string;
}

const MAX_SUBSCRIPTIONS = 2000;
const MAX_VERIFYING = 64;
const MAX_VERIFYING_PER_HOST = 16;
/** Each lookup may use the read budget, which deliveries also need. */
const MAX_LOOKUPS = 4;
const CLEANUP_INTERVAL_MS = 60_000;

const keyOf = ({ self, callback }: Pick<Intent, "self" | "callback">): string => `${self} ${callback}`;

/** Runs a WebSub hub, and returns its origin. */
export async function startHub(bridge: Bridge, options: HubOptions): Promise<string> {
  if (options.rooms?.some(isPrivate))
    throw new Error("a p- room cannot be a topic, since its name is its secret. Take it out of --rooms.");
  return listen(bridge, options, async (origin) => {
    const hub = new Hub(bridge, origin, options);
    await hub.resume();
    return (request) => hub.answer(request);
  });
}

class Hub {
  readonly #bridge: Bridge;
  readonly #origin: string;
  readonly #rooms: string[] | undefined;
  readonly #callbacks: Callbacks;
  readonly #subscriptions: Table<Subscription>;
  readonly #notifications: Queue<string>;
  readonly #topics = new Map<string, Topic>();
  /** Pending verifications, oldest first. */
  readonly #verifying = new Map<Intent, Promise<void>>();
  readonly #limitLookups = limitConcurrency(MAX_LOOKUPS, "too many topics are being looked up.");

  constructor(bridge: Bridge, origin: string, { rooms, allowPrivateTargets }: HubOptions) {
    this.#bridge = bridge;
    this.#origin = origin;
    this.#rooms = rooms;
    this.#callbacks = new Callbacks(createSender({ signal: bridge.signal, allowPrivateTargets }), origin);
    this.#subscriptions = bridge.state.table("subscriptions", MAX_SUBSCRIPTIONS + MAX_VERIFYING);
    this.#notifications = new Queue(bridge, {
      name: "notifications",
      // Only the newest `last_seq` matters.
      maxPerKey: 1,
      describe: (key) => `to notify ${hostOf(key.slice(key.indexOf(" ") + 1))}`,
      run: (body, key) => this.#notify(key, body),
    });
  }

  async resume(): Promise<void> {
    this.#removeEnded();
    for (const each of this.#subscriptions.values()) this.#topic(each.room).subscribers.add(keyOf(each));
    await Promise.all(Array.from(this.#topics.values(), ({ following }) => following));
    this.#bridge.spawn(async () => {
      for (;;) {
        await pause(CLEANUP_INTERVAL_MS, this.#bridge.signal);
        this.#removeEnded();
      }
    });
  }

  async answer(request: Incoming): Promise<Reply> {
    const { method, url } = request;
    const room = roomAt(url.href, [this.#origin]);
    if (room && (method === "GET" || method === "HEAD")) return this.#describe(room, request.signal);
    const topics = `Its topics are ${this.#origin}/r/<room>.`;
    if (url.pathname !== "/") return plain(404, `the hub is at /. ${topics}`);
    if (method !== "POST")
      return plain(405, `this is a WebSub hub. POST a subscription. ${topics}`, { allow: "POST" });
    this.#accept(await readIntent(request, [this.#origin, this.#bridge.client.origin]));
    return plain(202, "accepted. The hub will now verify the callback.");
  }

  /** §4. A room's own URL advertises no hub, so the hub serves a discoverable topic for each room. */
  async #describe(room: string, gone: AbortSignal): Promise<Reply> {
    checkRoomAllowed(room, this.#rooms);
    const cursor = await this.#limitLookups(() => cursorOf(this.#bridge, room, gone));
    const link = linksOf(this.#origin, `${this.#origin}/r/${room}`);
    const headers = { "content-type": CONTENT_TYPE, "cache-control": "no-cache", link };
    return { status: 200, headers, body: contentOf(room, cursor) };
  }

  #accept(intent: Intent): void {
    checkRoomAllowed(intent.room, this.#rooms);
    this.#reserveCapacity(intent);
    // §5.1: a later request overrides an earlier one, so they must take effect in their order.
    const earlier = [...this.#verifying].findLast(([other]) => keyOf(other) === keyOf(intent))?.[1];
    const verifying = Promise.resolve(earlier)
      .then(() => this.#verify(intent))
      .catch((error) => this.#report(`could not verify ${hostOf(intent.callback)}`, error))
      .then(() => void this.#verifying.delete(intent));
    this.#verifying.set(intent, verifying);
    this.#bridge.spawn(() => verifying.then(() => this.#releaseIfUnused(intent.room)));
  }

  #report(problem: string, cause: unknown): void {
    if (!this.#bridge.signal.aborted) this.#bridge.report(problem, cause);
  }

  #reserveCapacity(intent: Intent): void {
    const host = hostOf(intent.callback);
    const atHost = [...this.#verifying.keys()].filter(({ callback }) => hostOf(callback) === host).length;
    if (this.#verifying.size >= MAX_VERIFYING || atHost >= MAX_VERIFYING_PER_HOST)
      throw busy("too many requests are being verified.");
    if (intent.mode === "unsubscribe" || this.#subscriptions.get(keyOf(intent))) return;
    const count = [...this.#topics.values()].reduce((sum, { subscribers }) => sum + subscribers.size, 0);
    if (count >= MAX_SUBSCRIPTIONS) throw busy(`this hub has its ${MAX_SUBSCRIPTIONS} subscriptions.`);
    if (this.#topics.size >= MAX_ROOMS && !this.#topics.has(intent.room))
      throw busy(`this hub follows its ${MAX_ROOMS} rooms.`);
    this.#topic(intent.room);
  }

  /** Applies the request only if the callback echoes the challenge. */
  async #verify(intent: Intent): Promise<void> {
    const { mode, leaseSeconds, ...subscription } = intent;
    if (mode === "unsubscribe") {
      await this.#callbacks.verify(intent);
      return this.#remove(intent);
    }
    // Follow the room first, since the subscriber expects every update after the challenge.
    const topic = this.#topic(intent.room);
    await topic.following.catch(async (error) => {
      await this.#callbacks.deny(intent, "the hub cannot read the room. Try again later.");
      throw error;
    });
    const before = topic.latest;
    const expiresAt = Date.now() + leaseSeconds * 1000;
    await this.#callbacks.verify(intent);
    this.#subscriptions.set(keyOf(intent), { ...subscription, expiresAt });
    topic.subscribers.add(keyOf(intent));
    if (topic.latest && topic.latest !== before) this.#notifications.push(keyOf(intent), topic.latest);
  }

  #topic(room: string): Topic {
    const known = this.#topics.get(room);
    if (known) return known;
    const stopper = new AbortController();
    const publish = ({ message, epoch, isLatest }: Delivery): void => {
      if (!isLatest) return;
      const body = contentOf(room, { epoch, seq: message.seq });
      topic.latest = body;
      this.#bridge.state.atomically(() => {
        for (const key of topic.subscribers) this.#notifications.push(key, body);
      });
    };
    const following = relay(this.#bridge, room, publish, { until: stopper.signal });
    const topic: Topic = { subscribers: new Set(), stopper, following };
    this.#topics.set(room, topic);
    // Forget a relay that failed to start, so that the next request tries again.
    following.catch(() => this.#topics.get(room) === topic && this.#topics.delete(room));
    return topic;
  }

  async #notify(key: string, body: string): Promise<void> {
    const subscription = this.#subscriptions.get(key);
    if (!subscription) return;
    if (subscription.expiresAt <= Date.now()) return this.#remove(subscription);
    const isWanted = await this.#callbacks.deliver(subscription, body);
    // It may have been renewed while the request was under way.
    if (!isWanted && this.#subscriptions.get(key)?.expiresAt === subscription.expiresAt)
      this.#remove(subscription);
  }

  #removeEnded(): void {
    for (const each of this.#subscriptions.values()) {
      if (each.expiresAt <= Date.now()) this.#remove(each);
      else if (this.#rooms?.includes(each.room) === false) {
        this.#remove(each);
        this.#bridge.spawn(() =>
          this.#callbacks
            .deny(each, "the hub no longer carries the room.")
            .catch((error) => this.#report(`could not tell ${hostOf(each.callback)} of its end`, error)),
        );
      }
    }
  }

  #remove(subscription: Pick<Intent, "room" | "self" | "callback">): void {
    const key = keyOf(subscription);
    this.#subscriptions.delete(key);
    this.#notifications.clear(key);
    this.#topics.get(subscription.room)?.subscribers.delete(key);
    this.#releaseIfUnused(subscription.room);
  }

  #releaseIfUnused(room: string): void {
    const topic = this.#topics.get(room);
    if (topic?.subscribers.size || [...this.#verifying.keys()].some((intent) => intent.room === room)) return;
    topic?.stopper.abort();
    this.#topics.delete(room);
    if (!this.#subscriptions.values().some((each) => each.room === room)) forgetCursor(this.#bridge, room);
  }
}
