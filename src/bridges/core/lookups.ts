import { type Message, pause } from "../../client/internal.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Bridge } from "./bridge.ts";
import type { Copy } from "./redactions.ts";

/** A message is `gone` once it has expired or its room has been deleted. */
export type MessageStatus = "stored" | "redacted" | "gone";

interface Read {
  room: string;
  first: number;
  last: number;
  messages: Promise<Message[]>;
}

/**
 * Checks whether messages are still stored, one read at a time. Lookups of nearby messages share a read, but
 * never one that has already been sent, which could miss a redaction.
 */
export class Lookups {
  readonly #bridge: Bridge;
  readonly #budgetShare: number | undefined;
  readonly #unsent = new Set<Read>();
  #lastRead: Promise<unknown> = Promise.resolve();

  /** @param budgetShare the fraction of the read budget to use. By default, all. */
  constructor(bridge: Bridge, budgetShare?: number) {
    this.#bridge = bridge;
    this.#budgetShare = budgetShare;
  }

  /** The caller must limit how many lookups are pending. */
  async statusOf({ room, seq, ts }: Copy): Promise<MessageStatus> {
    const fits = (read: Read): boolean =>
      read.room === room && Math.max(read.last, seq) - Math.min(read.first, seq) < MAX_LIMIT;
    const read = [...this.#unsent].find(fits) ?? this.#schedule(room, seq);
    read.first = Math.min(read.first, seq);
    read.last = Math.max(read.last, seq);
    const stored = (await read.messages).find((message) => message.seq === seq && message.ts === ts);
    if (!stored) return "gone";
    return stored.redacted ? "redacted" : "stored";
  }

  #schedule(room: string, seq: number): Read {
    const { client, signal } = this.#bridge;
    const messages = this.#lastRead.then(async () => {
      this.#unsent.delete(read);
      const range = { since: read.first - 1, limit: read.last - read.first + 1 };
      return (await client.rooms.read(room, { ...range, signal })).messages;
    });
    const read: Read = { room, first: seq, last: seq, messages };
    this.#unsent.add(read);
    // A failed read rejects its own lookups, but must not stop later reads.
    this.#lastRead = messages.then(() => this.#waitForBudget()).catch(() => {});
    return read;
  }

  async #waitForBudget(): Promise<void> {
    const { client, signal } = this.#bridge;
    const { readsPerMinute } = await client.info();
    if (this.#budgetShare && readsPerMinute)
      await pause(60_000 / (readsPerMinute * this.#budgetShare), signal);
  }
}
