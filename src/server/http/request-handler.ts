import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { Refusal, refuse } from "../../rules/refusals.ts";
import type { Origin } from "../access/access.ts";
import { createHostCheck } from "../access/browsers.ts";
import { createClientIdentifier } from "../access/client-identity.ts";
import { answerPreflight } from "../access/cors.ts";
import { type Connection, type Connections, cutOff } from "../load/connections.ts";
import { DOWNLOADS, GROUPED_REPLIES, HEADER_LIMITS, MAX_PIPELINED, MAX_URL_BYTES } from "../load/limits.ts";
import { Slots } from "../load/slots.ts";
import type { Service } from "../service.ts";
import { keepEventSourceTrying } from "../watch/stream.ts";
import type { Incoming } from "./call.ts";
import { dispatch } from "./dispatch.ts";
import { replyToError } from "./failure.ts";
import { BodyReader } from "./json-body.ts";
import { Body, EVENT_STREAM, type Reply } from "./reply.ts";
import { Sender } from "./send.ts";

/** Never queued: a supervisor must be able to tell a busy server from a dead one. */
const HEALTH_PATH = "/healthz";

export class RequestHandler {
  readonly service: Service;
  readonly sender: Sender;
  readonly downloads = new Slots(DOWNLOADS);
  readonly bodies = new BodyReader();
  readonly #connections: Connections;
  readonly #identify: (request: IncomingMessage, connection: Connection) => Origin;
  readonly #checkHost: (headers: IncomingHttpHeaders) => void;

  constructor(service: Service, connections: Connections, isLoopback: boolean) {
    this.service = service;
    this.sender = new Sender(service.settings);
    this.#connections = connections;
    this.#identify = createClientIdentifier(service.settings);
    this.#checkHost = createHostCheck(service.settings, isLoopback);
  }

  answer(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const connection = this.#connections.of(socket);
    if (!connection || connection.unanswered >= MAX_PIPELINED) return void cutOff(socket);
    connection.begin(request);
    const exchange = new Exchange(this, response, connection, this.#identify(request, connection));
    // Node hands over pipelined requests all at once, and gives each response the socket after the previous
    // one is sent. Waiting for that keeps writes in order, and at most one reply in memory per connection.
    if (response.socket) this.#enter(exchange);
    else response.once("socket", () => queueMicrotask(() => this.#enter(exchange)));
  }

  #enter(exchange: Exchange): void {
    try {
      const turn =
        exchange.url === HEALTH_PATH ? undefined : this.service.turns.enter(exchange.origin.client);
      if (turn) void turn.then(() => this.#start(exchange));
      else this.#start(exchange);
    } catch (error) {
      exchange.fail(error);
    }
  }

  #start(exchange: Exchange): void {
    const { req: request } = exchange.response;
    if (request.socket.destroyed) return;
    try {
      checkSize(request);
      this.#checkHost(exchange.headers);
      const preflight = answerPreflight(request, this.service.settings.corsOrigins);
      if (preflight) exchange.respond(preflight);
      else void dispatch(exchange, this.service);
    } catch (error) {
      exchange.fail(error);
    }
  }
}

class Exchange implements Incoming {
  readonly method: string;
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly origin: Origin;
  readonly response: ServerResponse;
  readonly #handler: RequestHandler;
  readonly #connection: Connection;

  constructor(handler: RequestHandler, response: ServerResponse, connection: Connection, origin: Origin) {
    const { method = "", url = "", headers } = response.req;
    this.method = method;
    this.url = url;
    this.headers = headers;
    this.origin = origin;
    this.response = response;
    this.#handler = handler;
    this.#connection = connection;
  }

  readBytes(maxBytes?: number): Promise<Buffer> {
    return this.#handler.bodies.read(this.response.req, maxBytes);
  }

  onClose(listener: () => void): void {
    if (this.response.closed) listener();
    else this.response.on("close", listener);
  }

  hasHungUp(): boolean {
    return this.response.closed;
  }

  respond(reply: Reply): void {
    const isShort = reply.body instanceof Body && reply.body.bytes.length <= GROUPED_REPLIES.bytes;
    if (isShort && this.url !== HEALTH_PATH)
      this.#handler.service.turns.sendAtEnd(() => this.#deliver(reply));
    else this.#deliver(reply);
  }

  #deliver(reply: Reply): void {
    try {
      const sending = isDownload(reply) ? this.#download(reply) : this.#send(reply);
      if (sending)
        return void sending.catch((error) => this.#abort(error)).finally(() => this.#connection.end());
    } catch (error) {
      this.#abort(error);
    }
    this.#connection.end();
  }

  fail(error: unknown, prefix?: string): void {
    this.respond(keepEventSourceTrying(this, replyToError(error, this.#handler.service, prefix)));
  }

  #send(reply: Reply): Promise<void> | undefined {
    return this.#handler.sender.send(this.response.req, this.response, reply);
  }

  async #download(reply: Reply): Promise<void> {
    let release: () => void;
    try {
      release = this.#handler.downloads.take(this.origin.client);
    } catch (error) {
      return this.#send(replyToError(error, this.#handler.service));
    }
    try {
      await this.#send(reply);
    } finally {
      release();
    }
  }

  #abort(error: unknown): void {
    this.response.destroy();
    const hungUp = (error as NodeJS.ErrnoException).code?.startsWith("ERR_STREAM_");
    if (!hungUp && !(error instanceof Refusal))
      this.#handler.service.logger.error(error, "a reply was cut off");
  }
}

/** An event stream is no download, because it already counts against the limit on waiters. */
function isDownload({ body, type }: Reply): boolean {
  return !(body instanceof Body) && type !== EVENT_STREAM;
}

function checkSize({ url = "", rawHeaders }: IncomingMessage): void {
  // Each field counts its name, its value and four bytes of punctuation.
  let bytes = 2 * rawHeaders.length;
  for (const part of rawHeaders) bytes += part.length;
  if (rawHeaders.length > 2 * HEADER_LIMITS.fields || bytes > HEADER_LIMITS.bytes) {
    throw refuse("headers-too-large", HEADER_LIMITS);
  }
  if (url.length > MAX_URL_BYTES) throw refuse("url-too-long", MAX_URL_BYTES);
}
