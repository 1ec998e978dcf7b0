import { LRUCache } from "lru-cache";
import { type RefusalData, renderRefusal } from "../../rules/refusals.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";

export const TEXT = "text/plain; charset=utf-8";
export const EVENT_STREAM = "text/event-stream; charset=utf-8";
export const JSON_TYPE = "application/json";

export const MAX_SHARED_BYTES = 16 * 1024 * 1024;
/** What a buffer costs beside its bytes. */
export const BUFFER_OVERHEAD_BYTES = 256;

/** How long a shared cache may keep a reply. Search engines may index only the two kinds of document. */
export type Caching = "never" | "edge" | "document" | "uncached-document";

export type Encoding = "gzip" | "br";

/** Thrown to stop working on a request whose caller has disconnected. */
export class HungUp extends Error {}

/** A whole body. Replies that share one also share its compressed forms. */
export class Body {
  /** A shared body is a buffer, which goes to each socket without a copy. */
  readonly bytes: Utf8 | Buffer;
  compressed: Partial<Record<Encoding, Buffer | Promise<Buffer>>> | undefined;
  /** Set by a cache that holds the body, which has to count its compressed forms too. */
  onCompressed: ((bytes: number) => void) | undefined;

  constructor(bytes: Utf8 | Buffer) {
    this.bytes = bytes;
  }

  toString(): Utf8 {
    return this.bytes.toString("latin1") as Utf8;
  }
}

/** Returns a promise only if the reader has fallen behind. It resolves once the reader has caught up or gone. */
export type Write = (chunk: Utf8) => Promise<void> | undefined;

/** A body that is written as things happen, and ends when the promise resolves. */
export type LiveBody = (write: Write) => Promise<void>;

export interface Reply {
  status: number;
  type: string;
  body: Body | AsyncIterable<Utf8> | LiveBody;
  caching: Caching;
  /** Further headers, as name, value, name, value. */
  headers?: readonly string[] | undefined;
  vary?: readonly string[] | undefined;
  /** The last line of a text reply, which comes after any budget footer. */
  lastLine?: string;
  /** It is a stored body, byte for byte, so it takes no footer. */
  isExact?: true;
}

export function success(type: string, body: Reply["body"], caching: Caching): Reply {
  return { status: 200, type, body, caching };
}

export function textReply(text: string, caching: Caching): Reply {
  return success(TEXT, new Body(toUtf8(text)), caching);
}

export function jsonReply(value: unknown, caching: Caching, indent = 0): Reply {
  return success(JSON_TYPE, new Body(toUtf8(`${JSON.stringify(value, null, indent)}\n`)), caching);
}

/** A reply of any length in constant memory. One that fits in a single chunk is sent as a whole body. */
export async function streamed(type: string, source: AsyncIterable<Utf8>, caching: Caching): Promise<Reply> {
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  const second = await chunks.next();
  if (second.done) return success(type, new Body(first.value ?? ""), caching);
  return success(type, join([first.value, second.value], { [Symbol.asyncIterator]: () => chunks }), caching);
}

export function refusalReply(refusal: RefusalData, prefix: string): Reply {
  const { code } = refusal;
  const { status, body, details, retryAfter, allow } = renderRefusal(refusal, prefix);
  const headers = ["X-Error-Code", code];
  if (details) headers.push("X-Error-Details", JSON.stringify(details));
  if (retryAfter !== undefined) headers.push("Retry-After", String(retryAfter));
  if (allow !== undefined) headers.push("Allow", allow);
  if (status === 401)
    headers.push("WWW-Authenticate", code === "bad-token" ? 'Bearer error="invalid_token"' : "Bearer");
  if (status === 408) headers.push("Connection", "close");
  return { ...textReply(body, "never"), status, headers };
}

export async function wholeBody({ body }: Reply): Promise<Utf8> {
  if (body instanceof Body) return body.toString();
  if (typeof body === "function") throw new Error("a live body can only be sent to a socket");
  let bytes = "";
  for await (const chunk of body) bytes += chunk;
  return bytes as Utf8;
}

export function withFooter(reply: Reply, lines: string): Reply {
  if (reply.type !== TEXT || reply.isExact || typeof reply.body === "function") return reply;
  const footer = toUtf8(lines);
  const body =
    reply.body instanceof Body
      ? new Body((reply.body.toString() + footer) as Utf8)
      : join(reply.body, [footer]);
  return { ...reply, body };
}

async function* join(...parts: (Iterable<Utf8> | AsyncIterable<Utf8>)[]): AsyncGenerator<Utf8> {
  for (const part of parts) yield* part;
}

/** Copies bytes for a cache. A small buffer is a view of Node's shared pool, and would keep all of it alive. */
export function unpooled(bytes: Utf8 | Buffer): Buffer {
  return Buffer.allocUnsafeSlow(bytes.length).fill(bytes, 0, bytes.length, "latin1");
}

/** Caches bodies that many callers ask for. The key and version must cover all that a body depends on. */
export class SharedBodies {
  readonly #cache = new LRUCache<string, { body: Body; version: number }>({ maxSize: MAX_SHARED_BYTES });

  clear(): void {
    this.#cache.clear();
  }

  /** A new version replaces the old one, so a busy room does not fill the cache with stale bodies. */
  get(key: string, render: () => Utf8, version = 0): Body {
    const cached = this.#cache.get(key);
    return cached?.version === version ? cached.body : this.#add(key, render(), version);
  }

  #add(key: string, bytes: Utf8, version: number): Body {
    const body = new Body(unpooled(bytes));
    let size = key.length + body.bytes.length + BUFFER_OVERHEAD_BYTES;
    this.#cache.set(key, { body, version }, { size });
    body.onCompressed = (more) => {
      size += more + BUFFER_OVERHEAD_BYTES;
      if (this.#cache.peek(key)?.body === body) this.#cache.set(key, { body, version }, { size });
    };
    return body;
  }
}
