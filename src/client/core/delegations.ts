import {
  type Delegation,
  type DidNote,
  delegationPayload,
  latestDelegations,
  parseDidNote,
} from "../../protocol/did-note.ts";
import { nextNonce, type SigningKey } from "./nonces.ts";

type Verify = (did: string, payload: string, sig: string) => boolean | Promise<boolean>;

/**
 * The part of a DID's note that the DID has signed. Anyone may have written the rest.
 * @param isSigned whether the DID signed the note as a whole. Each delegation has its own signature.
 */
export async function trustedPart(
  did: string,
  value: string,
  isSigned: boolean,
  verify: Verify,
): Promise<DidNote> {
  const { tokens, delegations } = parseDidNote(value);
  const valid = await Promise.all(
    delegations.map((each) => verify(did, delegationPayload(did, each), each.sig)),
  );
  const latest = latestDelegations(delegations.filter((_, index) => valid[index]));
  return { did, tokens: isSigned ? tokens : new Map(), delegations: latest };
}

/** Signs a delegation. @returns `existing`, with the new one in place of any to the same agent. */
export async function addDelegation(
  root: SigningKey,
  existing: readonly Delegation[],
  { agent, scope, expires }: Pick<Delegation, "agent" | "scope" | "expires">,
): Promise<Delegation[]> {
  const nonce = nextNonce(root, existing.find((each) => each.agent === agent)?.nonce);
  const terms = { agent, scope, expires, nonce };
  return latestDelegations([
    ...existing,
    { ...terms, sig: await root.sign(delegationPayload(root.did, terms)) },
  ]);
}
