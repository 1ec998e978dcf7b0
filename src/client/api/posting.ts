import { sweepSingleLine } from "../../protocol/text.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { readPortablePage } from "../compat/reading.ts";
import { type RefusedError, WriteMayHaveLandedError } from "../core/errors.ts";
import { lastNonceOf } from "../core/nonces.ts";
import type { Message } from "../core/pages.ts";
import { pause } from "../core/timers.ts";
import type { Transport } from "../core/transport.ts";
import { hasKey, type MessageWrite, type Written, writeMessage } from "./writes.ts";

/** How often a message is signed again because other processes with its key used higher nonces. */
const MAX_NONCE_RETRIES = 10;

/**
 * Writes a message at most once, signing it again if its nonce was too low.
 * @returns the write, or the record of an earlier copy that turned out to have landed.
 */
export async function postMessage(transport: Transport, write: MessageWrite): Promise<Written | Message> {
  const { room, author } = write;
  for (let retries = 0; ; retries++) {
    try {
      return await writeMessage(transport, write);
    } catch (error) {
      const doubt = error instanceof WriteMayHaveLandedError ? error : undefined;
      const refusal = doubt?.cause ?? error;
      if (lastNonceOf(refusal) === undefined || typeof author === "string" || !hasKey(author)) throw error;
      // An earlier copy of this same write may have used the nonce, so look for it in the room.
      const { messages } = await readPortablePage(transport, room, {
        from: author.did,
        limit: MAX_LIMIT,
      }).catch(() => Promise.reject(error));
      const own = messages.find((each) => each.nonce === (refusal as RefusedError).facts.nonce);
      if (own?.text === sweepSingleLine(write.text)) return own;
      if ((doubt && !own) || retries === MAX_NONCE_RETRIES) throw error;
      await pause(Math.random() * 20 * 2 ** Math.min(retries, 5), undefined);
    }
  }
}
