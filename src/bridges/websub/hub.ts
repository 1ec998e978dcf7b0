import { pause } from "../../client/internal.ts";
import type { Bridge } from "../core/bridge.ts";
import {
  busy,
  checkPending,
  type Handler,
  type Incoming,
  type ListenOptions,
  limitConcurrency,
  listen,
  plain,
  type Reply,
} from "../core/listener.ts";
import { createSender } from "../core/outbound.ts";
import { Queue } from "../core/queue.ts";
import { checkPublishable, cursorOf, type Delivery, forgetCursor, MAX_ROOMS, relay } from "../core/relay.ts";
import {
  CONTENT_TYPE,
  contentOf,
  deliver,
  deny,
  hostOf,
  linksOf,
  type Subscription,
  verifyIntent,
} from "./callbacks.ts";
import { checkRoomAllowed, type Intent, readIntent, roomAt } from "./requests.ts";

export interface HubOptions extends ListenOptions {
  /** By default, every room that is not private. */
  rooms?: string[] | undefined;
  allowPrivateTargets?: boolean | undefined;
}

interface Topic {
  subscribers: Set<string>;
  following: Promise<void>;
  stopper: AbortController;
  latest?: string;
}

const MAX_SUBSCRIPTIONS = 2000;
const MAX_VERIFYING = 64;
/** Each lookup may use the read budget, which deliveries also need. */
const MAX_LOOKUPS = 4;
const CLEANUP_INTERVAL_MS = 60_000;

const keyOf = ({ self, callback }: Pick<Intent, "self" | "callback">): string => `${self} ${callback}`;

export async function startHub(bridge: Bridge, options: HubOptions): Promise<string> {
  checkPublishable(options.rooms ?? []);
  return listen(bridge, options, (origin) => openHub(bridge, origin, options));
}

async function openHub(
  bridge: Bridge,
  origin: string,
  { rooms, allowPrivateTargets }: HubOptions,
): Promise<Handler> {
  const send = createSender({ signal: bridge.signal, allowPrivateTargets });
  const subscriptions = bridge.state.table<Subscription>("subscriptions", MAX_SUBSCRIPTIONS + MAX_VERIFYING);
  const topics = new Map<string, Topic>();
  const verifying = new Map<Intent, Promise<void>>();
  const limitLookups = limitConcurrency(MAX_LOOKUPS, "too many topics are being looked up.");
  const notifications = new Queue<string>(bridge, {
    name: "notifications",
    // Only the newest `last_seq` matters.
    maxPerKey: 1,
    describe: (key) => `to notify ${hostOf(key.slice(key.indexOf(" ") + 1))}`,
    run: notify,
  });

  removeEnded();
  for (const each of subscriptions.values()) topicOf(each.room).subscribers.add(keyOf(each));
  await Promise.all(Array.from(topics.values(), ({ following }) => following));
  bridge.spawn(async () => {
    for (;;) {
      await pause(CLEANUP_INTERVAL_MS, bridge.signal);
      removeEnded();
    }
  });
  return answer;

  async function answer(request: Incoming): Promise<Reply> {
    const { method, url } = request;
    const room = roomAt(url.href, [origin]);
    if (room && (method === "GET" || method === "HEAD")) return describe(room, request.signal);
    const hint = `Its topics are ${origin}/r/<room>.`;
    if (url.pathname !== "/") return plain(404, `the hub is at /. ${hint}`);
    if (method !== "POST")
      return plain(405, `this is a WebSub hub. POST a subscription. ${hint}`, { allow: "POST" });
    accept(await readIntent(request, [origin, bridge.client.origin]));
    return plain(202, "accepted. The hub will now verify the callback.");
  }

  /** §4. A room's own URL advertises no hub, so the hub serves a discoverable topic for each room. */
  async function describe(room: string, gone: AbortSignal): Promise<Reply> {
    checkRoomAllowed(room, rooms);
    const cursor = await limitLookups(() => cursorOf(bridge, room, gone));
    const link = linksOf(origin, `${origin}/r/${room}`);
    const headers = { "content-type": CONTENT_TYPE, "cache-control": "no-cache", link };
    return { status: 200, headers, body: contentOf(room, cursor) };
  }

  function accept(intent: Intent): void {
    checkRoomAllowed(intent.room, rooms);
    reserveCapacity(intent);
    // §5.1: a later request overrides an earlier one, so they must take effect in their order.
    const earlier = [...verifying].findLast(([other]) => keyOf(other) === keyOf(intent))?.[1];
    const verified = Promise.resolve(earlier)
      .then(() => verify(intent))
      .catch((error) => report(`could not verify ${hostOf(intent.callback)}`, error))
      .then(() => void verifying.delete(intent));
    verifying.set(intent, verified);
    bridge.spawn(() => verified.then(() => releaseIfUnused(intent.room)));
  }

  function report(problem: string, cause: unknown): void {
    if (!bridge.signal.aborted) bridge.report(problem, cause);
  }

  function reserveCapacity(intent: Intent): void {
    const callbacks = Array.from(verifying.keys(), ({ callback }) => callback);
    checkPending(callbacks, intent.callback, MAX_VERIFYING, "too many requests are being verified.");
    if (intent.mode === "unsubscribe" || subscriptions.get(keyOf(intent))) return;
    const count = [...topics.values()].reduce((sum, { subscribers }) => sum + subscribers.size, 0);
    if (count >= MAX_SUBSCRIPTIONS) throw busy(`this hub has its ${MAX_SUBSCRIPTIONS} subscriptions.`);
    if (topics.size >= MAX_ROOMS && !topics.has(intent.room))
      throw busy(`this hub follows its ${MAX_ROOMS} rooms.`);
    topicOf(intent.room);
  }

  /** Applies the request only if the callback echoes the challenge. */
  async function verify(intent: Intent): Promise<void> {
    const { mode, leaseSeconds, ...subscription } = intent;
    if (mode === "unsubscribe") {
      await verifyIntent(send, intent);
      return remove(intent);
    }
    // Follow the room first, since the subscriber expects every update after the challenge.
    const topic = topicOf(intent.room);
    await topic.following.catch(async (error) => {
      await deny(send, intent, "the hub cannot read the room. Try again later.");
      throw error;
    });
    const before = topic.latest;
    const expiresAt = Date.now() + leaseSeconds * 1000;
    await verifyIntent(send, intent);
    subscriptions.set(keyOf(intent), { ...subscription, expiresAt });
    topic.subscribers.add(keyOf(intent));
    if (topic.latest && topic.latest !== before) notifications.push(keyOf(intent), topic.latest);
  }

  function topicOf(room: string): Topic {
    const known = topics.get(room);
    if (known) return known;
    const stopper = new AbortController();
    const publish = ({ message, epoch, isLatest }: Delivery): void => {
      if (!isLatest) return;
      const body = contentOf(room, { epoch, seq: message.seq });
      topic.latest = body;
      bridge.state.atomically(() => {
        for (const key of topic.subscribers) notifications.push(key, body);
      });
    };
    const following = relay(bridge, room, publish, { until: stopper.signal });
    const topic: Topic = { subscribers: new Set(), stopper, following };
    topics.set(room, topic);
    // Forget a relay that failed to start, so that the next request tries again.
    following.catch(() => topics.get(room) === topic && topics.delete(room));
    return topic;
  }

  async function notify(body: string, key: string): Promise<void> {
    const subscription = subscriptions.get(key);
    if (!subscription) return;
    if (subscription.expiresAt <= Date.now()) return remove(subscription);
    const isWanted = await deliver(send, origin, subscription, body);
    // It may have been renewed while the request was under way.
    if (!isWanted && subscriptions.get(key)?.expiresAt === subscription.expiresAt) remove(subscription);
  }

  function removeEnded(): void {
    for (const each of subscriptions.values()) {
      if (each.expiresAt <= Date.now()) remove(each);
      else if (rooms?.includes(each.room) === false) {
        remove(each);
        bridge.spawn(() =>
          deny(send, each, "the hub no longer carries the room.").catch((error) =>
            report(`could not tell ${hostOf(each.callback)} of its end`, error),
          ),
        );
      }
    }
  }

  function remove(subscription: Pick<Intent, "room" | "self" | "callback">): void {
    const key = keyOf(subscription);
    subscriptions.delete(key);
    notifications.clear(key);
    topics.get(subscription.room)?.subscribers.delete(key);
    releaseIfUnused(subscription.room);
  }

  function releaseIfUnused(room: string): void {
    const topic = topics.get(room);
    if (topic?.subscribers.size || [...verifying.keys()].some((intent) => intent.room === room)) return;
    topic?.stopper.abort();
    topics.delete(room);
    if (!subscriptions.values().some((each) => each.room === room)) forgetCursor(bridge, room);
  }
}
