import { roomPlace } from "../../client/internal.ts";
import { countCharacters, MAX_TEXT_CHARS, shorten, sweepSingleLine } from "../../protocol/text.ts";
import { type Bridge, nameFor } from "./bridge.ts";
import { busy } from "./listener.ts";
import { giveUpIfRefused, isRepetitive, postOnce } from "./posting.ts";
import { Queue } from "./queue.ts";

interface ForeignEvent {
  id: string;
  author: string;
  text: string;
}

/**
 * @param source waits on disk with the event, for `onWritten`.
 * @throws a 503 while the room has too many waiting.
 */
export type Inbound<Source> = (room: string, event: ForeignEvent, source: Source) => void;

const MAX_WAITING = 1000;
const MAX_SEEN = 10_000;
const MAX_AUTHOR_CHARS = 255;

/** Messages that hold all of a text. Each names the author, so that no piece can pose as another's. */
function split({ author, text }: ForeignEvent): string[] {
  const prefix = `${shorten(sweepSingleLine(author), MAX_AUTHOR_CHARS)}: `;
  const most = MAX_TEXT_CHARS - countCharacters(prefix);
  const pieces = sweepSingleLine(text).match(
    new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S.{0,${most - 1}}`, "gu"),
  );
  return (pieces ?? []).map((piece) => prefix + piece);
}

/**
 * Takes foreign events durably, and writes each once as the budget allows.
 * @param onWritten hears of each event that the room has taken whole, and may hear again after a crash.
 */
export function openInbound<Source = void>(
  bridge: Bridge,
  onWritten?: (room: string, source: Source) => void,
): Inbound<Source> {
  const seen = bridge.state.table<true>("seen", MAX_SEEN);
  const queue = new Queue<{ id: string; pieces: string[]; source: Source }>(bridge, {
    name: "inbound",
    maxPerLane: MAX_WAITING,
    describe: (room) => `to write to ${roomPlace(room).label}`,
    async run({ id, pieces, source }, room) {
      let isWhole = true;
      for (const [index, piece] of pieces.entries())
        await postOnce(bridge, room, piece, `${id}-${index}`).catch((error) => {
          if (!isRepetitive(error)) giveUpIfRefused(error);
          // Waiting the filter out would let one person who repeats themselves hold up a whole room.
          bridge.report(`left a repeated text out of ${roomPlace(room).label}`);
          isWhole = false;
        });
      if (isWhole) onWritten?.(room, source);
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
