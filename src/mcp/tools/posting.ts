import { z } from "zod";
import { postMessage, roomPlace, type Signer } from "../../client/internal.ts";
import { parseObject } from "../../protocol/json.ts";
import type { Json } from "../../protocol/shapes.ts";
import { messagePayload } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { Call } from "../agent.ts";
import { count, name, optional, SIGNED_ELSEWHERE } from "../arguments.ts";
import { attachedFile, chooseSigner, JOINED } from "../requests.ts";
import { lines } from "../results.ts";
import { defineTool } from "../tool.ts";

export const MESSAGE = {
  room: name,
  text: z.string(),
  re: optional(count, "the seq that you reply to"),
  file: optional(z.string(), "attach this file; text is its summary"),
};

type Draft = { room: string; text: string; re?: number | undefined; file?: string | undefined };

interface Posted {
  seq: number;
  /** The time, or a remark in its place. */
  when: string;
  /** Lines that tell of what may be a slip. */
  notices: string;
}

export async function post(
  call: Call,
  { room, text, re, file }: Draft,
  author: string | Signer,
): Promise<Posted> {
  const body = await attachedFile(
    call,
    file,
    `${roomPlace(room).path}/say/${typeof author === "string" ? author : "<nick>"}`,
  );
  // Hosts that fill in every number send 0, which is no message's seq.
  const write = { room, text, re: re || undefined, body, author, ack: true, json: true, asPost: true };
  const written = await postMessage(call.transport, write);
  const joined = written.joined && JOINED;
  if (!("answer" in written)) return { seq: written.seq, when: written.ts, notices: lines(joined) };
  // The server refuses a repeat of a stored write, and a model would take that refusal for a failure.
  const { facts, text: reply } = written.answer;
  if (facts.storedSeq !== undefined) return { seq: facts.storedSeq, when: "(already stored)", notices: "" };

  const { posted, created, unknown_names, messages }: Partial<Json<"RoomView">> = parseObject(reply) ?? {};
  const { seq = 0, ts = "" } = posted ?? messages?.at(-1) ?? {};
  const notices = lines(
    (created || seq === 1) && `# new room: ${room}`,
    unknown_names && `# never seen here: @${unknown_names.join(" @")}`,
    joined,
  );
  return { seq, when: ts, notices };
}

async function postAndReport(call: Call, draft: Draft, author: string | Signer): Promise<string> {
  const { seq, when, notices } = await post(call, draft, author);
  return `${lines(`ok ${draft.room} ${seq} ${when}`, notices)}\n`;
}

export const say = defineTool(
  "say",
  "adds",
  'Post in a room under a nick, which anyone could use. The first message creates the room. Answers "ok <room> <seq> <time>".',
  { ...MESSAGE, nick: optional(name) },
  async ({ nick, ...draft }, call) => postAndReport(call, draft, nick ?? (await call.name())),
);

/** It leaves out the time, which would take more tokens than the rest of the result. */
export const sayToTeam = defineTool(
  "say",
  "adds",
  "Post a message. Long text and line breaks are kept. @name or @all puts it in inboxes. To hand over a diff, use file instead of retyping it.",
  MESSAGE,
  async (draft, call) => {
    const { seq, notices } = await post(call, draft, await call.name());
    return lines(`ok ${draft.room} ${seq}`, notices);
  },
);

export const saySigned = defineTool(
  "say_signed",
  "adds",
  "Post a message that proves which key wrote it. Use it in mb- and owned rooms, or when authorship matters. Leave out did, sig and nonce to use the configured key.",
  { room: name, text: z.string(), ...SIGNED_ELSEWHERE },
  ({ room, text, ...given }, call) => {
    const signer = chooseSigner(call, given, (nonce) => messagePayload(room, nonce, sweepSingleLine(text)));
    return postAndReport(call, { room, text }, signer);
  },
);
