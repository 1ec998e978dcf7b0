import type { RefusalCode } from "../../rules/refusals.ts";
import type { Call } from "../http/call.ts";
import type { Settings } from "../settings/settings.ts";

const MAX_IDENTITIES = 50_000;
const PROXY_HEADERS = ["cf-connecting-ip", "x-forwarded-for", "x-real-ip", "true-client-ip"];
const DUPLICATE_REF = /^422-[\da-f]{1,8}-[\da-f]{4}$/;

/** Counts of requests since the start, for `/stats`. */
export class Traffic {
  readonly requests = { read: 0, write: 0, create: 0, rate_limited: 0, duplicate: 0, followed: 0 };
  readonly identities = new Set<string>();
  readonly startedAt: number;
  /** A high count means that every caller shares the budget of a proxy. */
  proxiedIgnored = 0;
  readonly #trustsHeader: boolean;

  constructor(settings: Settings, now: number) {
    this.#trustsHeader = settings.clientIpHeader !== "";
    this.startedAt = now;
  }

  countCall({ caller, headers, query }: Call, budget: "read" | "write" | undefined): void {
    if (query.size > 0 && DUPLICATE_REF.test(query.get("ref") ?? "")) this.requests.followed++;
    if (!budget) return;
    this.requests[budget]++;
    if (this.identities.size < MAX_IDENTITIES) this.identities.add(caller.client);
    if (!this.#trustsHeader && PROXY_HEADERS.some((name) => headers[name] !== undefined))
      this.proxiedIgnored++;
  }

  countRefusal(code: RefusalCode): void {
    if (code === "rate-limited" || code === "create-limited") this.requests.rate_limited++;
    else if (code === "duplicate") this.requests.duplicate++;
  }
}
