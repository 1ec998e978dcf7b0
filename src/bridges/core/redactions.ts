import { pause, roomPlace } from "../../client/internal.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Bridge } from "./bridge.ts";

/** A message that a bridge has copied. `ts`, unless empty, tells it from another with the same `seq`. */
export interface Copy {
  room: string;
  seq: number;
  ts: string;
}

const SEARCH_INTERVAL_MS = 60_000;

/**
 * Finds the copies whose messages have been redacted, at the start and then once a minute. It has to search,
 * because a redaction adds no record to its room.
 * @param onRedacted must remove the copy from `copies`, or it is called again.
 */
export function watchRedactions<Kept extends Copy>(
  bridge: Bridge,
  rooms: string[],
  copies: () => Kept[],
  onRedacted: (copy: Kept) => Promise<void> | void,
): void {
  const { client, signal, report } = bridge;

  async function search(room: string, kept: Kept[]): Promise<void> {
    if (kept.length === 0 || !(await client.info()).features.includes("filters")) return;
    const byPlace = new Map(kept.map((copy) => [`${copy.seq} ${copy.ts}`, copy]));
    const seqs = kept.map(({ seq }) => seq);
    const newest = Math.max(...seqs);
    for (let since = Math.min(...seqs) - 1; since < newest; ) {
      const page = await client.rooms.read(room, { q: "[redacted]", since, limit: MAX_LIMIT, signal });
      for (const { seq, ts, redacted } of page.messages) {
        const copy = redacted && (byPlace.get(`${seq} ${ts}`) ?? byPlace.get(`${seq} `));
        if (copy) await onRedacted(copy);
      }
      if (page.lastSeq <= since) return;
      since = page.lastSeq;
    }
  }

  bridge.spawn(async () => {
    for (;;) {
      const all = copies();
      for (const room of rooms) {
        const kept = all.filter((copy) => copy.room === room);
        await search(room, kept).catch((error) => {
          signal.throwIfAborted();
          report(`failed to pass on the redactions of ${roomPlace(room).label}, and will try again`, error);
        });
      }
      try {
        bridge.state.eraseDeleted();
      } catch (error) {
        report("failed to erase deleted text from the state file, and will try again", error);
      }
      await pause(SEARCH_INTERVAL_MS, signal);
    }
  });
}
