import { LRUCache } from "lru-cache";
import type { z } from "zod";
import { quote } from "../../protocol/text.ts";
import type { Report } from "../core/bridge.ts";
import { checkPending } from "../core/listener.ts";
import { parseWebUrl } from "../core/outbound.ts";
import { Gone, type Peers } from "./peers.ts";
import { isSignedBy, type Signature, unauthorized } from "./signatures.ts";
import { ACTOR, isSameOrigin, type Json } from "./vocabulary.ts";

export interface Account {
  id: string;
  /** `@user@host` with the host taken from `id`, or just `id` if the actor has no valid username. */
  handle: string;
  inbox: string;
}

export type AccountList = (account: Pick<Account, "id"> & Partial<Account>) => boolean;

interface CachedAccount extends Account {
  keys: z.infer<typeof ACTOR>["publicKey"];
  fetchedAt: number;
}

const MAX_KNOWN = 2000;
const MAX_KEYS = 4;
const TRUST_KEY_MS = 3_600_000;
/** Keeps bad signatures from making the bridge flood an actor's server. */
const REFETCH_AFTER_MS = 60_000;
const MAX_FETCHING = 128;

/** @param entries each is `user@host`, a whole host, or `anyone`. */
export function accountList(flag: string, entries: string[]): AccountList {
  const names = entries.map((entry) => {
    const [, user, host = ""] = /^(?:@?([^@\s/]+)@)?([^@\s/*]+)$/.exec(entry) ?? [];
    const url = parseWebUrl(`https://${host}`);
    if (!url)
      throw new Error(`${flag} takes accounts, such as ann@social.example, and hosts, not ${quote(entry)}.`);
    return user ? `@${user.toLowerCase()}@${url.host}` : url.host;
  });
  return ({ id, handle }) =>
    names.some((name) => ["anyone", new URL(id).host, handle?.toLowerCase()].includes(name));
}

export class Accounts {
  readonly #peers: Peers;
  readonly #report: Report;
  readonly #known = new LRUCache<string, CachedAccount>({ max: MAX_KNOWN, ttl: TRUST_KEY_MS });
  readonly #fetching = new Map<string, Promise<Json>>();

  constructor(peers: Peers, report: Report) {
    this.#peers = peers;
    this.#report = report;
  }

  /** Takes the key from the actor's own document, so a `keyId` cannot impersonate another actor. */
  async authenticate(id: string, signature: Signature): Promise<Account> {
    if (!isSameOrigin(signature.keyId, id))
      throw unauthorized("the key must belong to the activity's actor.");
    const hasSigned = ({ keys }: CachedAccount): boolean =>
      keys.some(
        (key) => key.id === signature.keyId && key.owner === id && isSignedBy(signature, key.publicKeyPem),
      );
    let known = this.#known.get(id);
    if (known && hasSigned(known)) return known;
    // The actor may have changed its key.
    if (!known || Date.now() - known.fetchedAt > REFETCH_AFTER_MS) known = await this.#load(id);
    if (!hasSigned(known))
      throw unauthorized("the signature was not made with a key of the activity's actor.");
    return known;
  }

  /** A deleted actor's key can no longer be fetched, so its server is asked instead. */
  async isDeleted(id: string): Promise<boolean> {
    return (await this.#fetch(id).catch((error) => error)) instanceof Gone;
  }

  /** Only the operator sees why a fetch failed, or callers could use the bridge to probe its network. */
  document(id: string): Promise<Json> {
    return this.#fetch(id).catch((error) => {
      this.#report(`could not fetch from ${new URL(id).host}`, error);
      throw unauthorized(`cannot fetch ${quote(id)}. It must answer a signed GET, with no redirect.`);
    });
  }

  async #load(id: string): Promise<CachedAccount> {
    const actor = ACTOR.safeParse(await this.document(id)).data;
    // An inbox elsewhere would let a stranger aim a room's traffic at a third party.
    const inbox = [actor?.endpoints?.sharedInbox, actor?.inbox].find((url) => url && isSameOrigin(url, id));
    if (!actor || !inbox) throw unauthorized("the actor must have an inbox on its own server.");
    const handle = actor.preferredUsername
      ? `@${actor.preferredUsername}@${new URL(id).host}`
      : new URL(id).href;
    const known = { id, handle, inbox, keys: actor.publicKey.slice(0, MAX_KEYS), fetchedAt: Date.now() };
    this.#known.set(id, known);
    return known;
  }

  #fetch(id: string): Promise<Json> {
    const pending = this.#fetching.get(id);
    if (pending) return pending;
    checkPending([...this.#fetching.keys()], id, MAX_FETCHING, "too many actors are being fetched.");
    const fetching = this.#peers.fetch(id).finally(() => this.#fetching.delete(id));
    this.#fetching.set(id, fetching);
    return fetching;
  }
}
