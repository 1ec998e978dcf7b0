import {
  addressPayload,
  type Delegation,
  type DidNote,
  type DidRecords,
  delegationPayload,
  type PruneRecord,
  parseDidNote,
  pruningPayload,
  retirementPayload,
} from "../../../protocol/did-note.ts";

// Which of a DID's signed records count, given any number of copies of its note.

export type Verify = (did: string, payload: string, sig: string) => boolean | Promise<boolean>;

/** A copy of a DID's note whose records have been verified. */
export interface CheckedNote extends DidNote {
  /** Whether the tokens are the DID's own. If not, anyone may have written them. */
  isSigned: boolean;
}

/**
 * Parses a note, and keeps the newest of the records that `did` has signed.
 * @param isSigned whether the DID signed the note as a whole.
 */
export async function checkNote(
  did: string,
  value: string,
  isSigned: boolean,
  verify: Verify,
): Promise<CheckedNote> {
  const note = parseDidNote(value);
  async function verified<Signed extends { sig: string }>(
    records: Signed[],
    payloadOf: (did: string, record: Signed) => string,
  ): Promise<Signed[]> {
    const valid = await Promise.all(records.map((each) => verify(did, payloadOf(did, each), each.sig)));
    return records.filter((_, index) => valid[index]);
  }
  const retirements = note.retirements.map((sig) => ({ sig }));
  const records = mergeRecords({
    addresses: await verified(note.addresses, addressPayload),
    delegations: await verified(note.delegations, delegationPayload),
    prunings: await verified(note.prunings, pruningPayload),
    retirements: (await verified(retirements, retirementPayload)).map(({ sig }) => sig),
  });
  return { did, isSigned, tokens: note.did === did ? note.tokens : new Map(), ...records };
}

export const byNonce = (a: { nonce: string }, b: { nonce: string }): number =>
  Number(BigInt(a.nonce) - BigInt(b.nonce));

/** The record with the highest nonce, in a list of at most one. Of equals, the first wins. */
export const newest = <Numbered extends { nonce: string }>(records: readonly Numbered[]): Numbered[] =>
  records.toSorted((a, b) => byNonce(b, a)).slice(0, 1);

/** How a `pruned:` record names a delegation. Only the DID can make signatures, so a short prefix is enough. */
export const markOf = ({ sig }: Delegation): string => sig.slice(0, 4);

function survives(delegation: Delegation, pruning: PruneRecord): boolean {
  const marks: string[] = pruning.kept.match(/.{4}/g) ?? [];
  return byNonce(delegation, pruning) > 0 || marks.includes(markOf(delegation));
}

/** The newest state in several verified copies: one address, one pruning and a delegation for each agent. */
export function mergeRecords(...copies: DidRecords[]): DidRecords {
  const prunings = copies.flatMap((copy) => copy.prunings);
  const latest = new Map<string, Delegation>();
  for (const delegation of copies.flatMap((copy) => copy.delegations)) {
    const other = latest.get(delegation.agent);
    if (!other || byNonce(delegation, other) > 0) latest.set(delegation.agent, delegation);
  }
  return {
    addresses: newest(copies.flatMap((copy) => copy.addresses)),
    delegations: [...latest.values()].filter((each) => prunings.every((pruning) => survives(each, pruning))),
    prunings: newest(prunings),
    retirements: copies.flatMap((copy) => copy.retirements).slice(0, 1),
  };
}

/**
 * Replaces delegations by newer ones that were seen earlier, perhaps on another server. It adds none, because a
 * delegation counts only where it is published.
 */
export function currentDelegations(published: DidRecords, seen: DidRecords): Delegation[] {
  const agents = new Set(published.delegations.map(({ agent }) => agent));
  return mergeRecords(published, seen).delegations.filter(({ agent }) => agents.has(agent));
}
