import { type RememberedSettings, retentionMs, trimsWhenFull } from "../rules/limits.ts";
import type { Totals } from "../rules/rows.ts";

/** A look at a store before it is upgraded or served, so that a start which is refused changes nothing. */
export interface Inspection {
  format: number;
  /** Whether opening it will upgrade its format. */
  isOutdated: boolean;
  totals: Totals;
  schema: string;
  /** Runs a query that both engines understand, and that gives one number. */
  number(sql: string): Promise<number>;
  close(): Promise<void>;
}

export async function holdsTokens({ schema, number }: Inspection): Promise<boolean> {
  return (await number(`SELECT count(*) FROM ${schema}.tokens`)) > 0;
}

/** `messages` is worked out from their mean size, so it can be a little off. */
type Trim = { setting: keyof RememberedSettings; messages: number };

/** The stored messages that `next` would drop and that the settings of the last start kept. */
export async function findTrims(store: Inspection, next: RememberedSettings, now: number): Promise<Trim[]> {
  const { totals, schema, number } = store;
  const last = totals.settings;
  const stored = "(head - oldest_seq + 1)";
  const trims: Trim[] = [];

  if (!last || next.maxRoomBytes < last.maxRoomBytes) {
    const hasOwnSize = `key IN (SELECT key FROM ${schema}.policies WHERE max_bytes IS NOT NULL)`;
    const messages = await number(
      `SELECT sum(${stored} - ${stored} * ${next.maxRoomBytes}.0 / bytes) FROM ${schema}.rooms
       WHERE bytes > ${next.maxRoomBytes} AND head > oldest_seq AND NOT ${hasOwnSize}`,
    );
    trims.push({ setting: "maxRoomBytes", messages });
  }

  const hadSameTotal = last && trimsWhenFull(last) && last.maxTotalRoomBytes <= next.maxTotalRoomBytes;
  if (trimsWhenFull(next) && !hadSameTotal && totals.roomBytes >= next.maxTotalRoomBytes) {
    const all = await number(`SELECT sum(${stored}) FROM ${schema}.rooms WHERE head > oldest_seq`);
    trims.push({
      setting: "maxTotalRoomBytes",
      messages: all * (1 - next.maxTotalRoomBytes / totals.roomBytes),
    });
  }

  const ttlMs = retentionMs(next.ephemeralTtlSeconds);
  if (last && ttlMs < retentionMs(last.ephemeralTtlSeconds)) {
    const messages = await number(
      `SELECT sum(${stored}) FROM ${schema}.rooms WHERE expiring_since <= ${now - ttlMs}`,
    );
    trims.push({ setting: "ephemeralTtlSeconds", messages });
  }
  return trims.filter(({ messages }) => messages > 0);
}
