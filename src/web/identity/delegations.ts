import { addDelegation, trustedPart } from "../../client/core/delegations.ts";
import { ConflictError } from "../../client/core/errors.ts";
import { didNoteAddress, isDid } from "../../protocol/did.ts";
import { type Delegation, type DidNote, formatDidNote, SCOPE_PATTERN } from "../../protocol/did-note.ts";
import { notePayload } from "../../protocol/signing.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { readNote } from "../api/http.ts";
import { replaceNote } from "../notes/write.ts";
import { type Identity, sha256Hex, signingKey, verify } from "./ed25519.ts";

const MAX_ATTEMPTS = 3;

export async function readOwnNote(did: string): Promise<{ note: NoteJson; trusted: DidNote }> {
  const { ns, key } = didNoteAddress((await sha256Hex(did)).slice(0, 16));
  const note = await readNote(ns, key);
  const value = note.value ?? "";
  const isSigned = await verify(did, notePayload(ns, key, note.nonce ?? "", value), note.sig ?? "");
  return { note, trusted: await trustedPart(did, value, isSigned, verify) };
}

/**
 * Publishes a delegation in place of any earlier one to the same agent. An expiry in the past revokes.
 * @returns all of the root's delegations.
 */
export async function delegate(
  root: Identity,
  terms: Pick<Delegation, "agent" | "scope" | "expires">,
): Promise<Delegation[]> {
  if (!isDid(terms.agent)) throw new Error("An agent's DID has 56 characters and starts did:key:z6Mk.");
  if (!SCOPE_PATTERN.test(terms.scope)) throw new Error("A scope is *, r:<room> or kv:<namespace>.");
  for (let attempt = 1; ; attempt++) {
    const { note, trusted } = await readOwnNote(root.did);
    const delegations = await addDelegation(signingKey(root), trusted.delegations, terms);
    try {
      await replaceNote(note, formatDidNote({ ...trusted, delegations }), root);
      return delegations;
    } catch (error) {
      if (!(error instanceof ConflictError) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
