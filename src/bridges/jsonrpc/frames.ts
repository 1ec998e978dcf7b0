import { hash, randomUUID } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { type Message, RefusedError, verifyRecord } from "../../client/internal.ts";
import { isDid } from "../../protocol/did.ts";
import { asJsonEscapes, parseJson } from "../../protocol/json.ts";
import { MAX_TEXT_CHARS, MAX_VALUE_CHARS, quote } from "../../protocol/text.ts";
import { bodyOf } from "../core/bodies.ts";
import { type Bridge, nameFor } from "../core/bridge.ts";
import { postOnce } from "../core/posting.ts";
import { Undeliverable } from "../core/retry.ts";
import { stringifyExact } from "./exact-json.ts";
import type { Id } from "./messages.ts";

// A frame is a JSON-RPC message or batch, posted as one signed message. A long frame is stored in notes
// instead. Anyone could overwrite those, so the signed message that points to them includes their hash.

export const MAX_FRAME_BYTES = 1024 * 1024;
export const REPLY_KEY = "chat.technocore/reply";
const POINTER_METHOD = "chat.technocore/frame";
const MAX_NOTES = 32;
const NOTE_TTL_SECONDS = 86_400;

const POINTER = z.object({
  method: z.literal(POINTER_METHOD),
  params: z.object({
    notes: z.string().regex(/^\/kv\/p-[a-z0-9-]{1,46}$/),
    count: z.int().min(1).max(MAX_NOTES),
    sha256: z.string(),
  }),
});

/** A frame's text, or the values of the notes that hold it. */
export type Packed = string | string[];

/** @throws if the frame is too large for notes too. */
export function pack(frame: unknown): Packed {
  // Escape all but printable ASCII, so that the server's sweep changes nothing.
  const text = stringifyExact(frame).replace(/[^ -~]+/g, asJsonEscapes);
  if (text.length <= MAX_TEXT_CHARS) return text;
  const values =
    text.length <= MAX_FRAME_BYTES &&
    gzipSync(text)
      .toString("base64url")
      .match(new RegExp(`.{1,${MAX_VALUE_CHARS}}`, "g"));
  if (values && values.length <= MAX_NOTES) return values;
  throw new Error("the message is too large for a mailbox: the limit is 1 MiB, and 192 KiB once compressed.");
}

/** @param id is the write id, which makes resending safe. */
export async function sendFrame(
  bridge: Pick<Bridge, "client" | "toInboxes">,
  room: string,
  packed: Packed,
  id: string,
): Promise<unknown> {
  if (typeof packed === "string") return postOnce(bridge, room, packed, id);
  const { client } = bridge;
  const ns = `p-rpc-${nameFor(`${room} ${id}`)}`;
  let ttlSeconds = (await client.info()).features.includes("note-rev") ? NOTE_TTL_SECONDS : undefined;
  for (const [index, value] of packed.entries()) {
    const write = (): Promise<unknown> => client.notes.set(ns, String(index), value, { ttlSeconds });
    await write().catch((error) => {
      // A server refuses a ttl that is longer than its retention of notes.
      if (!ttlSeconds || !(error instanceof RefusedError && error.status === 400)) throw error;
      ttlSeconds = undefined;
      return write();
    });
  }
  const params = { notes: `/kv/${ns}`, count: packed.length, sha256: hash("sha256", packed.join("")) };
  return postOnce(bridge, room, JSON.stringify({ jsonrpc: "2.0", method: POINTER_METHOD, params }), id);
}

export async function readFrame(bridge: Bridge, room: string, message: Message): Promise<string> {
  const { client } = bridge;
  // A client that posts a frame of several lines, or a long one, makes it the body.
  const text = (await bodyOf(bridge, room, message)) ?? message.text;
  const pointer = text.includes(POINTER_METHOD) ? POINTER.safeParse(parseJson(text)).data : undefined;
  if (!pointer) return text;
  const { notes, count, sha256 } = pointer.params;
  let packed = "";
  for (let index = 0; index < count; index++)
    packed += (await client.notes.get(notes.slice("/kv/".length), String(index)))?.value ?? "";
  if (hash("sha256", packed) !== sha256) throw new Undeliverable("its notes have expired or been changed");
  try {
    return gunzipSync(Buffer.from(packed, "base64url"), { maxOutputLength: MAX_FRAME_BYTES }).toString();
  } catch {
    throw new Undeliverable("its notes are not gzip of at most 1 MiB");
  }
}

/** Verifies the signature locally, so that not even the server can impersonate a peer. */
export const isSignedBy = (dids: readonly string[], room: string, message: Message): boolean =>
  dids.includes(message.from) && verifyRecord(room, message);

/** A caller's default mailbox for answers. It is stable because creating rooms has a budget. */
export const replyMailbox = (mailbox: string, caller: string): string =>
  `mb-p-${nameFor(`${mailbox} ${caller}`)}`;

/** A request's deadline travels in its id, since positional parameters leave no other place for it. */
export const idWithDeadline = (timeoutMs: number): string =>
  `${randomUUID()};deadline=${Math.ceil(Date.now() + timeoutMs)}`;

export function isPastDeadline(id: Id | undefined): boolean {
  const deadline = /;deadline=(\d+)$/.exec(String(id))?.[1];
  return deadline !== undefined && Date.now() > Number(deadline);
}

export function checkDids(dids: readonly string[]): void {
  const wrong = dids.length === 0 ? "" : dids.find((did) => !isDid(did));
  if (wrong !== undefined)
    throw new Error(`${quote(wrong)} is not a DID. "technocore whoami" prints one, as did:key:z6Mk….`);
}
