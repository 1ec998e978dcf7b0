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

/** Version 0.1.0 split a text before it queued it. */
type Job<Source> = { id: string; source: Source } & (Omit<ForeignEvent, "id"> | { pieces: string[] });

/** One message with a body if the server keeps that much, or else as many lines as the text needs. */
async function messagesFor(
  { client, toInboxes }: Bridge,
  { author, text }: Omit<ForeignEvent, "id">,
): Promise<string[]> {
  // With its @, the author's handle would count as a mention of an agent who has the same name.
  const handle = toInboxes ? author.replace(/^@/, "") : author;
  const prefix = `${shorten(sweepSingleLine(handle), MAX_AUTHOR_CHARS)}: `;
  const whole = prefix + text.trim();
  const { features, maxBodyBytes = Number.POSITIVE_INFINITY } = await client.info();
  return features.includes("bodies") && Buffer.byteLength(whole) <= maxBodyBytes
    ? [whole]
    : split(prefix, text);
}

/** Each piece starts with the author, so none can pose as someone else's. */
function split(prefix: string, text: string): string[] {
  const line = text.split("\n").map(sweepSingleLine).filter(Boolean).join(" ");
  const most = MAX_TEXT_CHARS - countCharacters(prefix);
  const pieces = line.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S.{0,${most - 1}}`, "gu"));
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
  const once = bridge.state.oncePerKey("seen", MAX_SEEN);
  const queue = new Queue<Job<Source>>(bridge, {
    name: "inbound",
    maxPerKey: MAX_WAITING,
    describe: (room) => `to write to ${roomPlace(room).label}`,
    async run(job, room) {
      const { id, source } = job;
      const pieces = "pieces" in job ? job.pieces : await messagesFor(bridge, job);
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
    if (!sweepSingleLine(event.text)) return;
    once(id, () => {
      if (queue.isFull(room)) throw busy("too many messages wait for this room.");
      queue.push(room, { ...event, id, source });
    });
  };
}
