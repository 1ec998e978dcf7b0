import { EventEmitter, on } from "node:events";
import { TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { MAX_LIMIT, type NoteJson, type RoomViewJson } from "../../protocol/wire.ts";
import { Cursor } from "../core/cursor.ts";
import { type MessagesLostError, UnsupportedError } from "../core/errors.ts";
import { checkLastMessage, Follower, lossError, warnOfLoss } from "../core/follow.ts";
import { readPage, toPage } from "../core/pages.ts";
import { notePlace, query, roomPlace } from "../core/paths.ts";
import { fullWait, keepTrying, type PollOptions, restAfterEmpty } from "../core/polling.ts";
import { type Message, parseReply } from "../core/records.ts";
import type { Transport } from "../core/transport.ts";
import { type Note, toNote } from "./notes.ts";

/** Names, which are watched from now, or names with the `seq` or revision that you have seen. */
export type WatchTargets = readonly string[] | Readonly<Record<string, number | undefined>>;

export interface WatchOptions extends PollOptions {
  rooms?: WatchTargets | undefined;
  /** Each as `<ns>/<key>`. */
  notes?: WatchTargets | undefined;
  /** Hears of messages that left a room unread. By default this is a process warning. */
  onLoss?: ((loss: MessagesLostError, room: string) => void) | undefined;
}

export type WatchEvent =
  | { type: "message"; room: string; message: Message }
  /** `note` is `undefined` once it is deleted or has expired. */
  | { type: "note"; ns: string; key: string; note: Note | undefined };

interface NewsJson {
  rooms: RoomViewJson[];
  notes: NoteJson[];
  next: string;
  wait_held?: boolean;
}

type Cursors = Map<string, number | undefined>;

function toCursors(targets: WatchTargets = []): Cursors {
  return new Map(Array.isArray(targets) ? targets.map((name) => [name, undefined]) : Object.entries(targets));
}

export async function* watch(transport: Transport, options: WatchOptions): AsyncGenerator<WatchEvent> {
  const { signal, onLoss = warnOfLoss } = options;
  const [rooms, notes] = [toCursors(options.rooms), toCursors(options.notes)];
  for (const room of rooms.keys()) roomPlace(room);
  for (const path of notes.keys()) notePlace(path.split("/", 1).join(), path.replace(/^[^/]*\/?/, ""));
  if (!(await keepTrying(() => transport.has("watch", signal), options))) {
    if (notes.size > 0) throw new UnsupportedError("watch", "watching notes");
    return yield* followEach(transport, rooms, options);
  }

  const cursors = new Map([...rooms].map(([room, since]) => [room, new Cursor(since)]));
  let timeline: string | undefined;
  let wasInterrupted = false;

  const poll = async (waitSeconds: number): Promise<NewsJson> => {
    const sending = { signal, maxRetries: 0 };
    if (wasInterrupted)
      for (const [room, cursor] of cursors) await checkLastMessage(transport, room, cursor, sending);
    wasInterrupted = true;
    const seqs: Cursors = new Map([...cursors].map(([room, { seq }]) => [room, seq]));
    const wait = [...cursors.values()].some(({ isRestarting }) => isRestarting) ? 0 : waitSeconds;
    const rest = query({ [TIMELINE_PARAMETER]: timeline, wait, limit: MAX_LIMIT, format: "json" }).slice(1);
    const path = `/watch?r=${formatCursors(seqs)}&kv=${formatCursors(notes)}&${rest}`;
    const { text } = await transport.send({ kind: "read", path, label: "/watch", waitSeconds, ...sending });
    const news = parseReply<NewsJson>(text, "/watch", "next");
    wasInterrupted = false;
    return news;
  };

  // The first request does not wait. It fixes "now" for each target, so that a failure after it loses nothing.
  for (let waitSeconds = 0; ; waitSeconds = await fullWait(transport, signal)) {
    const startedAt = performance.now();
    const news = await keepTrying(() => poll(waitSeconds), options);
    const next = new URLSearchParams(news.next.slice(news.next.indexOf("?")));
    timeline = next.get(TIMELINE_PARAMETER) ?? undefined;
    const heads = parseCursors(next.get("r"));

    for (const [room, cursor] of cursors) {
      const view = news.rooms.find((each) => each.room === room);
      // The reply leaves out a room with no news, which is the same as an empty page of it.
      const quiet = { last_seq: heads.get(room), generation: cursor.generation, timeline };
      const step = cursor.advance(toPage(room, view ?? quiet, cursor.seq));
      if (step?.loss) onLoss(lossError(room, step.loss), room);
      for (const message of step?.messages ?? []) yield { type: "message", room, message };
    }
    for (const json of news.notes) yield { type: "note", ns: json.ns, key: json.key, note: toNote(json) };
    for (const [path, rev] of parseCursors(next.get("kv"))) notes.set(path, rev);

    if (news.rooms.length + news.notes.length === 0)
      await restAfterEmpty({ startedAt, waitSeconds, waitHeld: news.wait_held }, signal);
  }
}

function formatCursors(cursors: Cursors): string {
  return [...cursors]
    .map(([name, cursor]) => encodeURIComponent(name) + (cursor === undefined ? "" : `:${cursor}`))
    .join();
}

function parseCursors(list: string | null): Cursors {
  const entries = [...(list ?? "").matchAll(/([^,:]+):(\d+)/g)];
  return new Map(entries.map(([, name = "", cursor]) => [name, Number(cursor)]));
}

/** For a server without `/watch`: one reader for each room, merged. */
async function* followEach(
  transport: Transport,
  rooms: Cursors,
  options: WatchOptions,
): AsyncGenerator<WatchEvent> {
  const { onLoss = warnOfLoss } = options;
  const done = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, done.signal]) : done.signal;
  const events = new EventEmitter();
  const follow = async (room: string, cursor: number | undefined): Promise<void> => {
    const own = { ...options, signal, onLoss: (loss: MessagesLostError): void => onLoss(loss, room) };
    const since =
      cursor ?? (await keepTrying(() => readPage(transport, room, { limit: 1, signal }), own)).lastSeq;
    for await (const message of new Follower(transport, room, { ...own, since }).forever()) {
      // Each reader waits until its message is taken, so a slow consumer is not buffered for.
      await new Promise((taken) => events.emit("message", { type: "message", room, message }, taken));
    }
  };
  const merged = on(events, "message", { signal });
  for (const [room, cursor] of rooms)
    follow(room, cursor).catch((error) => events.listenerCount("error") > 0 && events.emit("error", error));
  try {
    for await (const [event, taken] of merged) {
      yield event;
      taken();
    }
  } finally {
    done.abort();
  }
}
