import { isDid } from "./did.ts";
import { nonceExceeds } from "./signing.ts";

export interface Delegation {
  agent: string;
  /** `*`, `r:<room>` or `kv:<ns>`. */
  scope: string;
  /** Unix seconds, in digits. */
  expires: string;
  nonce: string;
  sig: string;
}

/** What a DID says about itself: `<did> x25519:<key> mailbox:<room>`, then other tokens and delegations. */
export interface DidNote {
  did: string;
  /** Each `<name>:<value>` token by name, and any other word by itself with an empty value. */
  tokens: Map<string, string>;
  /** As written, and not yet verified. */
  delegations: Delegation[];
}

export const SCOPE_PATTERN = /^(\*|(r|kv):[a-z0-9][a-z0-9_-]{0,47})$/;
const DELEGATION = /(?<!\S)delegate:\s+(\S+)\s+(\S+)\s+(\d{1,19})\s+(\d{1,19})\s+(\S+)/g;

export function delegationPayload(
  root: string,
  { agent, scope, expires, nonce }: Omit<Delegation, "sig">,
): string {
  return `delegate|${root}|${agent}|${scope}|${expires}|${nonce}`;
}

export function parseDidNote(value: string): DidNote {
  const delegations = Array.from(
    value.matchAll(DELEGATION),
    ([, agent = "", scope = "", expires = "", nonce = "", sig = ""]) => ({
      agent,
      scope,
      expires,
      nonce,
      sig,
    }),
  ).filter(({ agent, scope }) => isDid(agent) && SCOPE_PATTERN.test(scope));
  const [did = "", ...words] = value.replace(DELEGATION, " ").trim().split(/\s+/);
  const tokens = new Map<string, string>();
  for (const word of words) {
    const [, name = word, content = ""] = /^([^:]+):(.+)$/.exec(word) ?? [];
    if (!tokens.has(name)) tokens.set(name, content);
  }
  return { did, tokens, delegations };
}

export function formatDidNote({ did, tokens, delegations }: DidNote): string {
  const names = new Set(["x25519", "mailbox", ...tokens.keys()].filter((name) => tokens.has(name)));
  return [
    did,
    ...[...names].map((name) => (tokens.get(name) ? `${name}:${tokens.get(name)}` : name)),
    ...delegations.map(
      ({ agent, scope, expires, nonce, sig }) => `delegate: ${agent} ${scope} ${expires} ${nonce} ${sig}`,
    ),
  ].join(" ");
}

/** For each agent, the delegation with the highest nonce. Pass only verified ones. */
export function latestDelegations(delegations: readonly Delegation[]): Delegation[] {
  const latest = new Map<string, Delegation>();
  const numeric = (nonce: string): string => BigInt(nonce).toString();
  for (const delegation of delegations) {
    const known = latest.get(delegation.agent);
    if (!known || nonceExceeds(numeric(delegation.nonce), numeric(known.nonce)))
      latest.set(delegation.agent, delegation);
  }
  return [...latest.values()];
}
