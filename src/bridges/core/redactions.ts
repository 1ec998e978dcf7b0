import { pause, roomPlace } from "../../client/internal.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Bridge } from "./bridge.ts";

/** A message that a bridge has passed on. The time tells it from a later one with the same `seq`. */
export interface Copy {
  room: string;
  seq: number;
  ts: string;
}

const SEARCH_INTERVAL_MS = 60_000;

/**
 * Finds the copies whose messages have been redacted, at the start and then once a minute. A redaction adds
 * no record to its room, so it takes a search: one read for each room.
 *
 * @param onRedacted must take the copy out of `copies`, or it hears of it again.
 */
export function watchRedactions<Kept extends Copy>(
  bridge: Bridge,
  copies: () => Kept[],
  onRedacted: (copy: Kept) => Promise<void> | void,
): void {
  const { client, signal } = bridge;

  async function search(room: string, kept: Kept[]): Promise<void> {
    if (!(await client.info()).features.includes("filters")) return;
    const byPlace = new Map(kept.map((copy) => [`${copy.seq} ${copy.ts}`, copy]));
    const seqs = kept.map(({ seq }) => seq);
    const newest = Math.max(...seqs);
    for (let since = Math.min(...seqs) - 1; since < newest; ) {
      const page = await client.rooms.read(room, { q: "[redacted]", since, limit: MAX_LIMIT, signal });
      for (const { seq, ts, redacted } of page.messages) {
        const copy = redacted && byPlace.get(`${seq} ${ts}`);
        if (copy) await onRedacted(copy);
      }
      if (page.lastSeq <= since) return;
      since = page.lastSeq;
    }
  }

  bridge.spawn(async () => {
    for (;;) {
      const all = copies();
      for (const room of new Set(all.map((copy) => copy.room))) {
        const kept = all.filter((copy) => copy.room === room);
        await search(room, kept).catch((error) => {
          signal.throwIfAborted();
          bridge.report(
            `failed to pass on the redactions of ${roomPlace(room).label}, and will try again`,
            error,
          );
        });
      }
      await pause(SEARCH_INTERVAL_MS, signal);
    }
  });
}
