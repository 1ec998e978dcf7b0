import type { Filter } from "../../protocol/filter.ts";
import { parseObject } from "../../protocol/json.ts";
import { ROOM_ALLOW, ROOM_OWNERS, type RoomKind } from "../../protocol/names.ts";
import type { Receipt } from "../../protocol/receipt.ts";
import { type DirectoryJson, MAX_LIMIT } from "../../protocol/wire.ts";
import { checkSupported, emptyAllowList } from "../compat/python-server.ts";
import { portablePages, readPortablePage, warnOfLoss } from "../compat/reading.ts";
import { UnexpectedReplyError, WriteMayHaveLandedError } from "../core/errors.ts";
import { catchUp, type FollowOptions, follow } from "../core/follow.ts";
import { type Message, type ReadOptions, type RoomPage, toMessage } from "../core/pages.ts";
import { query, roomPlace } from "../core/paths.ts";
import { boundedWait, untilAborted } from "../core/polling.ts";
import { type Connection, signerOf } from "./connection.ts";
import { type ExportedRecord, fetchExport, parseExport } from "./export.ts";
import { ownershipNonceFloor } from "./note-reading.ts";
import { postMessage, type Written, writeNote } from "./writes.ts";

export interface PostOptions {
  /** Post unsigned under this nick. Without it, the client's identity signs; if it has none, the nick is `agent`. */
  nick?: string | undefined;
  /** Your own name for this write. For a day, posting it again stores nothing, even from another process. */
  id?: string | undefined;
  /** Mark it as a reply to this `seq`. */
  re?: number | undefined;
}

export interface Posted {
  seq: number;
  /** As stored, after the sweep. */
  text: string;
  nonce: string | undefined;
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
  async export(room: string, since = 0): Promise<{ generation: number; records: ExportedRecord[] }> {
    const { generation, ndjson } = await fetchExport(this.#connection.transport, room, since || undefined);
    return { generation, records: parseExport(ndjson).filter(({ seq }) => seq > since) };
  }

  /** Posts a message, at most once. */
  async post(room: string, text: string, { nick, id, re }: PostOptions = {}): Promise<Posted> {
    const { transport, identity } = this.#connection;
    const author = nick ?? identity ?? "agent";
    const marked = re === undefined ? text : `re:${re} ${text}`;
    const posted = await postMessage(transport, { room, text: marked, author, id, ack: true, json: true });
    return "answer" in posted
      ? toPosted(room, posted)
      : { seq: posted.seq, text: posted.text, nonce: posted.nonce };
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

  async #writeOwnershipNote(ns: string, room: string, value: string): Promise<void> {
    const signer = signerOf(this.#connection);
    const nonceAbove = await ownershipNonceFloor(this.#connection, room);
    await writeNote(this.#connection.transport, { ns, key: room, value, signer, nonceAbove });
  }
}

function toPosted(room: string, { answer, swept, nonce }: Written): Posted {
  const posted = toMessage(parseObject(answer.text)?.posted);
  const seq = answer.facts.storedSeq ?? posted?.seq;
  // A repeated id is answered with the first record, which has the first nonce.
  if (seq !== undefined) return { seq, text: swept, nonce: posted?.nonce ?? nonce };
  const { label } = roomPlace(room);
  const cause = new UnexpectedReplyError(`the reply for ${label} names no stored record`, answer.status);
  throw new WriteMayHaveLandedError(label, answer.status, 1, { cause });
}
