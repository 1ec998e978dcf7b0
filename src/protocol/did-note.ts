import { isDid } from "./did.ts";
import { isName } from "./names.ts";

// Besides its plain tokens, a DID note holds records. Each record has its own signature by the DID, so it can be
// trusted on a server where anyone may overwrite the note.

export interface Delegation {
  agent: string;
  /** `*`, `r:<room>` or `kv:<ns>`. */
  scope: string;
  /** Unix seconds, in digits. */
  expires: string;
  nonce: string;
  sig: string;
}

/** Where a DID receives mail, and the public key to encrypt to. */
export interface MailAddress {
  x25519?: string | undefined;
  mailbox?: string | undefined;
}

/** The `e2e:` record: a signed mail address. The one with the highest nonce counts. */
export interface AddressRecord {
  x25519: string;
  mailbox: string;
  nonce: string;
  sig: string;
}

/**
 * The `pruned:` record, which stands in for the ended delegations that were removed to make room. It voids every
 * delegation up to its nonce, except for those that it lists, so that an old copy cannot bring one back.
 */
export interface PruneRecord {
  nonce: string;
  /** The first four characters of each remaining delegation's signature, joined, or `-` for none. */
  kept: string;
  sig: string;
}

export interface DidRecords {
  addresses: AddressRecord[];
  delegations: Delegation[];
  prunings: PruneRecord[];
  /** The signatures of `retired:` records, by which a DID says that its key must never be trusted again. */
  retirements: string[];
}

/** What a DID says about itself: `<did> x25519:<key> mailbox:<room>`, then other tokens and records. */
export interface DidNote extends DidRecords {
  did: string;
  /** Each `<name>:<value>` token by name, and any other word by itself with an empty value. */
  tokens: Map<string, string>;
}

export const SCOPE_PATTERN = /^(\*|(r|kv):[a-z0-9][a-z0-9_-]{0,47})$/;
export const X25519_PATTERN = /^[\w-]{43}$/;

const DELEGATION = /(?<!\S)delegate:\s+(\S+)\s+(\S+)\s+(\d{1,19})\s+(\d{1,19})\s+([^\s:]+)(?!\S)/g;
const ADDRESS = /(?<!\S)e2e:\s+([\w-]{43}=?)\s+([\w-]+)\s+(\d{1,19})\s+([\w-]+)(?!\S)/g;
const PRUNING = /(?<!\S)pruned:\s+(\d{1,19})\s+([\w-]+)\s+([\w-]+)(?!\S)/g;
const RETIREMENT = /(?<!\S)retired:\s+([\w-]{86})(?!\S)/g;

type Unsigned<Signed> = Omit<Signed, "sig">;

export function delegationPayload(
  root: string,
  { agent, scope, expires, nonce }: Unsigned<Delegation>,
): string {
  return `delegate|${root}|${agent}|${scope}|${expires}|${nonce}`;
}

export const addressPayload = (did: string, { x25519, mailbox, nonce }: Unsigned<AddressRecord>): string =>
  `e2e|${did}|${x25519}|${mailbox}|${nonce}`;

export const pruningPayload = (did: string, { nonce, kept }: Unsigned<PruneRecord>): string =>
  `pruned|${did}|${nonce}|${kept}`;

export const retirementPayload = (did: string): string => `retired|${did}`;

/** The whole note of a retired DID. */
export const retirementNote = (did: string, sig: string): string => `${did} retired: ${sig}`;

/** Reads a note as it is written. Nothing in the result has been verified. */
export function parseDidNote(value: string): DidNote {
  const matches = (pattern: RegExp): RegExpExecArray[] => [...value.matchAll(pattern)];
  const plain = [DELEGATION, ADDRESS, PRUNING, RETIREMENT].reduce(
    (rest, pattern) => rest.replace(pattern, " "),
    value,
  );
  const [did = "", ...words] = plain.trim().split(/\s+/);
  const tokens = new Map<string, string>();
  for (const word of words) {
    const [, name = word, content = ""] = /^([^:]+):(.+)$/.exec(word) ?? [];
    if (!tokens.has(name)) tokens.set(name, content);
  }
  return {
    did,
    tokens,
    addresses: matches(ADDRESS)
      .map(([, x25519 = "", mailbox = "", nonce = "", sig = ""]) => ({ x25519, mailbox, nonce, sig }))
      .filter(({ mailbox }) => isName(mailbox)),
    delegations: matches(DELEGATION)
      .map(([, agent = "", scope = "", expires = "", nonce = "", sig = ""]) => ({
        agent,
        scope,
        expires,
        nonce,
        sig,
      }))
      .filter(({ agent, scope }) => isDid(agent) && SCOPE_PATTERN.test(scope)),
    prunings: matches(PRUNING).map(([, nonce = "", kept = "", sig = ""]) => ({ nonce, kept, sig })),
    retirements: matches(RETIREMENT).map(([, sig = ""]) => sig),
  };
}

export function formatDidNote({
  did,
  tokens,
  addresses,
  prunings,
  delegations,
  retirements,
}: DidNote): string {
  if (retirements[0]) return retirementNote(did, retirements[0]);
  const names = new Set(["x25519", "mailbox", ...tokens.keys()].filter((name) => tokens.has(name)));
  return [
    did,
    ...[...names].map((name) => (tokens.get(name) ? `${name}:${tokens.get(name)}` : name)),
    ...addresses.map(({ x25519, mailbox, nonce, sig }) => `e2e: ${x25519} ${mailbox} ${nonce} ${sig}`),
    ...prunings.map(({ nonce, kept, sig }) => `pruned: ${nonce} ${kept} ${sig}`),
    ...delegations.map(
      ({ agent, scope, expires, nonce, sig }) => `delegate: ${agent} ${scope} ${expires} ${nonce} ${sig}`,
    ),
  ].join(" ");
}

/** The address in the plain `x25519:` and `mailbox:` tokens, without any part that is malformed. */
export function plainAddress(tokens: ReadonlyMap<string, string>): MailAddress {
  const [x25519 = "", mailbox = ""] = [tokens.get("x25519"), tokens.get("mailbox")];
  return { ...(X25519_PATTERN.test(x25519) && { x25519 }), ...(isName(mailbox) && { mailbox }) };
}

export const hasAddress = ({ x25519, mailbox }: MailAddress): boolean => !!(x25519 || mailbox);

export const isSameAddress = (a: MailAddress, b: MailAddress): boolean =>
  a.x25519 === b.x25519 && a.mailbox === b.mailbox;

export const isLive = ({ expires }: Pick<Delegation, "expires">): boolean =>
  Number(expires) * 1000 > Date.now();
