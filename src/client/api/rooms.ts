import type { Filter } from "../../protocol/filter.ts";
import { parseObject } from "../../protocol/json.ts";
import { ROOM_ALLOW, ROOM_OWNERS, type RoomKind } from "../../protocol/names.ts";
import type { Receipt } from "../../protocol/receipt.ts";
import type { Json } from "../../protocol/shapes.ts";
import { type DirectoryJson, MAX_LIMIT } from "../../protocol/wire.ts";
import { checkSupported, emptyAllowList } from "../compat/python-server.ts";
import { portablePages, readPortablePage, warnOfLoss } from "../compat/reading.ts";
import { UnexpectedReplyError, WriteMayHaveLandedError } from "../core/errors.ts";
import { catchUp, Follower, type FollowOptions, follow } from "../core/follow.ts";
import { type Message, type ReadOptions, type RoomPage, toMessage } from "../core/pages.ts";
import { query, roomPlace } from "../core/paths.ts";
import { boundedWait, untilAborted } from "../core/polling.ts";
import { type BodyInfo, type BodyOptions, messagePlace, readBody } from "../core/team/bodies.ts";
import { type WaitOptions, waitFor } from "../core/team/waiting.ts";
import type { Identity } from "../keys/identity.ts";
import { ANONYMOUS, type Connection, ownName, signerOf } from "./connection.ts";
import { type ExportedRecord, fetchExport, parseExport } from "./export.ts";
import { ownershipNonceFloor } from "./note-reading.ts";
import { postMessage, type Written, writeNote } from "./writes.ts";

export interface PostOptions {
  /** Post unsigned under this nick. Without it, the client's identity signs; if it has none, its name is the nick. */
  nick?: string | undefined;
  /** Your own name for this write. For a day, posting it again stores nothing, even from another process. */
  id?: string | undefined;
  /** Mark it as a reply to this `seq`. */
  re?: number | undefined;
  /** Kept byte for byte beside the text, which is then its summary. Mentions in it reach nobody. */
  body?: string | undefined;
  /** Says that it comes from outside the team, which keeps it out of inboxes. */
  bridged?: boolean | undefined;
}

export interface ReplyOptions extends WaitOptions {
  /** Passes over replies from this nick or DID, which is usually the asker's. */
  notFrom?: string | undefined;
}

export interface Posted {
  seq: number;
  /** The one line that is stored. */
  text: string;
  nonce: string | undefined;
  /** Set if a body keeps the exact text. */
  body?: BodyInfo | undefined;
  /** Set if line breaks or invisible characters became spaces, and no body keeps the original. */
  joined?: true | undefined;
  /** Set if the room did not exist before, on a team server. */
  created?: true | undefined;
  /** Mentioned names that the server has never seen, which may be misspelt. */
  unknownNames?: string[] | undefined;
}

export interface ListOptions {
  /** Words that the name or topic must all contain. */
  q?: string | undefined;
  kind?: RoomKind | undefined;
  /** `nextCursor` of the page before. */
  cursor?: string | undefined;
  limit?: number | undefined;
}

export interface Directory {
  /** Latest write first. Names and topics are untrusted. */
  rooms: { room: string; lastSeq: number; bytes: number; idleSeconds: number; topic: string | null }[];
  /** The number of all listed rooms, whatever the search. */
  total: number;
  nextCursor: string | undefined;
}

const REPLY_WAIT_SECONDS = 300;

/** `client.rooms` */
export class Rooms {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** One page. Pass its `lastSeq` back as `since` and you miss nothing. */
  read(room: string, options: ReadOptions = {}): Promise<RoomPage> {
    return readPortablePage(this.#connection.transport, room, {
      ...options,
      waitSeconds: boundedWait(options.waitSeconds),
    });
  }

  /**
   * Every message once and in order, as it comes.
   *
   * @example
   * for await (const message of client.rooms.follow("lobby", { signal })) console.log(message.text);
   */
  follow(room: string, options: FollowOptions = {}): AsyncGenerator<Message> {
    const { transport } = this.#connection;
    const onLoss = options.onLoss ?? warnOfLoss;
    return untilAborted(
      follow(transport, portablePages(transport, room), { ...options, onLoss }),
      options.signal,
    );
  }

  /** Every stored message after `since`, oldest first. It ends once it has caught up. */
  history(
    room: string,
    options: Omit<FollowOptions, "wait" | "onError" | "retryMs"> = {},
  ): AsyncGenerator<Message> {
    // Without `since`, the caller only asks for what is stored, so nothing counts as lost.
    const onLoss = options.onLoss ?? (options.since === undefined ? undefined : warnOfLoss);
    return catchUp(portablePages(this.#connection.transport, room), {
      ...options,
      since: options.since ?? 0,
      onLoss,
    });
  }

  /** The newest `limit` messages that match, 50 by default, oldest first. */
  async search(
    room: string,
    options: Filter & Pick<ReadOptions, "before" | "limit" | "signal">,
  ): Promise<Message[]> {
    const { limit = 50 } = options;
    const found: Message[] = [];
    while (found.length < limit) {
      const wanted = Math.min(MAX_LIMIT, limit - found.length);
      const { messages } = await this.read(room, {
        ...options,
        before: found[0]?.seq ?? options.before,
        limit: wanted,
      });
      found.unshift(...messages);
      if (messages.length < wanted) break;
    }
    return found;
  }

  /** All stored records, with the lines that they were exported as. */
  async export(
    room: string,
    since = 0,
    { bodies }: { bodies?: boolean | undefined } = {},
  ): Promise<{ generation: number; records: ExportedRecord[] }> {
    const { generation, ndjson } = await fetchExport(this.#connection.transport, room, since || undefined, {
      bodies: bodies && (await this.#connection.transport.has("bodies")),
    });
    return { generation, records: parseExport(ndjson).filter(({ seq }) => seq > since) };
  }

  /** Posts a message, at most once. A text of several lines, or a long one, becomes a summary and a body. */
  async post(room: string, text: string, options: PostOptions = {}): Promise<Posted> {
    const { id, re, body, bridged } = options;
    const write = { room, text, author: await this.#authorOf(options), id, re, body, bridged };
    const posted = await postMessage(this.#connection.transport, { ...write, ack: true, json: true });
    return "answer" in posted
      ? toPosted(room, posted)
      : { seq: posted.seq, text: posted.text, nonce: posted.nonce, body: posted.body, joined: posted.joined };
  }

  /** A message's body, byte for byte unless `reveal` is set. It is untrusted. */
  async body(room: string, seq: number, options?: BodyOptions): Promise<string> {
    return readBody(this.#connection.transport, messagePlace(room, seq), options);
  }

  /**
   * Posts a question, and waits for the first reply to it from someone else. The wait is five minutes by default.
   *
   * @returns no `answer` if the time runs out. `waitForReply` can then wait some more.
   * @example const { answer } = await client.rooms.ask("dev", "@ann may I drop the old table?");
   */
  async ask(
    room: string,
    text: string,
    options: PostOptions & WaitOptions & { onPosted?: ((question: Posted) => void) | undefined } = {},
  ): Promise<{ question: Posted; answer: Message | undefined }> {
    const author = await this.#authorOf(options);
    const question = await this.post(room, text, options);
    options.onPosted?.(question);
    // Writers who have no name share one nick, so a reply under it may well be from someone else.
    const notFrom = typeof author !== "string" ? author.did : author === ANONYMOUS ? undefined : author;
    return { question, answer: await this.waitForReply(room, question.seq, { ...options, notFrom }) };
  }

  /** The first reply to a message, or `undefined` if none comes in `waitSeconds`, five minutes by default. */
  async waitForReply(room: string, seq: number, options: ReplyOptions = {}): Promise<Message | undefined> {
    const { transport } = this.#connection;
    const { notFrom, signal, waitSeconds = REPLY_WAIT_SECONDS } = options;
    const follower = new Follower(portablePages(transport, room), { since: seq, re: seq });
    return waitFor(transport, { ...options, waitSeconds }, async (wait) => {
      const { messages, waitHeld } = await follower.next({ waitSeconds: wait, signal });
      const result = messages.find(({ from }) => from !== notFrom);
      return { result, isFound: result !== undefined, waitHeld };
    });
  }

  /** The server's signed statement of when it stored a record. */
  async receipt(room: string, seq: number): Promise<Receipt> {
    const { transport } = this.#connection;
    const { path, label } = roomPlace(room);
    await checkSupported(transport, "a receipt");
    return transport.readJson<Receipt>({ path: `${path}/${seq}/receipt`, label }, "sig");
  }

  /** Public rooms, latest write first. */
  async list({ q, kind, cursor, limit }: ListOptions = {}): Promise<Directory> {
    const { transport } = this.#connection;
    if (q || kind || cursor) await checkSupported(transport, "searching or paging the directory");
    const path = `/rooms${query({ format: "json", q, kind, cursor, limit })}`;
    const json = await transport.readJson<DirectoryJson>({ path, label: "/rooms" }, "rooms");
    // The server searches only so many rooms at a time, and an empty page would read as no match.
    if (json.partial && json.next_cursor && json.rooms.length === 0)
      return this.list({ q, kind, cursor: json.next_cursor, limit });
    return {
      rooms: json.rooms.map(({ room, last_seq, bytes, idle_seconds, topic }) => ({
        room,
        lastSeq: last_seq,
        bytes,
        idleSeconds: idle_seconds,
        topic,
      })),
      total: json.total,
      nextCursor: json.next_cursor ?? undefined,
    };
  }

  /** Makes the client's identity the owner of an unused `d-` room. */
  async claim(room: string): Promise<void> {
    await this.#writeOwnershipNote(ROOM_OWNERS, room, signerOf(this.#connection).did);
  }

  /** Gives a room that you own to another DID. Its allow-list stays. */
  handOver(room: string, did: string): Promise<void> {
    return this.#writeOwnershipNote(ROOM_OWNERS, room, did);
  }

  /** Sets who else may post in a room that you own. An empty list leaves only you. */
  async allow(room: string, dids: readonly string[]): Promise<void> {
    const nobody = await emptyAllowList(this.#connection.transport, signerOf(this.#connection).did);
    await this.#writeOwnershipNote(ROOM_ALLOW, room, dids.join(" ") || nobody);
  }

  async #authorOf({ nick }: PostOptions): Promise<string | Identity> {
    return nick ?? this.#connection.identity ?? (await ownName(this.#connection)) ?? ANONYMOUS;
  }

  async #writeOwnershipNote(ns: string, room: string, value: string): Promise<void> {
    const signer = signerOf(this.#connection);
    const nonceAbove = await ownershipNonceFloor(this.#connection, room);
    await writeNote(this.#connection.transport, { ns, key: room, value, signer, nonceAbove });
  }
}

function toPosted(room: string, { answer, swept, nonce, joined }: Written): Posted {
  const json = parseObject(answer.text) as Json<"RoomWritten"> | undefined;
  const posted = toMessage(json?.posted);
  const notices = { body: posted?.body, joined, created: json?.created, unknownNames: json?.unknown_names };
  const seq = answer.facts.storedSeq ?? posted?.seq;
  // A repeated id is answered with the first record, which has the first nonce.
  if (seq !== undefined) return { seq, text: swept, nonce: posted?.nonce ?? nonce, ...notices };
  const { label } = roomPlace(room);
  const cause = new UnexpectedReplyError(`the reply for ${label} names no stored record`, answer.status);
  throw new WriteMayHaveLandedError(label, answer.status, 1, { cause });
}
