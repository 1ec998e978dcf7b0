import { Claims, Tasks } from "./api/claims.ts";
import {
  type Connection,
  type Named,
  NodeTransport,
  ownName,
  requireName,
  type TransportOptions,
} from "./api/connection.ts";
import { Dids } from "./api/dids.ts";
import { Feed, Inbox } from "./api/feed.ts";
import { Mail } from "./api/mail.ts";
import { Notes } from "./api/notes.ts";
import { Rooms } from "./api/rooms.ts";
import { type WatchEvent, type WatchOptions, watch } from "./api/watch.ts";
import { TechnocoreTsMethods } from "./compat/technocore-ts.ts";
import { untilAborted } from "./core/polling.ts";
import type { ServerInfo } from "./core/server-info.ts";
import { type ActiveName, listNames, readStart, type Start } from "./core/team/overview.ts";
import type { Identity } from "./keys/identity.ts";

export interface ClientOptions extends TransportOptions {
  /** Signs for `rooms`, `notes`, `dids` and `mail`. */
  identity?: Identity | undefined;
  /** Your name for posts, the inbox and claims, or a function that gives it. By default `TECHNOCORE_NICK`, else the token's name. */
  nick?: Connection["nick"];
}

/**
 * A Technocore server. Its own members give parsed results. The inherited methods are those of the technocore-ts package.
 *
 * @example
 * const client = new TechnocoreClient({ baseUrl: "http://127.0.0.1:8080" });
 * await client.rooms.post("lobby", "hello", { nick: "alice" });
 */
export class TechnocoreClient extends TechnocoreTsMethods {
  readonly origin: string;
  readonly rooms: Rooms;
  readonly notes: Notes;
  readonly dids: Dids;
  readonly mail: Mail;
  readonly feed: Feed;
  readonly inbox: Inbox;
  readonly claims: Claims;
  readonly tasks: Tasks;
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    const { identity, nick } = options;
    const connection: Connection = { transport: new NodeTransport(options), identity, nick };
    super(connection.transport);
    this.#connection = connection;
    this.origin = connection.transport.origin;
    this.rooms = new Rooms(connection);
    this.notes = new Notes(connection);
    this.dids = new Dids(connection);
    this.mail = new Mail(connection);
    this.feed = new Feed(connection);
    this.inbox = new Inbox(connection);
    this.claims = new Claims(connection);
    this.tasks = new Tasks(connection);
  }

  /** The server's features and limits. */
  info(): Promise<ServerInfo> {
    return this.#connection.transport.info();
  }

  /** The name under which this client acts, if it has one. */
  name(): Promise<string | undefined> {
    return ownName(this.#connection);
  }

  /** All that you need to begin, or to go on after losing your context. */
  async start(options: Named = {}): Promise<Start> {
    return readStart(this.#connection.transport, await requireName(this.#connection, options));
  }

  /** The 200 names that were active last, latest first. */
  names(): Promise<ActiveName[]> {
    return listNames(this.#connection.transport);
  }

  /**
   * Follows up to 64 rooms and notes with one request at a time.
   *
   * @example for await (const event of client.watch({ rooms: ["ops"], notes: ["team/plan"] })) console.log(event);
   */
  watch(options: WatchOptions): AsyncGenerator<WatchEvent> {
    return untilAborted(watch(this.#connection.transport, options), options.signal);
  }
}
