import { CONDITIONS, checkOptions, type NoteCondition } from "../api/conditions.ts";
import { fetchExport, type RoomExport } from "../api/export.ts";
import type { Mail } from "../api/mail.ts";
import type { Rooms } from "../api/rooms.ts";
import { writeMessage, writeNote } from "../api/writes.ts";
import { type MessagesLostError, TechnocoreError } from "../core/errors.ts";
import type { FollowOptions } from "../core/follow.ts";
import { namespacePlace, notePlace, type Place, query, roomPlace } from "../core/paths.ts";
import type { BodyInfo } from "../core/team/bodies.ts";
import type { Transport } from "../core/transport.ts";
import {
  checkSecretKey,
  decryptRoomMessage,
  type HandshakeOptions,
  sealHandshake,
  tryDecrypt,
} from "../keys/e2e.ts";
import type { Identity } from "../keys/identity.ts";
import { warnOfLoss } from "./reading.ts";

export interface SignedSay extends Identity {
  room: string;
  text: string;
}

/** `swept` is the text as stored, and `body` the server's reply. */
export interface WriteResult {
  swept: string;
  body: string;
}

export interface SignedWriteResult extends WriteResult {
  nonce: string;
  /** Set for a message, if the server's reply gives it. */
  seq?: number;
}

export interface SubscriptionMessage {
  from: string;
  seq: number;
  text: string;
  /** Set if `text` may be only a summary. `rooms.body` gives the whole. */
  body?: BodyInfo;
  /** With `keyB64u`, for a line that decrypts. */
  plaintext?: string;
}

export interface SubscribeOptions extends Pick<FollowOptions, "wait" | "signal" | "retryMs" | "onLoss"> {
  since?: string | undefined;
  keyB64u?: string | undefined;
  /** Called for failed reads, errors that `onMessage` throws and, unless `onLoss` is given, lost messages. */
  onError?: ((error: unknown) => void) | undefined;
}

/** As on the wire, anything but digits is no cursor. */
function parseCursor(since: string | undefined): number | undefined {
  return /^\s*\d+\s*$/.test(String(since)) ? Number(since) : undefined;
}

/** The methods of the technocore-ts package. Most return the server's own text. */
export abstract class TechnocoreTsMethods {
  abstract readonly rooms: Rooms;
  abstract readonly mail: Mail;
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async readRoom(
    room: string,
    options: { since?: string; wait?: boolean; format?: string } = {},
  ): Promise<string> {
    const { since, wait, format = "json" } = options;
    const { path, label } = roomPlace(room);
    return this.#read({ path: path + query({ format, since, wait }), label }, wait ? 1 : 0);
  }

  async exportRoom(room: string): Promise<RoomExport> {
    return fetchExport(this.#transport, room);
  }

  async say(room: string, nick: string, text: string): Promise<WriteResult> {
    const { swept, answer } = await writeMessage(this.#transport, { room, text, author: String(nick) });
    return { swept, body: answer.text };
  }

  async saySigned({ room, text, ...author }: SignedSay): Promise<SignedWriteResult> {
    const { swept, nonce = "", answer } = await writeMessage(this.#transport, { room, text, author });
    const seq = answer.facts.storedSeq ?? Number(/^# posted: (\d+)$/m.exec(answer.text)?.[1]);
    return { swept, nonce, body: answer.text, ...(seq > 0 && { seq }) };
  }

  keepalive({
    text = "checkin",
    ...rest
  }: Omit<SignedSay, "text"> & { text?: string }): Promise<SignedWriteResult> {
    return this.saySigned({ ...rest, text });
  }

  async notesList(namespace: string): Promise<string> {
    return this.#read(namespacePlace(namespace));
  }

  /** The whole reply, with its warning line. `notes.get` gives the value. */
  async notesGet(namespace: string, key: string): Promise<string> {
    return this.#read(notePlace(namespace, key));
  }

  async notesSet(
    namespace: string,
    key: string,
    value: string,
    cond: NoteCondition = {},
  ): Promise<WriteResult> {
    checkOptions(cond, [...CONDITIONS, "ttlSeconds"]);
    const { swept, answer } = await writeNote(this.#transport, { ...cond, ns: namespace, key, value });
    return { swept, body: answer.text };
  }

  async notesSetSigned(
    args: Identity & { namespace: string; key: string; value: string; cond?: NoteCondition },
  ): Promise<SignedWriteResult> {
    const { namespace: ns, key, value, cond = {}, ...signer } = args;
    checkOptions(cond, [...CONDITIONS, "ttlSeconds"]);
    const misplaced = Object.keys(signer).find((name) => /^(if|cond|ttl)/i.test(name));
    if (misplaced)
      throw new TechnocoreError(
        `"${misplaced}" is not an argument, so nothing was sent. Put conditions in cond.`,
      );
    const write = { ...cond, ns, key, value, signer };
    const { swept, nonce = "", answer } = await writeNote(this.#transport, write);
    return { swept, nonce, body: answer.text };
  }

  async sendHandshake(
    args: Identity & { mailboxRoom: string; recipientStaticPubB64u: string; handshake?: HandshakeOptions },
  ): Promise<{ keyB64u: string; room: string; line: string; nonce: string; body: string }> {
    const { mailboxRoom, recipientStaticPubB64u, handshake, ...signer } = args;
    const sealed = sealHandshake(recipientStaticPubB64u, handshake);
    const { nonce, body } = await this.saySigned({ ...signer, room: mailboxRoom, text: sealed.line });
    return { ...sealed, nonce, body };
  }

  /** Every handshake in a mailbox that opens and whose signature verifies. */
  async readMailbox(
    mailboxRoom: string,
    myStaticPrivB64u: string,
    { since }: { since?: string } = {},
  ): Promise<{ from: string; keyB64u: string; room: string; seq: number }[]> {
    const found = [];
    const mailbox = { room: mailboxRoom, privateKeyB64u: myStaticPrivB64u };
    const invitations = this.mail.invitations(mailbox, { since: parseCursor(since) });
    for await (const { from, keyB64u, room, seq } of invitations) found.push({ from, keyB64u, room, seq });
    return found;
  }

  /** `plaintext` is `null` for a line that does not decrypt. */
  async readRoomEncrypted(
    room: string,
    keyB64u: string,
    { since, wait }: { since?: string; wait?: boolean } = {},
  ): Promise<{ from: string; seq: number; plaintext: string | null }[]> {
    checkSecretKey(keyB64u);
    const { messages } = await this.rooms.read(room, {
      since: parseCursor(since),
      waitSeconds: wait ? 1 : 0,
    });
    return messages.map(({ from, seq, text }) => ({
      from,
      seq,
      plaintext: tryDecrypt(() => decryptRoomMessage(keyB64u, text)) ?? null,
    }));
  }

  /** Calls `onMessage` with every message, once and in order, until it is stopped. */
  subscribe(
    room: string,
    onMessage: (message: SubscriptionMessage) => unknown,
    options: SubscribeOptions = {},
  ): { stop(): void } {
    const { keyB64u, wait, retryMs } = options;
    const since = parseCursor(options.since);
    const stopped = new AbortController();
    const signal = options.signal ? AbortSignal.any([options.signal, stopped.signal]) : stopped.signal;
    const onError = (error: unknown): void => {
      try {
        options.onError?.(error);
      } catch (thrown) {
        // Nobody awaits a subscription, so a listener's error must not end it.
        process.emitWarning(thrown instanceof Error ? thrown : String(thrown));
      }
    };
    const onLoss = (loss: MessagesLostError): void => {
      try {
        (options.onLoss ?? (options.onError ? onError : warnOfLoss))(loss);
      } catch (error) {
        onError(error);
      }
    };

    const deliver = async (): Promise<void> => {
      for await (const { from, seq, text, body } of this.rooms.follow(room, {
        since,
        wait,
        retryMs,
        signal,
        onError,
        onLoss,
      })) {
        const message = { from, seq, text, ...(body && { body }) };
        const plaintext = keyB64u && tryDecrypt(() => decryptRoomMessage(keyB64u, text));
        try {
          await onMessage({ ...message, ...(keyB64u && plaintext !== undefined && { plaintext }) });
        } catch (error) {
          onError(error);
        }
      }
    };
    deliver().catch(onError);
    return { stop: () => stopped.abort() };
  }

  async #read(place: Place, waitSeconds = 0): Promise<string> {
    return (await this.#transport.send({ kind: "read", ...place, waitSeconds })).text;
  }
}
