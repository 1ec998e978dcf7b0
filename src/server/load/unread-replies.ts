import type { ServerResponse } from "node:http";
import { MAX_UNREAD_REPLY_BYTES } from "./limits.ts";

/**
 * Aborts a reply with a TCP reset. After a normal close the kernel would keep trying to deliver its buffer,
 * and in HTTP/1.0, which some proxies speak, the truncated reply would look complete.
 */
export function reset({ req: { socket } }: ServerResponse): void {
  if (!socket.destroyed) socket.resetAndDestroy();
}

export class UnreadReplies {
  readonly #held = new Map<ServerResponse, number>();
  #bytes = 0;

  hold(response: ServerResponse, bytes: number): void {
    this.release(response);
    this.#held.set(response, bytes);
    this.#bytes += bytes;
    while (this.#bytes > MAX_UNREAD_REPLY_BYTES && this.#held.size > 1) {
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
