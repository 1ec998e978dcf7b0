import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Origin } from "../access/access.ts";

/** How many connections there may be beside those of the waiters. */
const SPARE_CONNECTIONS = 10_000;
/** Kept for the database, its backups and Node itself. */
const RESERVED_FILES = 128;
export const MAX_PIPELINED = 32;
/** What Node and we keep for a request, however short it is. */
const REQUEST_OVERHEAD_BYTES = 2048;
const MAX_HELD_REQUEST_BYTES = 64 * 1024 * 1024;
/** Node says nothing while a request head arrives, so its size has to be looked up. */
const WEIGHING_MS = 100;
/** So few cannot pass the bound even with full pipelines, so a quiet server needs no timer. */
const UNWEIGHED_CONNECTIONS = 8;

/** What one socket makes the server hold. */
export class Connection {
  readonly socket: Socket;
  /** Requests that have arrived and whose reply has not been handed over. */
  unanswered = 0;
  /** Runs once there are none. */
  whenAnswered: (() => void) | undefined;
  /** Whether it had a request since it was last considered for making room. */
  wasUsed = false;
  /** Who is at the other end, once that has been asked. */
  peer: Origin | undefined;
  #latest: IncomingMessage | undefined;
  #readBeforeLatest = 0;
  #readWithLatest = 0;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  begin(request: IncomingMessage): void {
    if (this.unanswered++ === 0) {
      const { bytesRead } = this.socket;
      // The start of this request may have come in one read with the one before.
      this.#readBeforeLatest = Math.min(this.#readWithLatest, bytesRead - (request.url?.length ?? 0));
      this.#readWithLatest = bytesRead;
    }
    this.#latest = request;
    this.wasUsed = true;
  }

  end(): void {
    if (--this.unanswered > 0) return;
    this.#latest = undefined;
    this.whenAnswered?.();
  }

  /** Whether a whole request waits for its reply. If not, it is the caller who is idle or slow. */
  get isOwedReply(): boolean {
    return this.unanswered > 1 || !!this.#latest?.complete;
  }

  /** An upper estimate. It includes an answered request, whose head the parser keeps until the next. */
  get heldBytes(): number {
    return (
      this.socket.bytesRead -
      this.#readBeforeLatest +
      Math.max(0, this.unanswered - 1) * REQUEST_OVERHEAD_BYTES
    );
  }
}

/** The open connections, with a bound on their number and on the bytes of their requests. */
export class Connections {
  readonly #bySocket = new Map<Socket, Connection>();
  readonly #limit: number;
  #weighing: NodeJS.Timeout | undefined;

  constructor(maxWaiters: number) {
    const files = openFileLimit();
    this.#limit = Math.min(maxWaiters + SPARE_CONNECTIONS, Math.max(files / 2, files - RESERVED_FILES));
  }

  add(socket: Socket): void {
    this.#bySocket.set(socket, new Connection(socket));
    socket.once("close", () => this.#bySocket.delete(socket));
    if (this.#bySocket.size > this.#limit) this.#drop(this.#leastMissed(socket));
    this.#weighSoon();
  }

  of(socket: Socket): Connection | undefined {
    return this.#bySocket.get(socket);
  }

  sockets(): Iterable<Socket> {
    return this.#bySocket.keys();
  }

  /** Turning the newcomer away would let idle sockets lock everyone out, so one of those goes instead. */
  #leastMissed(newcomer: Socket): Socket {
    let looksLeft = 2 * this.#bySocket.size;
    for (const [socket, connection] of this.#bySocket) {
      if (looksLeft-- === 0) break;
      if (socket !== newcomer && !connection.wasUsed && !connection.isOwedReply) return socket;
      connection.wasUsed = false;
      this.#bySocket.delete(socket);
      this.#bySocket.set(socket, connection);
    }
    return newcomer;
  }

  #weighSoon(): void {
    if (this.#bySocket.size <= UNWEIGHED_CONNECTIONS) return;
    this.#weighing ??= setTimeout(() => {
      this.#weighing = undefined;
      this.#dropHeaviest();
      this.#weighSoon();
    }, WEIGHING_MS).unref();
  }

  #dropHeaviest(): void {
    let excess = -MAX_HELD_REQUEST_BYTES;
    for (const { heldBytes } of this.#bySocket.values()) excess += heldBytes;
    if (excess <= 0) return;
    const weighed = [...this.#bySocket.values()].map(({ socket, heldBytes }) => ({ socket, heldBytes }));
    for (const { socket, heldBytes } of weighed.sort((a, b) => b.heldBytes - a.heldBytes)) {
      this.#drop(socket);
      excess -= heldBytes;
      if (excess <= 0) return;
    }
  }

  #drop(socket: Socket): void {
    this.#bySocket.delete(socket);
    socket.destroy();
  }
}

/** The answer to `onIncoming` with which Node stops its parser for an upgrade. */
const STOP_PARSING = 2;

/**
 * Closes a connection from within its request handler. Node would still make requests of all that it has
 * read, up to 3,000, and has no public way to stop. If its parser changes, only the saving is lost.
 */
export function cutOff(socket: Socket & { parser?: { onIncoming: () => number } | null }): void {
  if (socket.parser) socket.parser.onIncoming = () => STOP_PARSING;
  socket.destroy();
}

/** Only Linux tells it cheaply. */
function openFileLimit(): number {
  try {
    const soft = /^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "latin1"))?.[1];
    return Number(soft ?? Number.POSITIVE_INFINITY);
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
