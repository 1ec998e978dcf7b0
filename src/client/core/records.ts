import { parseObject, rawJsonField } from "../../protocol/json.ts";
import type { RoomRecord } from "../../protocol/record.ts";
import { UnexpectedReplyError } from "./errors.ts";

/** A message of a room. Its `text`, and its `from` unless it verifies, are untrusted. */
export type Message = RoomRecord;

export interface ExportedRecord extends Message {
  /** Exactly as exported. */
  line: string;
}

/** A reply as an object that has the given member, or an error that blames the server. */
export function parseReply<Json>(text: string, label: string, member: keyof Json & string): Json {
  const json = parseObject(text);
  if (json?.[member] === undefined)
    throw new UnexpectedReplyError(`the reply for ${label} is not the JSON that was asked for`);
  return json as Json;
}

/** The record in a parsed JSON value, or `undefined` if it is not one. */
export function toMessage(json: unknown): Message | undefined {
  const { seq, ts, from, text, nonce, sig, redacted } = (json ?? {}) as Record<string, unknown>;
  if (typeof seq !== "number" || typeof from !== "string" || typeof text !== "string") return undefined;
  const message: Message = { seq, ts: typeof ts === "string" ? ts : "", from, text };
  if (typeof nonce !== "object" && /^\d{1,19}$/.test(String(nonce))) message.nonce = String(nonce);
  if (typeof sig === "string") message.sig = sig;
  if (redacted === true) message.redacted = true;
  return message;
}

/** The records of an export. Blank and torn lines are passed over. */
export function parseExport(ndjson: string): ExportedRecord[] {
  return ndjson
    .replace(/^\uFEFF/, "")
    .split(/\r?\n/)
    .flatMap((line) => {
      const message = toMessage(parseObject(line));
      if (!message) return [];
      // A parsed nonce could have been written 1e3 or 1.0, and a signature covers the digits as sent.
      if (message.nonce !== undefined && !line.includes(`"nonce":${message.nonce},`)) {
        if (rawJsonField(line, "nonce")?.replaceAll('"', "") !== message.nonce) delete message.nonce;
      }
      return { line, ...message };
    });
}
