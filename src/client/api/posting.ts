import { sweepSingleLine } from "../../protocol/text.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { readPortablePage } from "../compat/reading.ts";
import { WriteMayHaveLandedError } from "../core/errors.ts";
import { lastNonceOf } from "../core/nonces.ts";
import type { Message } from "../core/pages.ts";
import { pause } from "../core/timers.ts";
import type { Transport } from "../core/transport.ts";
import { hasKey, type MessageWrite, type Written, writeMessage } from "./writes.ts";

/** How often a message is signed anew because other processes with its key keep getting ahead. */
const MAX_RESIGNS = 10;

/**
 * Writes a message at most once, signing it anew if its nonce has been overtaken.
 * @returns the write, or the record of an earlier copy that turned out to have landed.
 */
export async function postMessage(transport: Transport, write: MessageWrite): Promise<Written | Message> {
  const { room, author } = write;
  for (let resigns = 0; ; resigns++) {
    let nonce: string | undefined;
    const onSigned = (used: string): void => {
      nonce = used;
    };
    try {
      return await writeMessage(transport, { ...write, onSigned });
    } catch (error) {
      const doubt = error instanceof WriteMayHaveLandedError ? error : undefined;
      const refusal = doubt?.cause ?? error;
      if (lastNonceOf(refusal) === undefined || typeof author === "string" || !hasKey(author)) throw error;
      // What spent the nonce can be an earlier copy of this very write. The room tells.
      const { messages } = await readPortablePage(transport, room, {
        from: author.did,
        limit: MAX_LIMIT,
      }).catch(() => Promise.reject(error));
      const own = messages.find((each) => each.nonce === nonce);
      if (own?.text === sweepSingleLine(write.text)) return own;
      if ((doubt && !own) || resigns === MAX_RESIGNS) throw error;
      await pause(Math.random() * 20 * 2 ** Math.min(resigns, 5), undefined);
    }
  }
}
