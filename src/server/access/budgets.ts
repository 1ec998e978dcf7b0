import { LRUCache } from "lru-cache";
import { NO_LIMIT } from "../../rules/limits.ts";
import { refuse } from "../../rules/refusals.ts";
import {
  type Bucket,
  describeRefill,
  MINUTE_MS,
  type Rate,
  secondsToNextToken,
  tokensAt,
} from "../../rules/token-bucket.ts";
import type { SharedBudgets } from "../../store/types.ts";
import type { Settings } from "../settings/settings.ts";
import type { Caller } from "./access.ts";

const MAX_BUCKETS = 20_000;
/** A reader that is running low is warned at intervals of its budget divided by this. */
const READ_WARNINGS = 24;
/** Servers draw tokens in advance, together at most this share of a budget. That bounds the error of the count. */
const SHARE_HELD = 0.2;

export type Budgets = Record<"read" | "write", Budget>;

export function createBudgets({ rateRead, rateWrite }: Settings, shared: SharedBudgets | undefined): Budgets {
  return { read: new Budget("read", rateRead, shared), write: new Budget("write", rateWrite, shared) };
}

/** A client's token bucket, as last seen if servers share it. `held` counts the tokens drawn here in advance. */
interface Account extends Bucket {
  held: number;
  drawing?: Promise<void> | undefined;
}

function drawSize(rate: Rate, { servers }: SharedBudgets): number {
  return 1 + Math.floor((SHARE_HELD * rate.size) / servers);
}

class Budget {
  readonly #name: "read" | "write";
  readonly #rate: Rate;
  readonly #shared: SharedBudgets | undefined;
  readonly #accounts = new LRUCache<string, Account>({ max: MAX_BUCKETS });

  constructor(name: "read" | "write", perMinute: number, shared: SharedBudgets | undefined) {
    this.#name = name;
    this.#rate = { size: perMinute, periodMs: MINUTE_MS };
    this.#shared = shared;
  }

  /**
   * Takes one token, or refuses.
   * @returns the footer line when the client is due a warning, and otherwise nothing.
   */
  spend(caller: Caller, now: number): string | Promise<string> {
    const { client, token } = caller;
    const own = this.#name === "read" ? token?.rateRead : token?.rateWrite;
    const rate = own ? { size: own, periodMs: MINUTE_MS } : this.#rate;
    if (rate.size === NO_LIMIT) return "";
    let account = this.#accounts.get(client);
    if (!account) {
      account = { tokens: rate.size, at: now, held: 0 };
      this.#accounts.set(client, account);
    }
    account.tokens = tokensAt(account, rate, now);
    account.at = now;
    // Drop excess tokens that were drawn when there were fewer servers or the budget was larger.
    if (this.#shared) account.held = Math.min(account.held, drawSize(rate, this.#shared));

    if (account.held > 0) account.held--;
    else if (account.tokens < 1) {
      // Other servers can only have taken more since, so this needs no look at the shared bucket.
      throw refuse("rate-limited", {
        budget: this.#name,
        rate,
        retryAfter: secondsToNextToken(account.tokens, rate),
      });
    } else if (!this.#shared) account.tokens--;
    else {
      account.drawing ??= this.#shared
        .take(`${this.#name} ${client}`, rate, drawSize(rate, this.#shared), now)
        .then(({ taken, left }) => void Object.assign(account, left, { held: account.held + taken }))
        .finally(() => {
          account.drawing = undefined;
        });
      return account.drawing.then(() => this.spend(caller, Math.max(now, account.at)));
    }
    return this.#warning(Math.floor(account.tokens) + account.held, rate);
  }

  #warning(left: number, rate: Rate): string {
    const warnEvery = this.#name === "read" ? Math.max(1, Math.floor(rate.size / READ_WARNINGS)) : 1;
    if (left * 4 > rate.size || (left + 1) % warnEvery !== 0) return "";
    return (
      `# budget: ${left} of ${rate.size} ${this.#name}s left this minute ` +
      `(refills at ${describeRefill(rate)}; limits are in /.well-known/agent.json)\n`
    );
  }
}
