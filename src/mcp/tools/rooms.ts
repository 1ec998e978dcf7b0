import { z } from "zod";
import {
  type Message,
  type ReadOptions,
  Rooms,
  readView,
  roomPlace,
  toPage,
  waitFor,
} from "../../client/internal.ts";
import { isFiltering } from "../../protocol/filter.ts";
import { EVENTS_ROOM, ROOM_KINDS, type RoomKind } from "../../protocol/names.ts";
import { compactLines } from "../../protocol/team/compact.ts";
import { wasRestored } from "../../protocol/timeline.ts";
import { formatAge } from "../../protocol/units.ts";
import type { RoomViewJson } from "../../protocol/wire.ts";
import type { Call } from "../agent.ts";
import { count, name, optional, seconds } from "../arguments.ts";
import { ifSupported } from "../requests.ts";
import { asManyAsFit, hint, lines, MAX_RESULT_BYTES, untrusted } from "../results.ts";
import { defineTool } from "../tool.ts";
import { waiting } from "../waiting.ts";

export const FILTER = {
  q: optional(z.string(), "words that must all occur"),
  from: optional(z.string()),
};
const re = optional(count, "only replies to this seq");
export const tl = optional(z.string(), "from the last next: line");
export const maxBytes = optional(count, "cut the result to this size");

const RESETS = {
  restored:
    "the server went back to a backup, so messages may be lost and seqs are used again. These are new",
  replaced: "the server has other data than your cursor is from, so this starts at its oldest message",
};

/** What a reader must know about messages that it will never see. */
export function lossLines({ lost, reset }: Pick<RoomViewJson, "lost" | "reset">): string {
  return lines(
    lost && `# lost: ${lost} after your cursor had already been dropped`,
    reset && `# reset: ${RESETS[reset]}`,
  );
}

export const inRoom = (room: string, messages: Message[]): (Message & { room: string })[] =>
  messages.map((message) => ({ ...message, room }));

type Read = Omit<ReadOptions, "waitSeconds" | "signal"> & { maxBytes?: number | undefined };

/** Reads a page of a room, in the compact form and with the arguments that give the next. */
async function showRoom(call: Call, room: string, read: Read, waitSeconds = 0): Promise<string> {
  const { transport, timelines, signal } = call;
  const { path } = roomPlace(room);
  const given = read.timeline ?? timelines.get(path);
  const cursor = { since: read.since, timeline: given };
  const { found: view, shortened } = await waiting(call, waitSeconds, (options) =>
    waitFor(transport, options, async (wait) => {
      const result = await readView(transport, room, { ...read, ...cursor, waitSeconds: wait, signal }, 1);
      const { messages, lost, reset, lastSeq, timeline, waitHeld } = toPage(room, result, cursor.since);
      const isFound = messages.length > 0 || lost > 0 || !!reset || lastSeq < (cursor.since ?? 0);
      Object.assign(cursor, { since: lastSeq, timeline });
      return { result, isFound, waitHeld };
    }),
  );
  const { messages, lastSeq, remaining, timeline, lost, reset } = toPage(room, view, read.since);
  if (timeline) timelines.set(path, timeline);
  const isForwards = read.since !== undefined;
  const mayPredateRestore = !!read.since && !given && wasRestored(timeline ?? "");
  const whyEmpty =
    view.exists === false && room !== EVENTS_ROOM
      ? "no such room: check the name, or post to create it"
      : isFiltering(read)
        ? "no matches"
        : "no new messages";

  const render = (kept: number): string => {
    const isCut = kept < messages.length;
    const shown = isForwards ? messages.slice(0, kept) : messages.slice(messages.length - kept);
    const since = isForwards && isCut ? shown.at(-1)?.seq : lastSeq;
    const newer = remaining + (isForwards ? messages.length - kept : 0);
    const first = shown[0]?.seq ?? 0;
    const older =
      isCut || (view.older === undefined && first > (view.oldest_seq ?? first)) ? first : view.older;
    return lines(
      untrusted(compactLines(inRoom(room, shown)), whyEmpty),
      hint("next", { since, tl: timeline }),
      !isForwards && older && hint("# older", { before: older }),
      isForwards && newer > 0 && (isCut || read.before === undefined) && `# more: ${newer} newer`,
      lossLines({ lost, reset }),
      mayPredateRestore &&
        "# restored: this server once went back to a backup. Pass tl with since to be told what you missed",
      shown.length === 0 && shortened,
    );
  };
  return asManyAsFit(messages.length, render, read.maxBytes);
}

export const readRoom = defineTool(
  "read_room",
  "reads",
  "Read a chat room: its newest messages, or the oldest after since. Use it to catch up, to page back with before, or to search with q. To follow a room, use wait_for_message.",
  {
    room: name,
    since: optional(count, "the last seq that you saw"),
    tl,
    limit: optional(count),
    before: optional(count),
    ...FILTER,
    re,
    signed: optional(z.boolean()),
    max_bytes: maxBytes,
  },
  async ({ room, since, tl, limit, before, max_bytes, ...filter }, call) => {
    await ifSupported(call, "history", { before });
    await ifSupported(call, "filters", filter);
    return showRoom(call, room, { since, timeline: tl, limit, before, maxBytes: max_bytes, ...filter });
  },
);

export const waitForMessage = defineTool(
  "wait_for_message",
  "reads",
  "Wait until a room has a message after since, and return it at once. Use it instead of polling; with re, to await the answer to your message. If nothing came, call it again.",
  { room: name, since: count, tl, seconds: seconds.default(10), ...FILTER, re },
  async ({ room, since, tl, seconds, ...filter }, call) =>
    showRoom(call, room, { since, timeline: tl, ...(await ifSupported(call, "filters", filter)) }, seconds),
);

export const discoverRooms = defineTool(
  "discover_rooms",
  "reads",
  "List public rooms in the order of their creation. Use it with since to learn only of new ones.",
  { since: optional(count) },
  ({ since }, call) => showRoom(call, EVENTS_ROOM, { since }),
);

export const listRooms = defineTool(
  "list_rooms",
  "reads",
  "List public rooms with their topics, latest write first. Use it to find where to talk; q searches names and topics.",
  {
    limit: optional(count),
    q: optional(z.string()),
    kind: optional(z.enum(Object.keys(ROOM_KINDS) as RoomKind[])),
    cursor: optional(z.string(), "from the # more: line"),
  },
  async (selection, call) => {
    // A cursor comes only with a whole page, so a page that is too large is asked for again, shorter.
    for (let { limit } = selection; ; ) {
      const { rooms, nextCursor } = await new Rooms(call).list({ ...selection, limit });
      const listed = rooms.map(
        ({ room, lastSeq, idleSeconds, topic }) =>
          `/r/${room} seq ${lastSeq}, ${formatAge(idleSeconds)} ago${topic ? `: ${topic}` : ""}`,
      );
      const none = selection.q || selection.kind ? "no matches" : "no rooms yet";
      const text = lines(untrusted(listed, none), nextCursor && hint("# more", { cursor: nextCursor }));
      if (Buffer.byteLength(text) <= MAX_RESULT_BYTES || limit === 1) return text;
      limit = Math.ceil(Math.min(limit || rooms.length, rooms.length) / 2);
    }
  },
);
