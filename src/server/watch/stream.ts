import type { IncomingHttpHeaders } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { TOKEN_PREFIX } from "../../protocol/admin.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import type { Incoming } from "../http/call.ts";
import { Body, EVENT_STREAM, type Reply, success } from "../http/reply.ts";
import { splitTarget } from "../http/target.ts";
import type { Waiter } from "../load/waiters.ts";
import { remainingAfter } from "../rooms/view.ts";
import type { Call, Service } from "../service.ts";
import { type News, NO_NEWS, type Watch } from "./watch.ts";

/** Shorter than the idle timeouts of common proxies, and than our own timeout for stalled readers. */
export const HEARTBEAT_MS = 15_000;
const LARGE_BATCH_BYTES = 4096;
const RECONNECT_MS = 1000;
const RECONNECT_WHEN_UNAVAILABLE_MS = 2000;
const RECONNECT_WITHOUT_SLOT_MS = 10_000;

/** The cursors in the order of the URL, and then their timeline, as in `6.41@k3f9`. */
const EVENT_ID = /^(\d{1,15}(?:\.\d{1,15})*)(?:@([\w-]{4,64}))?$/;

export const wantsEvents = ({ accept }: IncomingHttpHeaders): boolean =>
  !!accept?.toLowerCase().includes("text/event-stream");

/** An `EventSource` gives up for good on a 503, so it gets a stream that only says when to come back. */
export function keepEventSourceTrying({ method, url, headers }: Incoming, refusal: Reply): Reply {
  if (refusal.status !== 503 || method !== "GET" || !wantsEvents(headers)) return refusal;
  if (splitTarget(url).path.replace(TOKEN_PREFIX, "") !== "/watch") return refusal;
  const advice = `: unavailable for now\nretry: ${RECONNECT_WHEN_UNAVAILABLE_MS}\n\n` as Utf8;
  return { ...success(EVENT_STREAM, new Body(advice), "never"), headers: refusal.headers };
}

/**
 * A watch as server-sent events. The socket pulls them, so a slow reader costs one batch of memory.
 * Every event's id holds all cursors as of that event, and a reconnecting reader sends the last one back.
 */
export async function* eventStream(
  call: Call,
  { waiters, turns }: Service,
  watch: Watch,
): AsyncGenerator<Utf8> {
  const targets = [...watch.targets.values()];
  const [, cursors, timeline] = EVENT_ID.exec(String(call.headers["last-event-id"])) ?? [];
  const resumed = cursors?.split(".").map(Number);
  if (resumed?.length === targets.length) {
    watch.timeline = timeline ?? watch.timeline;
    for (const [index, target] of targets.entries()) target.cursor = resumed[index];
  }

  // The first event id needs real cursors, or a reconnect before any news would lose messages.
  await watch.fillMissingCursors();
  const sent = new Map(targets.map(({ path, cursor }) => [path, cursor]));
  let sentTimeline = watch.timeline;
  const event = (name: string, data: string): string =>
    `event: ${name}\nid: ${[...sent.values()].join(".")}@${sentTimeline}\ndata: ${data}\n\n`;

  const waiter = waiters.hold(call, watch.channels);
  if (typeof waiter === "string") {
    // Any other status would make an EventSource give up for good. This makes it poll.
    const opening = `: not held (${waiter})\nretry: ${RECONNECT_WITHOUT_SLOT_MS}\n${event("ready", "{}")}`;
    yield (opening + renderEvents(await watch.look(watch.channels))) as Utf8;
    return;
  }
  let isBeatDue = false;
  const heartbeat = setInterval(() => {
    isBeatDue = true;
    waiter.wake();
  }, HEARTBEAT_MS);
  try {
    yield `retry: ${RECONNECT_MS}\n${event("ready", "{}")}` as Utf8;
    for (let channels = await waiter.changes(); !waiter.over; channels = await waiter.changes()) {
      if (yield* sendNews(channels, waiter)) {
        // The consumer keeps a reference to the last chunk. An empty one frees the batch while the stream is idle.
        yield "" as Utf8;
        // A long backlog would otherwise keep the event loop to itself.
        await turns.queue(call.caller.client);
      }
    }
  } finally {
    clearInterval(heartbeat);
    waiters.release(waiter);
  }

  /** Separate, so that a sent batch can be garbage collected. Returns whether it was large or more remains. */
  async function* sendNews(channels: readonly string[], waiter: Waiter): AsyncGenerator<Utf8, boolean> {
    const news = await watch.look(channels, waiter);
    const behind = news?.rooms.filter((view) => remainingAfter(view) > 0) ?? [];
    for (const { name } of behind) waiter.wake(name);
    const events = renderEvents(news);
    if (events || isBeatDue) yield (events || ":\n\n") as Utf8;
    isBeatDue = false;
    if (behind.length > 0 || events.length > LARGE_BATCH_BYTES) return true;
    if (news) await nextTurn();
    return false;
  }

  function renderEvents(news = NO_NEWS): string {
    if (sentTimeline === watch.timeline) return renderRooms(news) + renderNotes(news);
    // Ids keep the old timeline until every reset is sent, so a reader that reconnects midway gets them again.
    const resets = news.rooms.filter(({ reset }) => reset);
    const notices = resets.map(({ name, reset }) =>
      event("lost", JSON.stringify({ room: name, lost: null, reset })),
    );
    const notes = renderNotes(news);
    sentTimeline = watch.timeline;
    for (const { name, records, lastSeq, lost } of resets) sent.set(name, lastSeq - records.length - lost);
    return notices.join("") + notes + event("ready", "{}") + renderRooms(news);
  }

  function renderRooms(news: News): string {
    let events = "";
    for (const { name, room, records, lastSeq, lost } of news.rooms) {
      if (lost > 0 || records.length === 0) {
        sent.set(name, records[0] ? records[0].seq - 1 : lastSeq);
        events += lost > 0 ? event("lost", JSON.stringify({ room: name, lost })) : event("ready", "{}");
      }
      for (const record of records) {
        sent.set(name, record.seq);
        events += event(
          "message",
          `{"room":"${name}","generation":${room.generation},${record.json.slice(1)}`,
        );
      }
    }
    return events;
  }

  function renderNotes(news: News): string {
    let events = "";
    for (const note of news.notes) {
      sent.set(`${note.ns}/${note.key}`, note.rev);
      events += event("note", toUtf8(JSON.stringify(note)));
    }
    return events;
  }
}
