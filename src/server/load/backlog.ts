import type { ServerResponse } from "node:http";

const MAX_UNREAD_BYTES = 64 * 1024 * 1024;

/**
 * Breaks a reply off. A plain close would leave the kernel trying to deliver what it has taken. In HTTP/1.0,
 * which some proxies speak by default, it would also look like the end of a whole reply.
 */
export function reset({ req: { socket } }: ServerResponse): void {
  if (!socket.destroyed) socket.resetAndDestroy();
}

/** The replies that wait in memory for their readers. Past the bound, those that have waited longest are cut. */
export class Backlog {
  readonly #held = new Map<ServerResponse, number>();
  #bytes = 0;

  hold(response: ServerResponse, bytes: number): void {
    this.release(response);
    this.#held.set(response, bytes);
    this.#bytes += bytes;
    while (this.#bytes > MAX_UNREAD_BYTES && this.#held.size > 1) {
      const oldest = this.#held.keys().next().value as ServerResponse;
      this.release(oldest);
      reset(oldest);
    }
  }

  release(response: ServerResponse): void {
    this.#bytes -= this.#held.get(response) ?? 0;
    this.#held.delete(response);
  }
}
