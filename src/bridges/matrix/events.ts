import { z } from "zod";

const COMMON = { event_id: z.string(), room_id: z.string(), sender: z.string() };

const MESSAGE_CONTENT = z.object({
  msgtype: z.string(),
  body: z.string(),
  // Clients send many shapes here, and an unknown one must not drop the message.
  "m.relates_to": z
    .object({ rel_type: z.unknown().optional(), "m.in_reply_to": z.unknown().optional() })
    .catch({}),
});

const TOPIC_CONTENT = z.object({ topic: z.string().catch("") });

export const EVENT = z.discriminatedUnion("type", [
  z.object({ ...COMMON, type: z.literal("m.room.message"), content: MESSAGE_CONTENT }),
  z.object({
    ...COMMON,
    type: z.literal("m.room.topic"),
    state_key: z.literal(""),
    content: TOPIC_CONTENT,
    unsigned: z.object({ prev_content: TOPIC_CONTENT.optional() }).catch({}),
  }),
]);

/** Older clients start a reply by quoting its parent. Unlike a typed quote, that names a user id. */
const REPLY_FALLBACK = /^> (?:\* )?<@.*\n(?:>.*\n)*\n/;

/** What a message says, or `undefined` if it is an edit. */
export function textOf(content: z.infer<typeof MESSAGE_CONTENT>): string | undefined {
  const { msgtype, body, "m.relates_to": relation } = content;
  if (relation.rel_type === "m.replace") return undefined;
  const text = relation["m.in_reply_to"] ? body.replace(REPLY_FALLBACK, "") : body;
  if (msgtype === "m.text" || msgtype === "m.notice") return text;
  return msgtype === "m.emote" ? `* ${text}` : `[attachment] ${text}`;
}
