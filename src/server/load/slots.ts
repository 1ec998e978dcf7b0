import { refuse } from "../../rules/refusals.ts";

type SlotLimits = Record<"total" | "perClient", number>;

export class Slots {
  readonly #limits: SlotLimits;
  readonly #perClient = new Map<string, number>();
  #total = 0;

  constructor(limits: SlotLimits) {
    this.#limits = limits;
  }

  /** Takes a slot or refuses. Call the returned function once to free the slot. */
  take(client: string): () => void {
    const { total, perClient } = this.#limits;
    if (this.#total >= total || (this.#perClient.get(client) ?? 0) >= perClient)
      throw refuse("overloaded", { retryAfter: 1 });
    this.#count(client, 1);
    return () => this.#count(client, -1);
  }

  #count(client: string, change: number): void {
    const held = (this.#perClient.get(client) ?? 0) + change;
    this.#total += change;
    if (held > 0) this.#perClient.set(client, held);
    else this.#perClient.delete(client);
  }
}
