import type { Json } from "../../protocol/shapes.ts";
import { TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { MAX_LIMIT, type NoteJson } from "../../protocol/wire.ts";
import { Cursor } from "./cursor.ts";
import type { MessagesLostError } from "./errors.ts";
import { checkLastMessage, lossError } from "./follow.ts";
import { type Message, type ReadOptions, readView, toPage } from "./pages.ts";
import { query } from "./paths.ts";
import { fullWait, keepTrying, type PollOptions, restAfterEmpty } from "./polling.ts";
import type { AttemptOptions, Transport } from "./transport.ts";

export interface WatchLoopOptions extends PollOptions {
  /** Called when messages left a room unread. By default this is a process warning. */
  onLoss?: ((loss: MessagesLostError, room: string) => void) | undefined;
}

export type RoomEvent = { type: "message"; room: string; message: Message };
export type NoteEvent<Note> = { type: "note"; ns: string; key: string; note: Note };

/** For each room or note, the `seq` or revision last seen. Without one, it is watched from now. */
export type Cursors = Map<string, number | undefined>;

type NewsJson = Json<"News">;

/** One request to `/watch`. `limit` is the most messages for each room. */
export function readNews(
  transport: Transport,
  rooms: Cursors,
  notes: Cursors,
  {
    timeline,
    waitSeconds = 0,
    limit = MAX_LIMIT,
    ...attempt
  }: Pick<ReadOptions, "timeline" | "waitSeconds" | "limit"> & AttemptOptions,
): Promise<NewsJson> {
  const rest = query({ [TIMELINE_PARAMETER]: timeline, wait: waitSeconds, limit, format: "json" }).slice(1);
  const path = `/watch?r=${formatCursors(rooms)}&kv=${formatCursors(notes)}&${rest}`;
  return transport.readJson({ path, label: "/watch", waitSeconds, ...attempt }, "next");
}

export async function* watchTargets(
  transport: Transport,
  rooms: Cursors,
  notes: Cursors,
  options: WatchLoopOptions,
): AsyncGenerator<RoomEvent | NoteEvent<NoteJson>> {
  const { signal, onLoss } = options;
  const cursors = new Map([...rooms].map(([room, since]) => [room, new Cursor(since)]));
  let timeline: string | undefined;
  let wasInterrupted = false;

  const poll = async (waitSeconds: number): Promise<NewsJson> => {
    const sending = { signal, maxRetries: 0 };
    if (wasInterrupted)
      for (const [room, cursor] of cursors)
        await checkLastMessage(cursor, async (read) =>
          toPage(room, await readView(transport, room, { ...read, ...sending }), read.since),
        );
    wasInterrupted = true;
    const seqs: Cursors = new Map([...cursors].map(([room, { seq }]) => [room, seq]));
    const wait = [...cursors.values()].some(({ isRestarting }) => isRestarting) ? 0 : waitSeconds;
    const news = await readNews(transport, seqs, notes, { timeline, waitSeconds: wait, ...sending });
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
      if (step?.loss) onLoss?.(lossError(room, step.loss), room);
      for (const message of step?.messages ?? []) yield { type: "message", room, message };
    }
    for (const json of news.notes) yield { type: "note", ns: json.ns, key: json.key, note: json };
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
