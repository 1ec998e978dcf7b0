import { type Message, pause } from "../../client/internal.ts";
import { MAX_LIMIT } from "../../protocol/wire.ts";
import type { Bridge } from "./bridge.ts";
import type { Copy } from "./redactions.ts";

/** What has become of a message. It is `gone` once it has expired or its room has been deleted. */
export type Fate = "stored" | "redacted" | "gone";

interface Read {
  room: string;
  first: number;
  last: number;
  messages: Promise<Message[]>;
}

/**
 * Asks the server whether messages are still stored, one read at a time. Questions about messages near each
 * other share a read, but never one that was sent before they were asked, which could miss a redaction.
 */
export class Lookups {
  readonly #bridge: Bridge;
  readonly #budgetShare: number | undefined;
  readonly #unsent = new Set<Read>();
  #turn: Promise<unknown> = Promise.resolve();

  /** @param budgetShare is the part of the read budget that these reads may use, if not all of it. */
  constructor(bridge: Bridge, budgetShare?: number) {
    this.#bridge = bridge;
    this.#budgetShare = budgetShare;
  }

  /** Whoever asks bounds the questions that wait. */
  async fateOf({ room, seq, ts }: Copy): Promise<Fate> {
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
    const messages = this.#turn.then(async () => {
      this.#unsent.delete(read);
      const range = { since: read.first - 1, limit: read.last - read.first + 1 };
      return (await client.rooms.read(room, { ...range, signal })).messages;
    });
    const read: Read = { room, first: seq, last: seq, messages };
    this.#unsent.add(read);
    // Those who asked hear of a failure. The next read takes its turn all the same.
    this.#turn = messages.then(() => this.#rest()).catch(() => {});
    return read;
  }

  async #rest(): Promise<void> {
    const { client, signal } = this.#bridge;
    const { readsPerMinute } = await client.info();
    if (this.#budgetShare && readsPerMinute)
      await pause(60_000 / (readsPerMinute * this.#budgetShare), signal);
  }
}
