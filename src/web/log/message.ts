import type { RoomPage } from "../../client/core/pages.ts";
import { DID_PREFIX, shortDid } from "../../protocol/did.ts";
import type { RoomRecord } from "../../protocol/record.ts";
import { messagePayload } from "../../protocol/signing.ts";
import { repliesTo } from "../../protocol/team/mentions.ts";
import { verify } from "../identity/ed25519.ts";

export interface Message extends RoomRecord {
  room: string;
  /** The feed and the inbox do not give it. */
  generation?: number;
  lostBefore?: number;
}

export function messagesOf({ room, generation = 0, messages }: RoomPage): Message[] {
  return messages.map((record) => ({ ...record, room, generation }));
}

export const isKey = (from: string): boolean => from.startsWith(DID_PREFIX);
export const writerName = (from: string): string => (isKey(from) ? shortDid(from) : `~${from}`);

export function splitReply({ text, redacted }: Message): { body: string; replyTo: number | undefined } {
  if (redacted) return { body: "This message was removed.", replyTo: undefined };
  const replyTo = repliesTo(text) || undefined;
  return { body: replyTo ? text.replace(/^\D+\d+[ :,] */, "") : text, replyTo };
}

export function ambiguousNames(messages: readonly Message[]): Set<string> {
  const taken = new Set<string>();
  const ambiguous = new Set<string>();
  for (const name of Array.from(new Set(messages.map(({ from }) => from)), writerName)) {
    (taken.has(name) ? ambiguous : taken).add(name);
  }
  return ambiguous;
}

export type Verdict = "verified" | "invalid" | "unchecked";

const verdicts = new WeakMap<Message, Promise<Verdict>>();

export function checkSignature(message: Message): Promise<Verdict> {
  const { room, from, text, nonce = "", sig } = message;
  if (sig === undefined) return Promise.resolve("unchecked");
  const verdict =
    verdicts.get(message) ??
    verify(from, messagePayload(room, nonce, text), sig).then<Verdict, Verdict>(
      (valid) => (valid ? "verified" : "invalid"),
      () => "unchecked",
    );
  verdicts.set(message, verdict);
  return verdict;
}
