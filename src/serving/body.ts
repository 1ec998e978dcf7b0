import type { IncomingMessage } from "node:http";

interface BodyOptions {
  timeoutMs?: number;
  onChunk?(bytes: number): Error | undefined;
}

/**
 * Resolves with the whole body, or with `undefined` as soon as it is known to be over `maxBytes`.
 * The rest is then read and discarded, because closing a socket with unread data would lose our reply.
 */
export function readBody(
  message: IncomingMessage,
  maxBytes: number,
  { timeoutMs, onChunk }: BodyOptions = {},
): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const finish = (outcome: Buffer | Error | undefined): void => {
      clearTimeout(timer);
      message.off("data", take).off("end", end).off("error", finish).off("close", abandon);
      if (outcome instanceof Error) reject(outcome);
      else resolve(outcome);
    };
    const take = (chunk: Buffer): void => {
      chunks.push(chunk);
      bytes += chunk.length;
      const error = onChunk?.(chunk.length);
      if (bytes > maxBytes) finish(undefined);
      else if (error) finish(error);
    };
    const end = (): void => finish(Buffer.concat(chunks));
    const abandon = (): void => finish(message.errored ?? new Error("the body did not arrive whole"));
    const timer = timeoutMs === undefined ? undefined : setTimeout(abandon, timeoutMs);
    message.on("data", take).on("end", end).on("error", finish).on("close", abandon);
    if (message.destroyed) abandon();
    else if (Number(message.headers["content-length"]) > maxBytes) finish(undefined);
  });
}
