import type { Rooms } from "../api/rooms.ts";
import type { MessagesLostError } from "../core/errors.ts";
import type { FollowOptions } from "../core/follow.ts";
import { decryptRoomMessage, tryDecrypt } from "../keys/e2e.ts";
import { warnOfLoss } from "./reading.ts";

export interface SubscriptionMessage {
  from: string;
  seq: number;
  text: string;
  /** With `keyB64u`, for a line that decrypts. */
  plaintext?: string;
}

export interface SubscribeOptions extends Pick<FollowOptions, "wait" | "signal" | "retryMs" | "onLoss"> {
  since?: string | undefined;
  keyB64u?: string | undefined;
  /** Called for failed reads, errors that `onMessage` throws and, unless `onLoss` is given, lost messages. */
  onError?: ((error: unknown) => void) | undefined;
}

/** As on the wire, anything but digits is no cursor. */
export function parseCursor(since: string | undefined): number | undefined {
  return /^\s*\d+\s*$/.test(String(since)) ? Number(since) : undefined;
}

export function subscribe(
  rooms: Rooms,
  room: string,
  onMessage: (message: SubscriptionMessage) => unknown,
  options: SubscribeOptions,
): { stop(): void } {
  const { keyB64u, wait, retryMs } = options;
  const stopped = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, stopped.signal]) : stopped.signal;
  const onError = (error: unknown): void => {
    try {
      options.onError?.(error);
    } catch (thrown) {
      // Nobody awaits a subscription, so a listener's error must not end it.
      process.emitWarning(thrown instanceof Error ? thrown : String(thrown));
    }
  };
  const onLoss = (loss: MessagesLostError): void => {
    try {
      (options.onLoss ?? (options.onError ? onError : warnOfLoss))(loss);
    } catch (error) {
      onError(error);
    }
  };

  const deliver = async (): Promise<void> => {
    for await (const { from, seq, text } of rooms.follow(room, {
      since: parseCursor(options.since),
      wait,
      retryMs,
      signal,
      onError,
      onLoss,
    })) {
      const plaintext = keyB64u && tryDecrypt(() => decryptRoomMessage(keyB64u, text));
      try {
        await onMessage({ from, seq, text, ...(keyB64u && plaintext !== undefined && { plaintext }) });
      } catch (error) {
        onError(error);
      }
    }
  };
  deliver().catch(onError);
  return { stop: () => stopped.abort() };
}
