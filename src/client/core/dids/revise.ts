import {
  type AddressRecord,
  addressPayload,
  type Delegation,
  type DidNote,
  type DidRecords,
  delegationPayload,
  formatDidNote,
  hasAddress,
  isLive,
  isSameAddress,
  type MailAddress,
  plainAddress,
  pruningPayload,
} from "../../../protocol/did-note.ts";
import { MAX_VALUE_CHARS } from "../../../protocol/text.ts";
import { formatDuration } from "../../../protocol/units.ts";
import { RetiredKeyError, TechnocoreError, WouldReplaceError } from "../errors.ts";
import { nextNonce, type SigningKey } from "../nonces.ts";
import { byNonce, type CheckedNote, currentDelegations, markOf, mergeRecords, newest } from "./records.ts";

// How a DID's next note is made from the copies of its last. The library, the CLI and the page all use this.

export interface Copies {
  /** The server's. */
  published: CheckedNote;
  /** The owner's own, which may be out of date if the key is also used on another machine. */
  saved: CheckedNote;
  /** Records that were read or written earlier, on any server. */
  seen: DidRecords;
  /** X25519 keys that the DID is known to have published before. */
  formerKeys?: string[];
}

export interface Change {
  address?: MailAddress;
  delegation?: Pick<Delegation, "agent" | "scope" | "expires">;
  /** Allows the change to cancel a delegation for another scope, or to go back to an older address. */
  replace?: boolean | undefined;
  /** Decides on an address that anyone may have written, if the DID has no other. @returns the one to sign. */
  adopt(unsigned: MailAddress): Promise<MailAddress | undefined>;
}

export interface Revision {
  value: string;
  /** An unsigned address of the server's copy that the new note no longer has. */
  dropped: MailAddress | undefined;
}

/**
 * An address that has no record yet is of unknown age. Its first record gets one of these nonces, so that it never
 * outranks an address that the owner has chosen since, on another machine.
 */
const UNDATED = { saved: "1", published: "2" };

export async function reviseNote(key: SigningKey, copies: Copies, change: Change): Promise<Revision> {
  const { published, saved, seen } = copies;
  const records = mergeRecords(published, saved);
  const known = mergeRecords(records, seen);
  const tokens = new Map([...saved.tokens, ...(published.isSigned ? published.tokens : [])]);
  const note: DidNote = { ...known, did: key.did, tokens, delegations: currentDelegations(records, seen) };
  if (note.retirements.length > 0) throw new RetiredKeyError(key.did);

  const unsigned = published.isSigned || published.addresses[0] ? {} : plainAddress(published.tokens);
  const { nonce, ...address } = await chooseAddress(key, copies, unsigned, change);
  const { x25519, mailbox } = address;
  if (x25519) tokens.set("x25519", x25519);
  if (mailbox) tokens.set("mailbox", mailbox);
  note.addresses = x25519 && mailbox ? [await signAddress(key, { x25519, mailbox, nonce })] : [];

  if (change.delegation) await addDelegation(key, note, known, change.delegation, change.replace);
  const isKept = (["x25519", "mailbox"] as const).every(
    (part) => !unsigned[part] || unsigned[part] === address[part],
  );
  return { value: await formatToFit(key, note, known), dropped: isKept ? undefined : unsigned };
}

/** Ed25519 is deterministic, so signing an unchanged address gives the same record again. */
async function signAddress(key: SigningKey, terms: Omit<AddressRecord, "sig">): Promise<AddressRecord> {
  return { ...terms, sig: await key.sign(addressPayload(key.did, terms)) };
}

async function chooseAddress(
  key: SigningKey,
  { published, saved, seen, formerKeys = [] }: Copies,
  unsigned: MailAddress,
  { address: wanted = {}, replace, adopt }: Change,
): Promise<MailAddress & { nonce: string }> {
  const addressesIn = (copy: CheckedNote, nonce: string): (MailAddress & { nonce: string })[] =>
    copy.addresses[0] || !copy.isSigned ? copy.addresses : [{ ...plainAddress(copy.tokens), nonce }];
  const own = [...addressesIn(published, UNDATED.published), ...addressesIn(saved, UNDATED.saved)].filter(
    hasAddress,
  );
  const isWhole = !!(wanted.x25519 && wanted.mailbox);
  // A record from another server updates an address, but is not published where the DID has none.
  const isAddressed = own.length > 0 || hasAddress(wanted) || hasAddress(unsigned);
  const [signed] = newest([...own, ...(isAddressed ? seen.addresses : [])]);
  const adopted = !signed && !isWhole && hasAddress(unsigned) ? await adopt(unsigned) : undefined;
  const current = signed ?? { ...adopted, nonce: UNDATED.saved };

  const next = { x25519: wanted.x25519 ?? current.x25519, mailbox: wanted.mailbox ?? current.mailbox };
  if (isSameAddress(next, current)) return { ...next, nonce: current.nonce };
  const isOlder =
    [...own, ...seen.addresses].some((each) => isSameAddress(next, each)) ||
    (next.x25519 !== current.x25519 && formerKeys.includes(next.x25519 ?? ""));
  if (isOlder && !replace) {
    throw new WouldReplaceError(
      "this key has published a newer mailbox, perhaps from another machine, which would get no more mail.",
    );
  }
  return { ...next, nonce: nextNonce(key, current.nonce) };
}

async function addDelegation(
  key: SigningKey,
  note: DidNote,
  known: DidRecords,
  { agent, scope, expires }: NonNullable<Change["delegation"]>,
  replace: boolean | undefined,
): Promise<void> {
  const isTheAgents = (each: Delegation): boolean => each.agent === agent;
  const earlier = note.delegations.find(isTheAgents);
  if (earlier && isLive(earlier) && isLive({ expires }) && earlier.scope !== scope && !replace) {
    throw new WouldReplaceError(
      `an agent has one delegation at a time, so this would cancel its delegation for ${earlier.scope}.`,
    );
  }
  const [last] = newest([...known.delegations.filter(isTheAgents), ...known.prunings]);
  const terms = { agent, scope, expires, nonce: nextNonce(key, last?.nonce) };
  const delegation = { ...terms, sig: await key.sign(delegationPayload(key.did, terms)) };
  note.delegations = [...note.delegations.filter((each) => !isTheAgents(each)), delegation];

  // A new grant must leave room for a `pruned:` record, or a later revocation could not be published.
  const live = note.delegations.filter(isLive);
  const pruning = { ...delegation, kept: live.map(markOf).join("") };
  const isNewGrant = isLive(delegation) && !(earlier && isLive(earlier));
  if (isNewGrant && !fits({ ...note, delegations: live, prunings: [pruning] }))
    throw fullError(live.length - 1);
}

const fits = (note: DidNote): boolean => formatDidNote(note).length <= MAX_VALUE_CHARS;

const fullError = (count: number): TechnocoreError =>
  new TechnocoreError(`the DID note is full, with ${count} delegations in force. Revoke one first.`);

/** Formats a note. If it is too long, the oldest of its ended delegations make room. */
async function formatToFit(key: SigningKey, note: DidNote, known: DidRecords): Promise<string> {
  let pruned = note;
  const ended = note.delegations.filter((each) => !isLive(each)).sort(byNonce);
  for (const oldest of ended) {
    if (fits(pruned)) break;
    const delegations = pruned.delegations.filter((each) => each !== oldest);
    const [{ nonce } = oldest] = newest([oldest, ...pruned.prunings]);
    // The record is valid on every server, so it must also spare the grants that are published only elsewhere.
    const elsewhere = known.delegations.filter(
      (each) => isLive(each) && !note.delegations.some(({ agent }) => agent === each.agent),
    );
    const older = [...delegations, ...elsewhere].filter((each) => byNonce(each, { nonce }) <= 0);
    const terms = { nonce, kept: older.map(markOf).join("") || "-" };
    const sig = await key.sign(pruningPayload(key.did, terms));
    pruned = { ...note, delegations, prunings: [{ ...terms, sig }] };
  }
  // A note that another program filled with grants has no room for our records, yet must still take a revocation.
  const addresses = note.addresses.filter(({ nonce }) => !Object.values(UNDATED).includes(nonce));
  const fitting = [pruned, { ...note, addresses }].find(fits);
  if (!fitting) throw fullError(note.delegations.length - ended.length);
  return formatDidNote(fitting);
}

/** A warning, if the server would delete an idle DID note before a delegation ends. */
export function earlyExpiryWarning(
  { expires }: Pick<Delegation, "expires">,
  retentionSeconds: number | undefined,
): string | undefined {
  if (!retentionSeconds || Number(expires) <= Date.now() / 1000 + retentionSeconds) return undefined;
  return `This server deletes a DID note after ${formatDuration(retentionSeconds)} without a write, and the delegation with it.`;
}
