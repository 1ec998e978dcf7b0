import { sweepSingleLine } from "../../protocol/text.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import { type RefusedError, WriteMayHaveLandedError } from "../core/errors.ts";
import { pause } from "../core/pacer.ts";
import { readPage } from "../core/pages.ts";
import type { Message } from "../core/records.ts";
import type { Transport } from "../core/transport.ts";
import { hasKey, type MessageWrite, staleAgainst, type Written, writeMessage } from "./writes.ts";

/** How often a message is signed anew because other processes with its key keep getting ahead. */
const MAX_RESIGNS = 10;

/**
 * Writes a message at most once, signing it anew if its nonce has been overtaken.
 * @returns the write, or the record of an earlier copy that turned out to have landed.
 */
export async function postMessage(transport: Transport, write: MessageWrite): Promise<Written | Message> {
  const { room, author } = write;
  for (let resigns = 0; ; resigns++) {
    try {
      return await writeMessage(transport, write);
    } catch (error) {
      const doubt = error instanceof WriteMayHaveLandedError ? error : undefined;
      const refusal = doubt?.cause ?? error;
      if (staleAgainst(refusal) === undefined || typeof author === "string" || !hasKey(author)) throw error;
      // What spent the nonce can be an earlier copy of this very write. The room tells.
      const nonce = /^400 nonce (\d+)/.exec((refusal as RefusedError).help)?.[1];
      const { messages } = await readPage(transport, room, { from: author.did, limit: MAX_LIMIT }).catch(() =>
        Promise.reject(error),
      );
      const own = messages.find((each) => each.nonce === nonce);
      if (own?.text === sweepSingleLine(write.text)) return own;
      if ((doubt && !own) || resigns === MAX_RESIGNS) throw error;
      await pause(Math.random() * 20 * 2 ** Math.min(resigns, 5), undefined);
    }
  }
}
