import { createHash, createHmac } from "node:crypto";
import { isDid } from "../../protocol/did.ts";
import { TechnocoreError } from "../core/errors.ts";
import type { Message } from "../core/pages.ts";
import { decryptRoomMessage, encryptRoomMessage, MAX_PLAINTEXT_BYTES, tryDecrypt } from "./e2e.ts";
import type { Identity } from "./identity.ts";
import { verifyRecord } from "./signing.ts";

// All letters from one DID to another share a room, because a public server allows few new rooms a day. Each letter
// has its own key and handshake, so any technocore-e2e-v1 reader still gets them one by one.
//
// The nonce of a letter's line is `mail`, a tag of the key, the line's number and the number of lines. It is unique
// under that key. A reader finds a letter by it without trying every line, and can tell when a part is missing.

const MAX_LETTER_BYTES = 64 * 1024;
const ENCRYPTED_LINE = /^[\w-]{16}\./;
const NUMBERED_LINE = /^(mail[\w-]{8})(\d\d)(\d\d)\./;

/** Why a letter's text is missing, or in the case of `incomplete` only a part. */
export type LetterProblem = "expired" | "incomplete" | "unverified";

export const LETTER_PROBLEMS: Record<LetterProblem, string> = {
  expired: "its text has expired, or its sender has not written it yet",
  incomplete: "a part of its text has expired or was removed",
  unverified: "it could not be verified: the server has no signature of its sender for it",
};

const tagOf = (keyB64u: string): string =>
  `mail${createHash("sha256").update(Buffer.from(keyB64u, "base64url")).digest("base64url").slice(0, 8)}`;

/** The room for letters to one mailbox key. Only the sender can work it out, and needs no file to find it again. */
export function conversationRoom({ privateKey }: Identity, to: string, x25519: string): string {
  const secret = privateKey.export({ format: "der", type: "pkcs8" });
  const digest = createHmac("sha256", secret).update(`mail-room|${to}|${x25519}`).digest("hex");
  return `p-${digest.slice(0, 24)}`;
}

/** Pieces that each fit one message, cut between characters. */
export function splitLetter(text: string): string[] {
  if (text === "" || Buffer.byteLength(text) > MAX_LETTER_BYTES) {
    throw new TechnocoreError(
      `a letter must not be empty or too long: the limit is ${MAX_LETTER_BYTES} bytes.`,
    );
  }
  const pieces: string[] = [];
  for (let rest = text; rest !== ""; ) {
    const { read } = new TextEncoder().encodeInto(rest, new Uint8Array(MAX_PLAINTEXT_BYTES));
    pieces.push(rest.slice(0, read));
    rest = rest.slice(read);
  }
  return pieces;
}

/** @param keyB64u must be new, since these nonces are the same each time. */
export function sealLetter(keyB64u: string, pieces: string[]): string[] {
  const digits = (count: number): string => String(count).padStart(2, "0");
  return pieces.map((piece, index) =>
    encryptRoomMessage(keyB64u, piece, tagOf(keyB64u) + digits(index + 1) + digits(pieces.length)),
  );
}

/** The lines of one room, sorted by the letter that they belong to. */
export class LetterLines {
  lastSeq = 0;
  readonly #room: string;
  /** Lines with a random nonce, as other programs write them, are under the empty tag. */
  readonly #byTag = new Map<string, Message[]>();

  constructor(room: string) {
    this.#room = room;
  }

  add(message: Message): void {
    this.lastSeq = message.seq;
    if (!isDid(message.from) || !ENCRYPTED_LINE.test(message.text)) return;
    const tag = NUMBERED_LINE.exec(message.text)?.[1] ?? "";
    if (!this.#byTag.has(tag)) this.#byTag.set(tag, []);
    this.#byTag.get(tag)?.push(message);
  }

  /** All that `from` has signed under a key. */
  open(from: string, keyB64u: string): { text: string; problem?: LetterProblem } {
    const texts = new Map<string, string>();
    let hasUnverified = false;
    for (const message of [tagOf(keyB64u), ""].flatMap((tag) => this.#byTag.get(tag) ?? [])) {
      const text = tryDecrypt(() => decryptRoomMessage(keyB64u, message.text));
      if (text === undefined) continue;
      // Anyone can repost a handshake under their own signature, so only lines that they signed count.
      if (message.from === from && verifyRecord(this.#room, message)) texts.set(message.text, text);
      else hasUnverified = true;
    }
    if (texts.size === 0) return { text: "", problem: hasUnverified ? "unverified" : "expired" };
    const counts = [...texts.keys()].flatMap((line) => NUMBERED_LINE.exec(line)?.[3] ?? []);
    const text = [...texts.values()].join("");
    return counts.length < Number(counts[0] ?? 0) ? { text, problem: "incomplete" } : { text };
  }
}
