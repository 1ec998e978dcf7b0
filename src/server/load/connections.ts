import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Origin } from "../access/access.ts";
import { MAX_HELD_REQUEST_BYTES, RESERVED_FILES, SPARE_CONNECTIONS } from "./limits.ts";

const REQUEST_OVERHEAD_BYTES = 2048;
/** Node emits no event while headers are arriving, so each socket's byte count is polled. */
const MEMORY_CHECK_MS = 100;
/** This many connections cannot exceed the memory limit, so a quiet server needs no polling. */
const FEW_CONNECTIONS = 8;

export class Connection {
  readonly socket: Socket;
  /** Requests that have arrived and whose reply has not been handed over. */
  unanswered = 0;
  whenAnswered: (() => void) | undefined;
  /** Whether it has had a request since `#chooseIdle` last passed over it. */
  wasUsed = false;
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

  /** Whether a complete request awaits its reply. If not, the server is waiting for the caller. */
  get isOwedReply(): boolean {
    return this.unanswered > 1 || !!this.#latest?.complete;
  }

  /** An upper estimate of memory. Node's parser keeps an answered request's headers until the next arrives. */
  get heldBytes(): number {
    return (
      this.socket.bytesRead -
      this.#readBeforeLatest +
      Math.max(0, this.unanswered - 1) * REQUEST_OVERHEAD_BYTES
    );
  }
}

export class Connections {
  readonly #bySocket = new Map<Socket, Connection>();
  readonly #limit: number;
  #memoryCheck: NodeJS.Timeout | undefined;

  constructor(maxWaiters: number) {
    const files = openFileLimit();
    this.#limit = Math.min(maxWaiters + SPARE_CONNECTIONS, Math.max(files / 2, files - RESERVED_FILES));
  }

  add(socket: Socket): void {
    this.#bySocket.set(socket, new Connection(socket));
    socket.once("close", () => this.#bySocket.delete(socket));
    if (this.#bySocket.size > this.#limit) this.#drop(this.#chooseIdle(socket));
    this.#scheduleMemoryCheck();
  }

  of(socket: Socket): Connection | undefined {
    return this.#bySocket.get(socket);
  }

  sockets(): Iterable<Socket> {
    return this.#bySocket.keys();
  }

  /** Picks a socket to drop, by second-chance eviction. Always dropping the new one would let idle ones lock everyone out. */
  #chooseIdle(newcomer: Socket): Socket {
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

  #scheduleMemoryCheck(): void {
    if (this.#bySocket.size <= FEW_CONNECTIONS) return;
    this.#memoryCheck ??= setTimeout(() => {
      this.#memoryCheck = undefined;
      this.#dropLargest();
      this.#scheduleMemoryCheck();
    }, MEMORY_CHECK_MS).unref();
  }

  #dropLargest(): void {
    let excess = -MAX_HELD_REQUEST_BYTES;
    for (const { heldBytes } of this.#bySocket.values()) excess += heldBytes;
    if (excess <= 0) return;
    const sizes = [...this.#bySocket.values()].map(({ socket, heldBytes }) => ({ socket, heldBytes }));
    for (const { socket, heldBytes } of sizes.sort((a, b) => b.heldBytes - a.heldBytes)) {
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
 * Closes a connection that has pipelined too much. Node would still build requests from all that it has
 * read, some 3,000 that take 5 MB together, and has no public way to stop its parser. Feeding the parser
 * in small pieces would avoid this private hook, but slows every request. A test checks that the hook works.
 */
export function cutOff(socket: Socket & { parser?: { onIncoming: () => number } | null }): void {
  if (socket.parser) socket.parser.onIncoming = () => STOP_PARSING;
  socket.destroy();
}

/** Node has no call for this limit, and only Linux has a file to read it from. */
function openFileLimit(): number {
  try {
    const soft = /^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "latin1"))?.[1];
    return Number(soft ?? Number.POSITIVE_INFINITY);
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
