import { randomBytes } from "node:crypto";
import { isDid } from "../../protocol/did.ts";
import { RetiredKeyError, TechnocoreError } from "../core/errors.ts";
import type { FollowOptions } from "../core/follow.ts";
import { checkSecretKey, openHandshake, sealHandshake, tryDecrypt } from "../keys/e2e.ts";
import { homeFile } from "../keys/files.ts";
import {
  conversationRoom,
  LetterLines,
  type LetterProblem,
  sealLetter,
  splitLetter,
} from "../keys/letters.ts";
import { loadMailbox, type Mailbox, type MailboxOptions, mailboxDirectory } from "../keys/mailbox-files.ts";
import { verifyRecord } from "../keys/signing.ts";
import { type Connection, signerOf } from "./connection.ts";
import { Dids } from "./dids.ts";
import { Rooms } from "./rooms.ts";

/** A private room and the key to a letter's lines there. Whoever has both can go on talking under that key. */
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
  /** All that the sender has written under the letter's key, which is untrusted. */
  text: string;
  /** Set if `text` is empty or only a part. If even the sender could not be verified, `from` starts with `~`. */
  problem?: LetterProblem;
}

export interface SendOptions {
  /** Encrypt to a key that the DID did not sign. Anyone may have put their own key there. */
  trustUnsigned?: boolean | undefined;
  /** Use a room that holds no other letter, as for a live conversation. It counts against a budget of new rooms. */
  newRoom?: boolean | undefined;
}

type MailReadOptions = Pick<FollowOptions, "since" | "signal">;
type MailboxKey = Pick<Mailbox, "room" | "privateKeyB64u">;

/** A single-message room is reaped after a day. A second message makes it last the normal idle time. */
const FILLER_MESSAGE = "keep";
/** How many senders' rooms one read of a mailbox holds in memory. */
const MAX_OPEN_ROOMS = 32;

/** `client.mail`: end-to-end encrypted, by technocore-e2e-v1. */
export class Mail {
  readonly #connection: Connection;
  readonly #rooms: Rooms;
  readonly #dids: Dids;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#rooms = new Rooms(connection);
    this.#dids = new Dids(connection);
  }

  /** The identity's own mailbox, also where several keys share a folder. By default that is the key's folder. */
  async mailbox({ directory, create }: MailboxOptions = {}): Promise<Mailbox> {
    const { did, keyDirectory = homeFile("") } = signerOf(this.#connection);
    const publishedKey = async (): Promise<string | undefined> => (await this.#dids.resolve(did))?.x25519;
    const own = await mailboxDirectory(directory ?? keyDirectory, did, { create, publishedKey });
    return loadMailbox({ directory: own, create });
  }

  /** Writes `text` under a new key in a private room, and hands that key to `did` through the DID's mailbox. */
  async send(did: string, text: string, { trustUnsigned, newRoom }: SendOptions = {}): Promise<Channel> {
    const identity = signerOf(this.#connection);
    const pieces = splitLetter(text);
    const { mailbox, x25519 } = await this.#addressOf(did, trustUnsigned);
    const room = newRoom ? `p-${randomBytes(12).toString("hex")}` : conversationRoom(identity, did, x25519);
    const { line, keyB64u } = sealHandshake(x25519, { room });
    // The handshake goes last, so that a reader never finds half a letter.
    await this.#postToLast(room, sealLetter(keyB64u, pieces));
    await this.#postToLast(mailbox, [line]);
    return { room, keyB64u };
  }

  /** Every letter in a mailbox after `since`, oldest first. Check each one's `problem`. */
  async *read(mailbox: Mailbox, options: MailReadOptions = {}): AsyncGenerator<Letter> {
    const rooms = new Map<string, LetterLines>();
    for await (const { isVerified, ...invitation } of this.#handshakes(mailbox, options)) {
      const { room, keyB64u, from } = invitation;
      if (!isVerified) {
        yield { ...invitation, from: `~${from}`, text: "", problem: "unverified" };
        continue;
      }
      if (rooms.size === MAX_OPEN_ROOMS && !rooms.has(room)) rooms.clear();
      const lines = rooms.get(room) ?? new LetterLines(room);
      rooms.set(room, lines);
      let content = lines.open(from, keyB64u);
      if (content.problem) {
        const rest = { since: lines.lastSeq || undefined, signal: options.signal };
        for await (const message of this.#rooms.history(room, rest)) lines.add(message);
        content = lines.open(from, keyB64u);
      }
      yield { ...invitation, ...content };
    }
  }

  /** Only the handshakes. Messages that are unsigned, forged or for another key are left out. */
  async *invitations(mailbox: MailboxKey, options: MailReadOptions = {}): AsyncGenerator<Invitation> {
    for await (const { isVerified, ...invitation } of this.#handshakes(mailbox, options))
      if (isVerified) yield invitation;
  }

  /** Also gives a DID's handshakes that have no signature, because some servers check one and do not store it. */
  async *#handshakes(
    { room, privateKeyB64u }: MailboxKey,
    options: MailReadOptions,
  ): AsyncGenerator<Invitation & { isVerified: boolean }> {
    checkSecretKey(privateKeyB64u);
    for await (const message of this.#rooms.history(room, options)) {
      const { from, seq, ts, text, sig } = message;
      const channel = isDid(from) && tryDecrypt(() => openHandshake(privateKeyB64u, text));
      if (!channel) continue;
      const isVerified = verifyRecord(room, message);
      if (isVerified || sig === undefined) yield { from, seq, ts, ...channel, isVerified };
    }
  }

  async #addressOf(did: string, trustUnsigned = false): Promise<{ mailbox: string; x25519: string }> {
    const { mailbox, x25519, signed, retired, outdated } = (await this.#dids.resolve(did)) ?? {};
    if (retired) throw new RetiredKeyError(did);
    if (outdated) {
      throw new TechnocoreError(
        `the note of ${did} does not name the newest mailbox that it has signed, so someone may have put an old key back. Ask its owner to run "technocore register" on this server.`,
      );
    }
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
    return { mailbox, x25519 };
  }

  /** Posts lines, and a filler if the room would otherwise hold only one message. */
  async #postToLast(room: string, lines: string[]): Promise<void> {
    for (const line of lines) await this.#rooms.post(room, line);
    const isAlone = lines.length === 1 && (await this.#rooms.read(room, { limit: 2 })).messages.length === 1;
    if (isAlone) await this.#rooms.post(room, FILLER_MESSAGE);
  }
}
