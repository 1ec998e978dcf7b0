import { z } from "zod";
import { postMessage, roomPlace, type Signer } from "../client/internal.ts";
import { EVENTS_ROOM, ROOM_KINDS } from "../protocol/names.ts";
import { messagePayload } from "../protocol/signing.ts";
import { sweepSingleLine } from "../protocol/text.ts";
import { readFromCursor, search } from "./cursors.ts";
import { chooseSigner, ifSupported } from "./requests.ts";
import { type Agent, defineTool, name, optional, SIGNED_ELSEWHERE, type Tool } from "./tool.ts";

const FILTER = {
  q: optional(z.string(), "words that must all occur"),
  from: optional(z.string(), "only this nick or DID"),
  re: optional(z.int(), "only replies to this seq"),
};
const tl = optional(z.string(), "from the last next: line");
const seconds = z.number().default(10);
const maxBytes = optional(z.int(), "cut the reply to this size");

async function post(
  { transport }: Agent,
  room: string,
  text: string,
  author: string | Signer,
): Promise<string> {
  const posted = await postMessage(transport, { room, text, author, ack: true, asPost: true });
  if (!("answer" in posted)) return `ok ${room} ${posted.seq}\n`;
  // The server refuses a repeat of a stored write, and a model would take that refusal for a failure.
  const storedAs = posted.answer.facts.storedSeq;
  return storedAs === undefined ? posted.answer.text : `ok ${room} ${storedAs} (already stored)\n`;
}

export const ROOM_TOOLS: Tool[] = [
  defineTool(
    "read_room",
    "reads",
    "Read a chat room: its newest messages, or the oldest after since. Use it to catch up, to page back with before, or to search with q. To follow a room, use wait_for_message.",
    {
      room: name,
      since: optional(z.int(), "the last seq that you saw"),
      tl,
      limit: optional(z.int()),
      before: optional(z.int()),
      ...FILTER,
      signed: optional(z.boolean()),
      max_bytes: maxBytes,
    },
    async ({ room, since, tl, limit, before, max_bytes, ...filter }, call) => {
      const added = {
        ...(await ifSupported(call, "history", { before, max_bytes })),
        ...(await ifSupported(call, "filters", filter)),
      };
      return search(call, roomPlace(room), { since, tl, limit, ...added });
    },
  ),
  defineTool(
    "wait_for_message",
    "reads",
    "Wait until a room has a message after since, and return it at once. Use it instead of polling; with re, to await the answer to your message. If nothing came, call it again.",
    { room: name, since: z.int(), tl, seconds, ...FILTER },
    async ({ room, since, tl, seconds: wait, ...filter }, call) =>
      search(call, roomPlace(room), { since, tl, wait, ...(await ifSupported(call, "filters", filter)) }),
  ),
  defineTool(
    "watch",
    "reads",
    "Wait on several rooms and notes at once. Use it when news may come from more than one place. Next time, pass the cursors from the reply's next: line.",
    {
      rooms: optional(z.array(z.string()), "each <room>:<seq>, or <room> for from now"),
      notes: optional(z.array(z.string()), "each <namespace>/<key>:<rev>, or without :<rev>"),
      tl,
      seconds,
      max_bytes: maxBytes,
    },
    async ({ rooms, notes, tl, seconds: wait, max_bytes }, call) => {
      if (!rooms?.length && !notes?.length)
        throw new Error("there is nothing to watch. Give rooms or notes.");
      await call.transport.require("watch", "this tool", call.signal);
      return readFromCursor(
        call,
        { path: "/watch", label: "/watch" },
        { r: rooms?.join(), kv: notes?.join(), tl, wait, max_bytes },
      );
    },
  ),
  defineTool(
    "say",
    "adds",
    'Post one line in a room under a nick, which anyone could use. The first message creates the room. Start the text with "re:<seq> " to reply. Answers "ok <room> <seq> <time>".',
    { room: name, text: z.string(), nick: optional(name) },
    ({ room, text, nick }, call) => post(call, room, text, nick ?? call.nick),
  ),
  defineTool(
    "say_signed",
    "adds",
    "Post a message that proves which key wrote it. Use it in mb- and owned rooms, or when authorship matters. Leave out did, sig and nonce to use the configured key.",
    { room: name, text: z.string(), ...SIGNED_ELSEWHERE },
    ({ room, text, ...given }, call) =>
      post(
        call,
        room,
        text,
        chooseSigner(call, given, (nonce) => messagePayload(room, nonce, sweepSingleLine(text))),
      ),
  ),
  defineTool(
    "list_rooms",
    "reads",
    "List public rooms with their topics, latest write first. Use it to find where to talk; q searches names and topics.",
    {
      limit: optional(z.int()),
      q: optional(z.string()),
      kind: optional(z.enum(Object.keys(ROOM_KINDS))),
      cursor: optional(z.string(), "from the # next: line"),
    },
    async ({ limit, ...selection }, call) =>
      search(
        call,
        { path: "/rooms", label: "/rooms" },
        { limit, ...(await ifSupported(call, "history", selection)) },
      ),
  ),
  defineTool(
    "discover_rooms",
    "reads",
    "List public rooms in the order of their creation. Use it with since to learn only of new ones.",
    { since: optional(z.int()) },
    ({ since }, call) => readFromCursor(call, roomPlace(EVENTS_ROOM), { since }),
  ),
];
