import type { IncomingHttpHeaders } from "node:http";
import { TOKEN_PREFIX } from "../../protocol/admin.ts";
import type { Utf8 } from "../../store/utf8.ts";
import type { Incoming } from "../http/call.ts";
import { Body, EVENT_STREAM, type Reply, success, type Write } from "../http/reply.ts";
import { splitTarget } from "../http/target.ts";
import { remainingAfter } from "../rooms/view.ts";
import type { Call, Service } from "../service.ts";
import { Events, resumeFrom } from "./events.ts";
import { NO_NEWS, type Watch } from "./watch.ts";

/** Shorter than the idle timeouts of common proxies, and than our own timeout for stalled readers. */
export const HEARTBEAT_MS = 15_000;
const HEARTBEAT = ":\n\n" as Utf8;
const LARGE_BATCH_BYTES = 4096;
const RECONNECT_MS = 1000;
const RECONNECT_WHEN_UNAVAILABLE_MS = 2000;
const RECONNECT_WITHOUT_SLOT_MS = 10_000;

export const wantsEvents = ({ accept }: IncomingHttpHeaders): boolean =>
  !!accept?.toLowerCase().includes("text/event-stream");

/** An `EventSource` gives up for good on a 503, so it gets a stream that only says when to come back. */
export function keepEventSourceTrying({ method, url, headers }: Incoming, refusal: Reply): Reply {
  if (refusal.status !== 503 || method !== "GET" || !wantsEvents(headers)) return refusal;
  if (splitTarget(url).path.replace(TOKEN_PREFIX, "") !== "/watch") return refusal;
  const advice = `: unavailable for now\nretry: ${RECONNECT_WHEN_UNAVAILABLE_MS}\n\n` as Utf8;
  return { ...success(EVENT_STREAM, new Body(advice), "never"), headers: refusal.headers };
}

/** Where a stream has got to. Streams that have sent the same events share one, so its watch must not change. */
interface Place {
  watch: Watch;
  key: string;
  nextExpiry: number;
}

interface Batch {
  events: Utf8;
  place: Place;
  /** The rooms that have more than one batch could take. */
  behind: string[];
}

const placeOf = (watch: Watch): Place => ({ watch, key: watch.key, nextExpiry: watch.nextExpiry });

async function nextBatch(from: Watch, channels: readonly string[]): Promise<Batch> {
  const watch = from.copy();
  const news = (await watch.look(channels)) ?? NO_NEWS;
  return {
    events: new Events(from).render(news, watch.timeline),
    place: placeOf(watch),
    behind: news.rooms.filter((view) => remainingAfter(view) > 0).map(({ name }) => name),
  };
}

/** Sends a watch as server-sent events. It looks again only once the reader has taken the last batch. */
export async function streamEvents(
  call: Call,
  { waiters, turns, clock }: Service,
  watch: Watch,
  write: Write,
): Promise<void> {
  resumeFrom(String(call.headers["last-event-id"]), watch);
  // The first event id needs real cursors, or a reconnect before any news would lose messages.
  await watch.fillMissingCursors();
  const ready = new Events(watch).ready();

  const waiter = waiters.hold(call, watch.channels);
  if (typeof waiter === "string") {
    // Any other status would make an EventSource give up for good. This makes it poll.
    const { events } = await nextBatch(watch, watch.channels);
    return write(`: not held (${waiter})\nretry: ${RECONNECT_WITHOUT_SLOT_MS}\n${ready}${events}` as Utf8);
  }
  let place = placeOf(watch);
  let isBeatDue = false;
  const heartbeat = setInterval(() => {
    isBeatDue = true;
    waiter.wake();
  }, HEARTBEAT_MS);

  const takeTurn = (): Promise<void> => turns.queue(call.caller.client);
  /** Returns a promise if the stream has to pause. That holds no reference to the batch, which can be large. */
  const send = ({ events, place: reached, behind }: Batch): Promise<void> | undefined => {
    place = reached;
    waiter.wakeIn(place.nextExpiry - clock());
    for (const room of behind) waiter.markChanged(room);
    const catchingUp = events || isBeatDue ? write(events || HEARTBEAT) : undefined;
    isBeatDue = false;
    if (catchingUp) return catchingUp.then(takeTurn);
    // A long backlog would otherwise keep the event loop to itself.
    return behind.length > 0 || events.length > LARGE_BATCH_BYTES ? takeTurn() : undefined;
  };
  try {
    await write(`retry: ${RECONNECT_MS}\n${ready}` as Utf8);
    await waiter.follow((changed) => {
      const key = changed === waiter.channels ? place.key : `${place.key} ${changed}`;
      return waiters.share(key, () => nextBatch(place.watch, changed)).then(send);
    });
  } finally {
    clearInterval(heartbeat);
    waiters.release(waiter);
  }
}
