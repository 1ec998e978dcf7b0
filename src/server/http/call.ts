import type { IncomingHttpHeaders } from "node:http";
import type { Caller, Origin } from "../access/access.ts";
import type { Fields } from "../parameters/fields.ts";
import { parseJsonBody } from "./json-body.ts";
import { type Reply, withFooter } from "./reply.ts";
import type { Query } from "./target.ts";

type PathParameter =
  "room" | "nick" | "text" | "ns" | "key" | "value" | "did" | "sig" | "nonce" | "seq" | "name";

/** A request as a handler sees it. */
export interface Call {
  readonly method: string;
  /** The request target, still encoded. */
  readonly url: string;
  /** Decoded and unchecked. Only those in the route's path are present. */
  params: Record<PathParameter, string>;
  query: Query;
  headers: IncomingHttpHeaders;
  caller: Caller;
  /** `/t/<token>` if the request had it, which every URL in the reply then keeps. */
  prefix: string;
  /** The budget footer that a text reply will get, if any. */
  warning: string;
  /** These refuse a request body of over `maxBytes` before it is read whole. */
  readBytes(maxBytes?: number): Promise<Buffer>;
  readBody(maxBytes?: number): Promise<Record<string, unknown>>;
  /** Calls back once the caller has hung up or been answered. */
  onClose(listener: () => void): void;
  hasHungUp(): boolean;
}

/** A request, from a socket or from this process. */
export interface Incoming
  extends Pick<Call, "method" | "url" | "headers" | "readBytes" | "onClose" | "hasHungUp"> {
  /** A `Caller` if the request comes from this process, where its token has been checked already. */
  origin: Origin | Caller;
  /** Exactly one of these two ends the request. Neither throws. */
  respond(reply: Reply): void;
  fail(error: unknown, prefix?: string): void;
}

/** A request whose route and caller are known. Thousands wait at once, so it holds no closures. */
export class RoutedCall implements Call {
  readonly params: Call["params"];
  readonly query: Query;
  readonly headers: IncomingHttpHeaders;
  readonly caller: Caller;
  readonly prefix: string;
  warning = "";
  readonly #incoming: Incoming;

  constructor(incoming: Incoming, params: Call["params"], query: Query, caller: Caller, prefix: string) {
    this.#incoming = incoming;
    this.params = params;
    this.query = query;
    this.headers = incoming.headers;
    this.caller = caller;
    this.prefix = prefix;
  }

  get method(): string {
    return this.#incoming.method;
  }

  get url(): string {
    return this.#incoming.url;
  }

  readBytes(maxBytes?: number): Promise<Buffer> {
    return this.#incoming.readBytes(maxBytes);
  }

  async readBody(maxBytes?: number): Promise<Fields> {
    return parseJsonBody(await this.readBytes(maxBytes));
  }

  onClose(listener: () => void): void {
    this.#incoming.onClose(listener);
  }

  hasHungUp(): boolean {
    return this.#incoming.hasHungUp();
  }

  answer(reply: Reply): void {
    const footer = this.warning + (reply.lastLine ?? "");
    // A shared cache must not keep a budget warning, or a reply that needed a token.
    const own = this.warning || this.caller.token ? { ...reply, caching: "never" as const } : reply;
    this.#incoming.respond(footer ? withFooter(own, footer) : own);
  }

  fail(error: unknown): void {
    this.#incoming.fail(error, this.prefix);
  }
}
