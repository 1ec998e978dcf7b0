import { addAbortListener } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { readBody } from "../../serving/body.ts";
import { listenOn, parsePort } from "../../serving/port.ts";
import type { Bridge } from "./bridge.ts";
import { parseWebUrl } from "./outbound.ts";

export interface ListenOptions {
  host?: string | undefined;
  port?: string | undefined;
  publicUrl?: string | undefined;
}

export interface Incoming {
  method: string;
  /** Uses the public origin, whatever the `Host` header says. */
  url: URL;
  headers: IncomingHttpHeaders;
  /** Reads the body on demand, so a request can be rejected first. */
  body(maxBytes: number): Promise<Buffer>;
  /** Aborts when the connection closes. */
  signal: AbortSignal;
}

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string | AsyncIterable<string>;
}

export type Handler = (request: Incoming) => Promise<Reply>;

export const plain = (status: number, line: string, headers = {}): Reply => ({
  status,
  headers: { "content-type": "text/plain; charset=utf-8", ...headers },
  body: `${status} ${line}\n`,
});

export const json = (value: unknown, status = 200, headers = {}): Reply => ({
  status,
  headers: { "content-type": "application/json", ...headers },
  body: JSON.stringify(value),
});

/** A handler throws this to send an error reply. */
export class HttpError extends Error {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, line: string, headers = {}) {
    super(line);
    this.status = status;
    this.headers = headers;
  }
}

export const busy = (line: string): HttpError =>
  new HttpError(503, `${line} Try again later.`, { "retry-after": "30" });

/** Runs up to `max` tasks at once, and throws a 503 for any more. */
export function limitConcurrency(max: number, line: string): <T>(task: () => Promise<T>) => Promise<T> {
  let running = 0;
  return async (task) => {
    if (running >= max) throw busy(line);
    running++;
    return task().finally(() => running--);
  };
}

const MAX_PENDING_PER_HOST = 16;

/** Throws a 503 if `max` requests to peers are pending, or so many to this host that it would crowd out others. */
export function checkPending(pending: string[], url: string, max: number, line: string): void {
  const { hostname } = new URL(url);
  const atHost = pending.filter((other) => new URL(other).hostname === hostname);
  if (pending.length >= max || atHost.length >= MAX_PENDING_PER_HOST) throw busy(line);
}

const MAX_CONNECTIONS = 1024;
const REQUEST_TIMEOUT_MS = 30_000;
const EVERY_ADDRESS = /^[0.:]*$/;

/**
 * Serves HTTP until the bridge stops.
 * @param prepare makes the handler. Requests that come sooner wait for it.
 * @returns the public origin.
 */
export async function listen(
  bridge: Bridge,
  { host = "127.0.0.1", port = "8090", publicUrl }: ListenOptions,
  prepare: (origin: string) => Promise<Handler>,
): Promise<string> {
  const portNumber = parsePort(port, "--port");
  const given = parseWebUrl(publicUrl);
  if (publicUrl !== undefined && given?.href !== `${given?.origin}/`)
    throw new Error("--public-url must be an origin with no path, such as https://bridge.example.");
  if (!given && EVERY_ADDRESS.test(host))
    throw new Error("this --host is no address that others can use. Name one with --public-url.");

  const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS });
  server.maxConnections = MAX_CONNECTIONS;
  const local = await listenOn(server, host, portNumber, "--host or --port");
  addAbortListener(bridge.signal, () => server.close().closeAllConnections());
  bridge.signal.throwIfAborted();
  const origin = given?.origin ?? local;
  const handler = prepare(origin);
  server.on("request", (request, response) =>
    bridge.spawn(async () => answer(bridge, await handler, origin, request, response)),
  );
  await handler;
  return origin;
}

async function answer(
  bridge: Bridge,
  handle: Handler,
  origin: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const gone = new AbortController();
  response.once("close", () => gone.abort());
  const body = async (maxBytes: number): Promise<Buffer> => {
    const bytes = await readBody(request, maxBytes);
    if (bytes) return bytes;
    throw new HttpError(413, `the body is over ${maxBytes} bytes. Send less.`);
  };
  const { method = "", url = "", headers } = request;
  const reply = url.startsWith("/")
    ? await handle({ method, url: new URL(origin + url), headers, body, signal: gone.signal }).catch(
        (error) => {
          if (error instanceof HttpError) return plain(error.status, error.message, error.headers);
          if (!request.socket.destroyed) bridge.report("failed to answer a request", error);
          return plain(500, "the bridge failed. Try again later.");
        },
      )
    : plain(400, "the target must be a path.");
  response.writeHead(reply.status, { "x-content-type-options": "nosniff", ...reply.headers });
  if (typeof reply.body === "string") response.end(reply.body);
  // The headers are sent, so an error can only close the connection, which `pipeline` does.
  else await pipeline(reply.body, response).catch(() => {});
}
