import { hash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import ipaddr from "ipaddr.js";
import { DID_PREFIX } from "../../protocol/did.ts";
import { refuse } from "../../rules/refusals.ts";
import type { Token } from "../../rules/rows.ts";
import { ACTIVITY_RESOLUTION_MS } from "../../rules/team/names.ts";
import { bearerOf, isSameSecret } from "../../serving/secrets.ts";
import type { Controls } from "../../store/types.ts";
import { toUtf8 } from "../../store/utf8.ts";
import type { Settings } from "../settings/settings.ts";

export type Address = ipaddr.IPv4 | ipaddr.IPv6;

export interface Origin {
  /** The key under which its budgets and waiter slots are counted. */
  client: string;
  address: Address | undefined;
}

export interface Caller extends Origin {
  token?: Token | undefined;
  tokenName?: string | undefined;
}

/** Who may use an operator's route. To anyone else, it does not exist. */
export type Audience = "admin" | "metrics" | "stats";

export const hashToken = (token: string): string => hash("sha256", token);

export function settingsFor(settings: Settings, token: Token | undefined): Settings {
  if (!token) return settings;
  const { rateRead, rateWrite, rateRoomsPerDay } = settings;
  return {
    ...settings,
    rateRead: token.rateRead ?? rateRead,
    rateWrite: token.rateWrite ?? rateWrite,
    rateRoomsPerDay: token.rateRoomsPerDay ?? rateRoomsPerDay,
  };
}

interface TokenUses {
  clock(): number;
  /** Saves, in the background, that a token is in use. */
  record(tokenName: string): void;
}

/** Decides who gets in, from the tokens and bans in the store. */
export class Access {
  readonly #settings: Settings;
  readonly #uses: TokenUses;
  #tokens = new Map<string, { client: string; token: Token; tokenName: string; recordedAt: number }>();
  #bannedRanges: [Address, number][] = [];
  /** Caches whether an address is banned, until the bans change. */
  #verdicts = new WeakMap<Address, boolean>();

  constructor(settings: Settings, controls: Controls, uses: TokenUses) {
    this.#uses = uses;
    this.#settings = settings;
    this.update(controls);
  }

  update({ tokens, bans }: Controls): void {
    this.#tokens = new Map(
      Array.from(tokens, ([tokenName, token]) => [
        token.hash,
        { client: `token ${token.hash}`, token, tokenName, recordedAt: 0 },
      ]),
    );
    this.#bannedRanges = [...bans.keys()]
      .filter((target) => !target.startsWith(DID_PREFIX))
      .map((range) => ipaddr.parseCIDR(range));
    this.#verdicts = new WeakMap();
  }

  identify(origin: Origin, offered: string | undefined): Caller {
    if (offered === undefined) return origin;
    const holder = this.#tokens.get(hashToken(offered));
    if (!holder) throw refuse("bad-token");
    const { client, token, tokenName } = holder;
    const now = this.#uses.clock();
    if (Math.abs(now - holder.recordedAt) >= ACTIVITY_RESOLUTION_MS) {
      holder.recordedAt = now;
      this.#uses.record(tokenName);
    }
    return { client, token, tokenName, address: origin.address };
  }

  /** Refuses a caller that is banned or lacks a valid token. Every route that touches stored content calls this. */
  checkMayEnter({ token, address }: Caller): void {
    if (token ? !this.#tokens.has(token.hash) : this.#settings.access === "token")
      throw refuse(token ? "bad-token" : "token-needed");
    if (address && this.#bannedRanges.length > 0 && this.#isBanned(address))
      throw refuse("banned", "your address");
  }

  isOperator(audience: Audience, headers: IncomingHttpHeaders): boolean {
    // Node gives each byte of a header as one character, so the secrets are compared in that form too.
    const adminToken = toUtf8(this.#settings.adminToken);
    const statsToken = toUtf8(this.#settings.statsToken);
    if (audience === "stats") return isSameSecret(headers["x-stats-token"]?.toString(), statsToken);
    const bearer = bearerOf(headers);
    return isSameSecret(bearer, adminToken) || (audience === "metrics" && isSameSecret(bearer, statsToken));
  }

  #isBanned(address: Address): boolean {
    const verdict =
      this.#verdicts.get(address) ??
      this.#bannedRanges.some((range) => range[0].kind() === address.kind() && address.match(range));
    this.#verdicts.set(address, verdict);
    return verdict;
  }
}
