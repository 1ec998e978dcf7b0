import { connect, type Socket } from "node:net";
import { itemAt } from "../harness/lookup.ts";

/** Costs the server next to nothing, and its answer shows that a connection has been accepted. */
export const HEALTH_PATH = "/healthz";

/** Below the listen backlog, past which the kernel makes a new connection wait a second. */
const OPENED_AT_ONCE = 250;

const sharedReadBuffer = Buffer.alloc(64 * 1024);

const LAST_CHUNK = "0\r\n\r\n";
const SILENCE_LIMIT_MS = 60_000;

/** A path to GET, or a request in full. One with a body is a POST. */
export type Request = string | { path: string; body?: string; headers?: Record<string, string> };

type Connections = [Connection, ...Connection[]];

interface ReplyHead {
  status: number;
  /** NaN for a chunked reply. */
  length: number;
}

interface PendingReply {
  resolve: (body: string) => void;
  reject: (error: Error) => void;
  /** For a stream, the text to wait for. */
  text?: string;
}

/** A reply with a status of 300 or more. */
export class StatusError extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(`status ${status}: ${body.split("\n", 1)}`);
    this.status = status;
  }
}

function encode(request: Request, host: string): string {
  if (typeof request === "string") return `GET ${request} HTTP/1.1\r\nHost: ${host}\r\n\r\n`;
  const { path, body, headers } = request;
  const fields = { Host: host, ...headers, ...(body && { "Content-Length": Buffer.byteLength(body) }) };
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value}\r\n`);
  return `${body ? "POST" : "GET"} ${path} HTTP/1.1\r\n${lines.join("")}\r\n${body ?? ""}`;
}

/**
 * A keep-alive connection that sends one request at a time. The client in `node:http` spends more on
 * a reply than a server does, so with it we would be measuring the client.
 */
export class Connection {
  readonly #socket: Socket;
  readonly #host: string;
  #received = "";
  /** The head of the reply that is arriving. */
  #head: ReplyHead | undefined;
  #pending: PendingReply | undefined;

  constructor(url: string) {
    const { host, hostname, port } = new URL(url);
    const callback = (length: number) => {
      this.#receive(sharedReadBuffer.toString("latin1", 0, length));
      // Returning false would pause the socket.
      return true;
    };
    this.#host = host;
    this.#socket = connect({
      host: hostname,
      port: Number(port),
      onread: { buffer: sharedReadBuffer, callback },
    })
      .setTimeout(SILENCE_LIMIT_MS, () => this.#pending?.reject(new Error("the server fell silent")))
      .on("error", (error) => this.#pending?.reject(error))
      .on("close", () => this.#pending?.reject(new Error("the server closed a connection")));
  }

  /**
   * @param text For a stream: resolves once this has arrived, and leaves the reply open.
   * @returns The body of a success, in Latin-1 so that its length is its size in
   * bytes. A chunked body keeps its framing.
   */
  send(request: Request, text?: string): Promise<string> {
    const reply = this.receive(text);
    this.#socket.write(encode(request, this.#host), (error) => {
      if (error) this.#pending?.reject(error);
    });
    return reply;
  }

  /** Resolves when an open stream next delivers `text`. */
  receive(text?: string): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#pending = { resolve, reject, text };
    });
  }

  /** Resets the connection, since thousands of orderly closes would use up the local ports in TIME_WAIT. */
  close(): void {
    if (!this.#socket.destroyed) this.#socket.resetAndDestroy();
  }

  #receive(chunk: string): void {
    this.#received += chunk;
    this.#head ??= this.#takeHead();
    if (!this.#head || !this.#pending) return;

    const { status, length } = this.#head;
    const { resolve, reject, text } = this.#pending;
    const body = this.#received;
    const isWhole = Number.isNaN(length) ? endsChunks(body, chunk) : body.length >= length;
    if (!isWhole && !(text && body.includes(text))) return;

    this.#received = "";
    if (isWhole) this.#head = undefined;
    if (status >= 300) reject(new StatusError(status, body));
    else if (isWhole && text) reject(new Error("the server ended a stream"));
    else resolve(body);
  }

  #takeHead(): ReplyHead | undefined {
    const end = this.#received.indexOf("\r\n\r\n");
    if (end === -1) return undefined;
    const head = this.#received.slice(0, end);
    this.#received = this.#received.slice(end + 4);
    const [, length] = /^content-length: *(\d+)/im.exec(head) ?? [];
    return { status: Number(head.slice(9, 12)), length: Number(length) };
  }
}

/** Checks only the newest piece if it can, because reading the whole body makes V8 copy it. */
function endsChunks(body: string, newest: string): boolean {
  return (newest.length < LAST_CHUNK.length ? body : newest).endsWith(LAST_CHUNK);
}

/** Calls `use` with at least one connection that the server has accepted, and closes them afterwards. */
export async function withConnections<T>(
  url: string,
  count: number,
  use: (connections: Connections) => Promise<T>,
): Promise<T> {
  const connections: Connection[] = [];
  try {
    while (connections.length < count) {
      const length = Math.min(OPENED_AT_ONCE, count - connections.length);
      const batch = Array.from({ length }, () => new Connection(url));
      connections.push(...batch);
      await Promise.all(batch.map((connection) => connection.send(HEALTH_PATH)));
    }
    return await use([itemAt(connections, 0), ...connections.slice(1)]);
  } finally {
    for (const connection of connections) connection.close();
  }
}
