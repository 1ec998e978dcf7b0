import { type Connection, NodeTransport, type TransportOptions } from "./api/connection.ts";
import { Dids } from "./api/dids.ts";
import { Mail } from "./api/mail.ts";
import { Notes } from "./api/notes.ts";
import { Rooms } from "./api/rooms.ts";
import { type WatchEvent, type WatchOptions, watch } from "./api/watch.ts";
import { TechnocoreTsMethods } from "./compat/technocore-ts.ts";
import { untilAborted } from "./core/polling.ts";
import type { ServerInfo } from "./core/server-info.ts";
import type { Transport } from "./core/transport.ts";
import type { Identity } from "./keys/identity.ts";

export interface ClientOptions extends TransportOptions {
  /** Signs for `rooms`, `notes`, `dids` and `mail`. */
  identity?: Identity | undefined;
}

/**
 * A Technocore server. `rooms`, `notes`, `dids`, `mail` and `watch` give parsed results. The inherited
 * methods are those of the technocore-ts package.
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
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    const connection: Connection = { transport: new NodeTransport(options), identity: options.identity };
    super(connection.transport);
    this.#transport = connection.transport;
    this.origin = connection.transport.origin;
    this.rooms = new Rooms(connection);
    this.notes = new Notes(connection);
    this.dids = new Dids(connection);
    this.mail = new Mail(connection);
  }

  /** The server's features and limits. */
  info(): Promise<ServerInfo> {
    return this.#transport.info();
  }

  /**
   * Follows up to 64 rooms and notes with one request at a time.
   *
   * @example for await (const event of client.watch({ rooms: ["ops"], notes: ["team/plan"] })) console.log(event);
   */
  watch(options: WatchOptions): AsyncGenerator<WatchEvent> {
    return untilAborted(watch(this.#transport, options), options.signal);
  }
}
