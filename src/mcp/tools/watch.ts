import { z } from "zod";
import { query, toPage, waitFor } from "../../client/internal.ts";
import type { Json } from "../../protocol/shapes.ts";
import { compactLines } from "../../protocol/team/compact.ts";
import { TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { optional, seconds } from "../arguments.ts";
import { asManyAsFit, hint, lines, untrusted } from "../results.ts";
import { defineTool } from "../tool.ts";
import { waiting } from "../waiting.ts";
import { noteLines } from "./notes.ts";
import { inRoom, lossLines, maxBytes, tl } from "./rooms.ts";

const PATH = "/watch";

type News = Json<"News">;
/** The parameters of `/watch`. Each list has entries such as `lobby:7`. */
type Cursors = { r: string | undefined; kv: string | undefined; tl: string | undefined };

function cursorsAfter({ next }: News): Cursors {
  const parameters = new URLSearchParams(next.split("?")[1]);
  const [r, kv, timeline] = ["r", "kv", TIMELINE_PARAMETER].map((key) => parameters.get(key) ?? undefined);
  return { r, kv, tl: timeline };
}

/** The list of cursors, with those in `moved` in place of their own. */
const withMoved = (list: string | undefined, moved: Map<string, number>): string | undefined =>
  list?.replace(/([^,:]+):\d+/g, (entry, target) =>
    moved.has(target) ? `${target}:${moved.get(target)}` : entry,
  );

/** Shows the first `kept` notes and messages, and sets the cursors so that the next call gives the others. */
function render(news: News, kept: number): string {
  const cursors = cursorsAfter(news);
  const moved = new Map<string, number>();
  const notes = news.notes.flatMap((note, index) => {
    const path = `${note.ns}/${note.key}`;
    if (index < kept) return noteLines(`note ${path} rev ${note.rev}`, note);
    // A note is news at any revision but its own.
    moved.set(path, note.rev === 0 ? 1 : 0);
    return [];
  });
  let left = kept - notes.length;
  const messages = news.rooms.flatMap((view) => {
    const all = inRoom(view.room, toPage(view.room, view, undefined).messages);
    const firstOmitted = all[left];
    if (firstOmitted) moved.set(view.room, firstOmitted.seq - 1);
    const shown = all.slice(0, left);
    left -= shown.length;
    return shown;
  });
  const unused =
    cursors.r?.split(",").flatMap((entry) => (entry.endsWith(":0") ? entry.slice(0, -2) : [])) ?? [];
  return lines(
    untrusted([...notes, ...compactLines(messages, { withRooms: true })], "nothing new"),
    hint("next", { rooms: withMoved(cursors.r, moved), notes: withMoved(cursors.kv, moved), tl: cursors.tl }),
    (moved.size > 0 || news.rooms.some(({ remaining }) => remaining > 0)) && "# more: call again at once",
    news.rooms.map((view) => (view.lost || view.reset) && `${lossLines(view)} (${view.room})`),
    unused.length > 0 && `# no such room yet: ${unused.join(" ")}`,
  );
}

export const watch = defineTool(
  "watch",
  "reads",
  "Wait on several rooms and notes at once. Use it when news may come from more than one place. Next time, pass the cursors from the result's next: line.",
  {
    rooms: optional(z.array(z.string()), "each <room>:<seq>, or <room> for from now"),
    notes: optional(z.array(z.string()), "each <namespace>/<key>:<rev>, or without :<rev>"),
    tl,
    seconds: seconds.default(10),
    max_bytes: maxBytes,
  },
  async ({ rooms, notes, tl, seconds, max_bytes }, call) => {
    const { transport, timelines, signal } = call;
    if (!rooms?.length && !notes?.length) throw new Error("there is nothing to watch. Give rooms or notes.");
    await transport.require("watch", "this tool", signal);
    let cursors: Cursors = { r: rooms?.join(), kv: notes?.join(), tl: tl ?? timelines.get(PATH) };
    const { found, shortened } = await waiting(call, seconds, (options) =>
      waitFor(transport, options, async (waitSeconds) => {
        const path = PATH + query({ ...cursors, wait: waitSeconds, format: "json" });
        const result = await transport.readJson<News>({ path, label: PATH, waitSeconds, signal }, "next");
        cursors = cursorsAfter(result);
        return { result, isFound: result.rooms.length + result.notes.length > 0, waitHeld: result.wait_held };
      }),
    );
    timelines.set(PATH, cursors.tl);
    const total = found.rooms.reduce((sum, { messages }) => sum + messages.length, found.notes.length);
    return asManyAsFit(total, (kept) => lines(render(found, kept), total === 0 && shortened), max_bytes);
  },
);
