import { roundHalfEven } from "../../protocol/units.ts";
import { WINDOW_RECORDS } from "../../store/read/directory-reader.ts";
import type { ListedRoom } from "../../store/types.ts";

// Figures by which a reader can tell a conversation from a monologue.

export function ratio(part: number, whole: number): number | null {
  return whole === 0 ? null : roundHalfEven((part * 10_000) / whole) / 10_000;
}

export function shares(records: number, unanswered: number, writers: number) {
  return { zero_response_share: ratio(unanswered, records), nick_diversity: ratio(writers, records) };
}

export function pooledEngagement(rooms: readonly ListedRoom[]) {
  const writers = new Set<string>();
  let [records, unanswered] = [0, 0];
  for (const { window } of rooms) {
    for (const writer of window.writers) writers.add(writer);
    records += window.records;
    unanswered += window.unanswered;
  }
  return {
    window_cap: WINDOW_RECORDS,
    windowed_messages: records,
    ...shares(records, unanswered, writers.size),
  };
}
