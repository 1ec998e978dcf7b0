import { z } from "zod";

const COMMON = { event_id: z.string(), room_id: z.string(), sender: z.string() };
const STATE = { ...COMMON, state_key: z.literal("") };
const TEXT = z.string().catch("");

// Clients send many shapes here, and an unknown one must not drop the message.
const RELATION = z
  .object({ rel_type: z.unknown().optional(), "m.in_reply_to": z.unknown().optional() })
  .catch({});

const CONTENT = z.object({
  msgtype: TEXT,
  body: TEXT,
  filename: TEXT,
  geo_uri: TEXT,
  /** A poll as plain text (MSC3381). */
  "org.matrix.msc1767.text": TEXT,
  "m.relates_to": RELATION,
});

const POLL = "org.matrix.msc3381.poll.start";
const MESSAGE = z.object({
  ...COMMON,
  type: z.literal(["m.room.message", "m.sticker", POLL, "m.room.encrypted"]),
  content: CONTENT,
});

const TOPIC_CONTENT = z.object({ topic: TEXT });

export const EVENT = z.discriminatedUnion("type", [
  MESSAGE,
  z.object({
    ...STATE,
    type: z.literal("m.room.topic"),
    content: TOPIC_CONTENT,
    unsigned: z.object({ prev_content: TOPIC_CONTENT.optional() }).catch({}),
  }),
  z.object({
    ...STATE,
    type: z.literal("m.room.tombstone"),
    content: z.object({ replacement_room: z.string().min(1) }),
  }),
]);

/** Older clients start a reply by quoting its parent. Unlike a typed quote, that names a user id. */
const REPLY_FALLBACK = /^> (?:\* )?<@.*\n(?:>.*\n)*\n/;

/** Equal parts are given once: a file with no caption has its name as its body. */
function labelled(label: string, ...parts: string[]): string {
  const text = [...new Set(parts)].filter(Boolean).join(": ");
  return text && `[${label}] ${text}`;
}

/** What a message says. It is empty for an edit, and for a message that was redacted before it arrived. */
export function textOf({ type, content }: z.infer<typeof MESSAGE>): string {
  const { msgtype, body, filename, geo_uri, "m.relates_to": relation } = content;
  if (relation.rel_type === "m.replace") return "";
  const text = relation["m.in_reply_to"] ? body.replace(REPLY_FALLBACK, "") : body;
  if (type === "m.room.encrypted") return "[encrypted, so the bridge cannot read it]";
  if (type === "m.sticker") return labelled("sticker", text);
  if (type === POLL) return labelled("poll", content["org.matrix.msc1767.text"]);
  if (msgtype === "m.text" || msgtype === "m.notice") return text;
  if (msgtype === "m.emote") return text && `* ${text}`;
  return msgtype === "m.location"
    ? labelled("location", geo_uri, text)
    : labelled("attachment", filename, text);
}
