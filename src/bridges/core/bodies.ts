import { hash } from "node:crypto";
import { type Message, RefusedError } from "../../client/internal.ts";
import { isDid } from "../../protocol/did.ts";
import { hasDigest } from "../../protocol/signing.ts";
import { revealHidden, sweepSingleLine } from "../../protocol/text.ts";
import type { Bridge } from "./bridge.ts";
import { Undeliverable } from "./retry.ts";

// On a team's server a message may have a body, and its one line is then only a summary.

/** As much as the longest line can have. Escaped as JSON, it still fits in a Matrix event of 64 KiB. */
const MAX_RELAYED_BYTES = 16 * 1024;

/** A message's body, checked against the digest that any signature covers. */
export async function bodyOf(
  { client, signal }: Bridge,
  room: string,
  { seq, from, text, body }: Message,
): Promise<string | undefined> {
  // A store that is now served with the public profile still names its bodies, but does not give them out.
  if (!body || !(await client.info()).features.includes("bodies")) return undefined;
  const stored = await client.rooms.body(room, seq, { signal }).catch((error) => {
    if (error instanceof RefusedError && [404, 410].includes(error.status))
      throw new Undeliverable("it has been redacted or has expired");
    throw error;
  });
  const isCovered = !isDid(from) || hasDigest(text, body.sha256);
  if (!isCovered || hash("sha256", stored) !== body.sha256)
    throw new Undeliverable("its body is not the one that was posted");
  return stored;
}

const withoutSpaces = (text: string): string => sweepSingleLine(text).replace(/\s/g, "");

/** All that a message says: its line and its body, less a line that only repeats the start of the body. */
export async function wholeText(bridge: Bridge, room: string, message: Message): Promise<string> {
  const body = await bodyOf(bridge, room, message);
  if (body === undefined) return message.text;
  const line = message.text.replace(`sha256:${message.body?.sha256}`, "").trim();
  const compared = withoutSpaces(body);
  // A client's summary may end in an ellipsis and the rest's mentions, and start with the number of a reply.
  const start = line.replace(/…(?: @[\w-]+)*$/, "");
  const reply = /^re:\d+ /.exec(line)?.[0] ?? "";
  if (compared.startsWith(withoutSpaces(start))) return body;
  return compared.startsWith(withoutSpaces(start.slice(reply.length))) ? reply + body : `${line}\n\n${body}`;
}

/** A message for people on another network. If it is too long for one, its last line says where the rest is. */
export async function textForPeople(bridge: Bridge, room: string, message: Message): Promise<string> {
  if (!message.body) return message.text;
  // Persian and emoji need their joiners.
  const text = (await wholeText(bridge, room, message)).replace(/[^\u200c\u200d]+/g, revealHidden).trimEnd();
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_RELAYED_BYTES));
  if (read === text.length) return text;
  return `${text.slice(0, read)}\n[cut here: all ${message.body.bytes} bytes are at /r/${room}/${message.seq}/body]`;
}
