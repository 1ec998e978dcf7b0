import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { Utf8 } from "../../store/utf8.ts";
import { corsHeaders, variesByOrigin } from "../access/cors.ts";
import { LINGER_MS, MAX_COMPRESSING_BYTES, STALLED_READER_MS } from "../load/limits.ts";
import { reset, UnreadReplies } from "../load/unread-replies.ts";
import type { Settings } from "../settings/settings.ts";
import { chooseEncoding, compress, compressingStream, MIN_COMPRESSED_BYTES } from "./compression.ts";
import { Body, type Caching, type Encoding, EVENT_STREAM, type LiveBody, type Reply } from "./reply.ts";

/** Roughly how many copies of an unread reply are in memory, counting the strings that it was made from. */
const COPIES = { ofBody: 2, ofChunk: 5 };

const cacheControl = (seconds: number, staleSeconds: number): string =>
  seconds === 0
    ? "no-store"
    : `public, max-age=0, s-maxage=${seconds}, stale-while-revalidate=${staleSeconds}`;

export class Sender {
  /** Once set, each reply also ends its connection. */
  draining = false;
  #compressingBytes = 0;
  readonly #unread = new UnreadReplies();
  readonly #origins: readonly string[];
  readonly #common: Record<Caching, string[]>;

  constructor({ corsOrigins, edgeCacheSeconds, staticCacheSeconds }: Settings) {
    const always = ["X-Content-Type-Options", "nosniff", "Cache-Control"];
    const noIndex = ["X-Robots-Tag", "noindex"];
    this.#origins = corsOrigins;
    this.#common = {
      never: [...always, "no-store", ...noIndex],
      edge: [...always, cacheControl(edgeCacheSeconds, 5 * edgeCacheSeconds), ...noIndex],
      document: [...always, cacheControl(staticCacheSeconds, 60)],
      "uncached-document": [...always, "no-store"],
    };
  }

  /** Returns a promise only if the reply could not be handed to the socket at once. */
  send(request: IncomingMessage, response: ServerResponse, reply: Reply): Promise<void> | undefined {
    const { body, status } = reply;
    // A compressor would hold events back.
    const compressible =
      body instanceof Body ? body.bytes.length >= MIN_COMPRESSED_BYTES : reply.type !== EVENT_STREAM;
    const mayCompress = compressible && this.#compressingBytes < MAX_COMPRESSING_BYTES;
    const encoding = mayCompress ? chooseEncoding(request.headers["accept-encoding"]) : undefined;
    const headers = this.#headers(request, reply, compressible, encoding);
    if (!(body instanceof Body)) {
      response.writeHead(status, headers);
      if (request.method === "HEAD") return void response.end();
      response.setTimeout(STALLED_READER_MS, () => reset(response));
      const sending =
        typeof body === "function" ? this.#sendLive(response, body) : this.#stream(response, body, encoding);
      return sending.finally(() => this.#unread.release(response));
    }

    const end = (payload: Utf8 | Buffer): void => {
      headers.push("Content-Length", String(payload.length));
      response.writeHead(status, headers);
      if (request.method === "POST" && !request.complete) endAfterUpload(response, payload);
      else response.end(payload, "latin1");
      if (request.socket.writableLength > 0) this.#awaitReader(response, COPIES.ofBody * payload.length);
    };
    const isCompressedAlready = encoding && body.compressed?.[encoding];
    const payload = encoding ? compress(body, encoding) : body.bytes;
    if (!(payload instanceof Promise)) return void end(payload);
    // Replies that share a body share its compression too, which counts once.
    const bytes = isCompressedAlready ? 0 : body.bytes.length;
    this.#compressingBytes += bytes;
    return payload.then(end).finally(() => {
      this.#compressingBytes -= bytes;
    });
  }

  #awaitReader(response: ServerResponse, bytes: number): void {
    const { socket } = response.req;
    if (socket.destroyed) return;
    response.setTimeout(STALLED_READER_MS).once("close", () => this.#unread.release(response));
    this.#unread.hold(response, bytes);
  }

  /** If the source fails, the connection is cut before the last chunk, so the body never looks whole. */
  async #stream(response: ServerResponse, chunks: AsyncIterable<Utf8>, encoding?: Encoding): Promise<void> {
    const unread = this.#unread;
    const buffers = (async function* (): AsyncGenerator<Buffer> {
      try {
        for await (const chunk of chunks) {
          unread.hold(response, COPIES.ofChunk * chunk.length);
          yield Buffer.from(chunk, "latin1");
          unread.release(response);
        }
      } catch (error) {
        reset(response);
        throw error;
      }
    })();
    await (encoding ? pipeline(buffers, compressingStream(encoding), response) : pipeline(buffers, response));
  }

  /**
   * Thousands of streams get each event, so a chunk goes to the socket in one piece. `response.write` would send
   * it in four, at half as much again.
   */
  async #sendLive(response: ServerResponse, body: LiveBody): Promise<void> {
    const { socket } = response.req;
    let resume: (() => void) | undefined;
    const caughtUp = (): void => {
      this.#unread.release(response);
      resume?.();
    };
    socket.on("drain", caughtUp);
    response.on("close", caughtUp);
    let hasBegun = false;
    try {
      await body((chunk) => {
        // An empty chunk would end the body.
        if (chunk === "" || !socket.writable) return undefined;
        // The headers wait for the first chunk, so that a reader who has them is already subscribed.
        if (!hasBegun) response.flushHeaders();
        hasBegun = true;
        const framed = response.chunkedEncoding ? `${chunk.length.toString(16)}\r\n${chunk}\r\n` : chunk;
        if (socket.write(framed, "latin1")) return undefined;
        this.#unread.hold(response, COPIES.ofChunk * chunk.length);
        return new Promise((resolve) => {
          resume = resolve;
        });
      });
    } catch (error) {
      reset(response);
      throw error;
    } finally {
      socket.off("drain", caughtUp);
    }
    response.end();
  }

  #headers(
    request: IncomingMessage,
    reply: Reply,
    compressible: boolean,
    encoding: Encoding | undefined,
  ): string[] {
    const headers = ["Content-Type", reply.type, ...this.#common[reply.caching]];
    if (reply.headers) headers.push(...reply.headers);
    if (this.#origins.length > 0) headers.push(...corsHeaders(request.headers.origin, this.#origins));
    if (encoding) headers.push("Content-Encoding", encoding);
    if (this.draining) headers.push("Connection", "close");
    const vary = [...(reply.vary ?? [])];
    if (compressible) vary.push("Accept-Encoding");
    if (variesByOrigin(this.#origins)) vary.push("Origin");
    if (vary.length > 0) headers.push("Vary", vary.join(", "));
    return headers;
  }
}

/** Closing a connection with unread data resets it, and the caller would lose a refusal that came early. */
function endAfterUpload(response: ServerResponse, payload: Utf8 | Buffer): void {
  response.write(payload, "latin1");
  const timer = setTimeout(() => response.end(), LINGER_MS);
  response.once("close", () => clearTimeout(timer));
  response.req.once("end", () => response.end()).resume();
}
