import { roomPlace } from "../../client/internal.ts";
import { countCharacters, MAX_TEXT_CHARS, shorten, sweepSingleLine } from "../../protocol/text.ts";
import { type Bridge, nameFor } from "./bridge.ts";
import { busy } from "./listener.ts";
import { giveUpIfRefused, isDuplicate, postOnce } from "./posting.ts";
import { Queue } from "./queue.ts";

interface ForeignEvent {
  id: string;
  author: string;
  text: string;
}

/**
 * @param source is stored with the event and passed to `onWritten`.
 * @throws a 503 if the room's queue is full.
 */
type Inbound<Source> = (room: string, event: ForeignEvent, source: Source) => void;

const MAX_WAITING = 1000;
const MAX_SEEN = 10_000;
const MAX_AUTHOR_CHARS = 255;

/** Splits a text into messages. Each starts with the author, so none can pose as someone else's. */
function split({ author, text }: ForeignEvent): string[] {
  const prefix = `${shorten(sweepSingleLine(author), MAX_AUTHOR_CHARS)}: `;
  const most = MAX_TEXT_CHARS - countCharacters(prefix);
  const pieces = sweepSingleLine(text).match(
    new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S.{0,${most - 1}}`, "gu"),
  );
  return (pieces ?? []).map((piece) => prefix + piece);
}

/**
 * Queues events from another network on disk, and posts each to its room once.
 * @param onWritten is called when all of an event has been posted, and maybe again after a crash.
 */
export function openInbound<Source = void>(
  bridge: Bridge,
  onWritten?: (room: string, source: Source, seqs: number[]) => void,
): Inbound<Source> {
  const seen = bridge.state.table<true>("seen", MAX_SEEN);
  const queue = new Queue<{ id: string; pieces: string[]; source: Source }>(bridge, {
    name: "inbound",
    maxPerKey: MAX_WAITING,
    describe: (room) => `to write to ${roomPlace(room).label}`,
    async run({ id, pieces, source }, room) {
      const seqs: number[] = [];
      let isWhole = true;
      for (const [index, piece] of pieces.entries()) {
        const seq = await postOnce(bridge, room, piece, `${id}-${index}`).catch((error) => {
          if (!isDuplicate(error)) giveUpIfRefused(error);
          // Retrying until the duplicate filter allows it would block the room's whole queue.
          bridge.report(`left a repeated text out of ${roomPlace(room).label}`);
          isWhole = false;
        });
        if (seq) seqs.push(seq);
      }
      if (isWhole) onWritten?.(room, source, seqs);
    },
  });
  return (room, event, source) => {
    const id = nameFor(`${room} ${event.id}`);
    const pieces = split(event);
    if (pieces.length === 0 || seen.get(id)) return;
    if (queue.isFull(room)) throw busy("too many messages wait for this room.");
    bridge.state.atomically(() => {
      seen.set(id, true);
      queue.push(room, { id, pieces, source });
    });
  };
}
