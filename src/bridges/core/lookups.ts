import { type Message, pause } from "../../client/internal.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Bridge } from "./bridge.ts";
import type { Copy } from "./redactions.ts";

/** A message is `gone` once it has expired or its room has been deleted. */
export type MessageStatus = "stored" | "redacted" | "gone";

/** The caller must limit how many lookups are pending. */
export type LookUp = (copy: Copy) => Promise<MessageStatus>;

interface Read {
  room: string;
  first: number;
  last: number;
  messages: Promise<Message[]>;
}

/**
 * Checks whether messages are still stored, one read at a time. Lookups of nearby messages share a read, but
 * never one that has already been sent, which could miss a redaction.
 * @param budgetShare the fraction of the read budget to use. By default, all.
 */
export function createLookUp({ client, signal }: Bridge, budgetShare?: number): LookUp {
  const unsent = new Set<Read>();
  let lastRead: Promise<unknown> = Promise.resolve();

  function schedule(room: string, seq: number): Read {
    const messages = lastRead.then(async () => {
      unsent.delete(read);
      const range = { since: read.first - 1, limit: read.last - read.first + 1 };
      return (await client.rooms.read(room, { ...range, signal })).messages;
    });
    const read: Read = { room, first: seq, last: seq, messages };
    unsent.add(read);
    // A failed read rejects its own lookups, but must not stop later reads.
    lastRead = messages.then(waitForBudget).catch(() => {});
    return read;
  }

  async function waitForBudget(): Promise<void> {
    const { readsPerMinute } = await client.info();
    if (budgetShare && readsPerMinute) await pause(60_000 / (readsPerMinute * budgetShare), signal);
  }

  return async ({ room, seq, ts }) => {
    const fits = (read: Read): boolean =>
      read.room === room && Math.max(read.last, seq) - Math.min(read.first, seq) < MAX_LIMIT;
    const read = [...unsent].find(fits) ?? schedule(room, seq);
    read.first = Math.min(read.first, seq);
    read.last = Math.max(read.last, seq);
    const stored = (await read.messages).find(
      (message) => message.seq === seq && [message.ts, ""].includes(ts),
    );
    if (!stored) return "gone";
    return stored.redacted ? "redacted" : "stored";
  };
}
