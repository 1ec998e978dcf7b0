import { EventEmitter, on } from "node:events";
import { createMatcher, isFiltering } from "../../protocol/filter.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { type ExportedRecord, fetchExport, parseExport } from "../api/export.ts";
import type { MessagesLostError } from "../core/errors.ts";
import { follow, type PageSource } from "../core/follow.ts";
import {
  DEFAULT_LIMIT,
  type Message,
  type ReadOptions,
  type RoomPage,
  readView,
  toPage,
} from "../core/pages.ts";
import { keepTrying } from "../core/polling.ts";
import type { AttemptOptions, Transport } from "../core/transport.ts";
import type { Cursors, RoomEvent, WatchLoopOptions } from "../core/watch.ts";

// A Python server cannot filter or read backwards, and skips ahead when a reader is far behind.
// In those cases the page is computed here from the room's export.

/** With a longer backlog, one export costs less than paging, on any server. */
const EXPORT_ABOVE = 5 * MAX_LIMIT;
/** How often to ask a server without generations whether the room has started over. */
const PROBE_INTERVAL_MS = 60_000;

/** Reads a page with the same meaning on every server. An infinite `limit` takes a long backlog at once. */
export async function readPortablePage(
  transport: Transport,
  room: string,
  options: ReadOptions & AttemptOptions,
): Promise<RoomPage> {
  const { since, timeline, before, limit, waitSeconds, signal, maxRetries } = options;
  const filtering = isFiltering(options);
  const isUnderstood =
    (!filtering || (await transport.has("filters", signal))) &&
    (before === undefined || (await transport.has("history", signal)));
  const view = await readView(
    transport,
    room,
    isUnderstood ? options : { since, timeline, limit, waitSeconds, signal, maxRetries },
  );
  const page = toPage(room, view, since);

  const hasSkipped = view.lost === undefined && page.lost > 0;
  const isFarBehind = limit === Number.POSITIVE_INFINITY && !filtering && page.remaining > EXPORT_ABOVE;
  if ((isUnderstood && !hasSkipped && !isFarBehind) || page.messages.length === 0 || page.reset) return page;

  const isComplete = since !== undefined && !hasSkipped && !isFarBehind;
  const exported = isComplete ? undefined : await fetchExport(transport, room, since, { signal, maxRetries });
  // The export is of no use if the room was created again between the two requests.
  const isSameGeneration =
    !exported?.generation || !page.generation || exported.generation === page.generation;
  return buildPage(page, isSameGeneration ? parseExport(exported?.ndjson ?? "") : [], options);
}

/** Builds the page that a server with forward paging and filters would have given. */
function buildPage(page: RoomPage, exported: ExportedRecord[], options: ReadOptions): RoomPage {
  const { since, before = Number.POSITIVE_INFINITY, limit = DEFAULT_LIMIT } = options;
  const bySeq = new Map<number, Message>(
    [...exported.map(({ line, ...message }) => message), ...page.messages].map((each) => [each.seq, each]),
  );
  const stored = [...bySeq.values()].filter(({ seq }) => seq > (since ?? 0)).sort((a, b) => a.seq - b.seq);
  const examined = stored.filter(({ seq }) => seq < before);
  const matching = examined.filter(createMatcher(options));
  const messages = since === undefined ? matching.slice(-limit) : matching.slice(0, limit);
  const lastSeq = (messages.length < matching.length ? messages : examined).at(-1)?.seq ?? since ?? 0;
  const remaining = stored.filter(({ seq }) => seq > lastSeq).length;
  const lost = since === undefined ? 0 : lastSeq - since - (stored.length - remaining);
  return { ...page, messages, lastSeq, remaining, lost };
}

export const warnOfLoss = (loss: MessagesLostError): void => process.emitWarning(loss);

/** The pages of a room on any server. */
export function portablePages(transport: Transport, room: string): PageSource<RoomPage> {
  const read: PageSource<RoomPage>["read"] = (options) => readPortablePage(transport, room, options);
  let probedAt = performance.now();
  return {
    read,
    // A server without generations echoes any cursor, so its newest `seq` is fetched now and then.
    async isPastHead(page, seq, attempt) {
      if (!seq || page.generation !== undefined || page.messages.length > 0) return false;
      if (performance.now() - probedAt < PROBE_INTERVAL_MS) return false;
      probedAt = performance.now();
      return (await read({ limit: 1, ...attempt })).lastSeq < seq;
    },
  };
}

/** For a server without `/watch`: one reader for each room, merged. */
export async function* followEach(
  transport: Transport,
  rooms: Cursors,
  options: WatchLoopOptions,
): AsyncGenerator<RoomEvent> {
  const done = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, done.signal]) : done.signal;
  const events = new EventEmitter();
  const pump = async (room: string, cursor: number | undefined): Promise<void> => {
    const own = {
      ...options,
      signal,
      onLoss: (loss: MessagesLostError): void => options.onLoss?.(loss, room),
    };
    const since =
      cursor ??
      (await keepTrying(() => readPortablePage(transport, room, { limit: 1, signal }), own)).lastSeq;
    for await (const message of follow(transport, portablePages(transport, room), { ...own, since })) {
      // Each reader waits until its message is taken, so nothing piles up for a slow consumer.
      await new Promise((taken) => events.emit("message", { type: "message", room, message }, taken));
    }
  };
  const merged = on(events, "message", { signal });
  for (const [room, cursor] of rooms)
    pump(room, cursor).catch((error) => events.listenerCount("error") > 0 && events.emit("error", error));
  try {
    for await (const [event, taken] of merged) {
      yield event;
      taken();
    }
  } finally {
    done.abort();
  }
}
