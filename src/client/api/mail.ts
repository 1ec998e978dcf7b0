import { TechnocoreError } from "../core/errors.ts";
import type { FollowOptions } from "../core/follow.ts";
import {
  checkSecretKey,
  decryptRoomMessage,
  encryptRoomMessage,
  MAX_PLAINTEXT_BYTES,
  openHandshake,
  sealHandshake,
  tryDecrypt,
} from "../keys/e2e.ts";
import type { Mailbox } from "../keys/mailbox-files.ts";
import { verifyRecord } from "../keys/signing.ts";
import { type Connection, signerOf } from "./connection.ts";
import { Dids } from "./dids.ts";
import { Rooms } from "./rooms.ts";

/** A private room and the key to its lines. Whoever has both can go on talking there. */
export interface Channel {
  room: string;
  keyB64u: string;
}

/** A handshake that opened, and whose sender's signature verified. */
export interface Invitation extends Channel {
  from: string;
  /** Its `seq` in the mailbox, which is the cursor for the next read. */
  seq: number;
  ts: string;
}

export interface Letter extends Invitation {
  /** All that the sender has written in the channel, which is untrusted. Empty if it has expired. */
  text: string;
}

export interface SendOptions {
  /** Encrypt to a DID note that its DID did not sign. Anyone may have put their own key there. */
  trustUnsigned?: boolean | undefined;
}

type MailReadOptions = Pick<FollowOptions, "since" | "signal">;

const MAX_LETTER_BYTES = 64 * 1024;
/** A single-message room is reaped after a day. A second message makes it last the normal idle time. */
const FILLER_MESSAGE = "keep";

/** `client.mail`: end-to-end encrypted, by technocore-e2e-v1. */
export class Mail {
  readonly #connection: Connection;
  readonly #rooms: Rooms;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#rooms = new Rooms(connection);
  }

  /** Writes `text` in a new encrypted room, and hands its key to `did` through that DID's mailbox. */
  async send(did: string, text: string, { trustUnsigned }: SendOptions = {}): Promise<Channel> {
    signerOf(this.#connection);
    const pieces = splitForEncryption(text);
    const { mailbox, x25519, signed } = (await new Dids(this.#connection).resolve(did)) ?? {};
    if (!mailbox || !x25519)
      throw new TechnocoreError(
        `${did} has published no mailbox on this server. Its owner can run "technocore mail setup".`,
      );
    if (!signed && !trustUnsigned) {
      throw new TechnocoreError(
        `the note of ${did} is not signed, so anyone may have put their own key in it. ` +
          "Ask its owner to register again, or check the key with them and pass trustUnsigned (--trust-unsigned).",
      );
    }
    const { line, room, keyB64u } = sealHandshake(x25519);
    // The handshake goes last, so that a reader never finds half a letter.
    for (const piece of pieces) await this.#rooms.post(room, encryptRoomMessage(keyB64u, piece));
    if (pieces.length === 1) await this.#rooms.post(room, FILLER_MESSAGE);
    const { seq } = await this.#rooms.post(mailbox, line);
    const isAlone = (await this.#rooms.read(mailbox, { limit: 2 })).messages[0]?.seq === seq;
    if (isAlone) await this.#rooms.post(mailbox, FILLER_MESSAGE);
    return { room, keyB64u };
  }

  /** Every letter in a mailbox after `since`, oldest first. Each costs one read. */
  async *read(mailbox: Mailbox, options: MailReadOptions = {}): AsyncGenerator<Letter> {
    for await (const invitation of this.invitations(mailbox, options)) {
      const { room, keyB64u, from } = invitation;
      const lines = new Set<string>();
      for await (const message of this.#rooms.history(room, { signal: options.signal })) {
        // Anyone can repost a handshake under their own signature, so only lines that they signed count.
        if (message.from === from && verifyRecord(room, message)) lines.add(message.text);
      }
      yield {
        ...invitation,
        text: [...lines].map((line) => tryDecrypt(() => decryptRoomMessage(keyB64u, line)) ?? "").join(""),
      };
    }
  }

  /** Only the handshakes. Messages that are unsigned, forged or for another key are left out. */
  async *invitations(
    { room, privateKeyB64u }: Pick<Mailbox, "room" | "privateKeyB64u">,
    options: MailReadOptions = {},
  ): AsyncGenerator<Invitation> {
    checkSecretKey(privateKeyB64u);
    for await (const message of this.#rooms.history(room, options)) {
      const { from, seq, ts, text } = message;
      const channel = tryDecrypt(() => openHandshake(privateKeyB64u, text));
      if (channel && verifyRecord(room, message)) yield { from, seq, ts, ...channel };
    }
  }
}

/** Pieces that each fit one message, cut between characters. */
function splitForEncryption(text: string): string[] {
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
