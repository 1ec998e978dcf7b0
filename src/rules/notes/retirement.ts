import { didNoteOf } from "../../ed25519/keys.ts";
import { Verifier } from "../../ed25519/verify.ts";
import { isDid, isDidNote } from "../../protocol/did.ts";
import { retirementNote, retirementPayload } from "../../protocol/did-note.ts";
import type { Draft } from "../draft.ts";
import { findNote } from "./lifecycle.ts";

// A key is retired because someone else may have it. So a retirement needs no nonce, which the thief could have used
// up, and no later signature undoes it.

/** Whether `value` is the signed retirement of the DID whose note this is. */
export function isRetirement(ns: string, key: string, value: string): boolean {
  if (!isDidNote(ns, key)) return false;
  const [did = "", , sig = ""] = value.split(" ", 3);
  if (value !== retirementNote(did, sig) || !isDid(did)) return false;
  const own = didNoteOf(did);
  return own.ns === ns && own.key === key && new Verifier(did).verify(retirementPayload(did), sig);
}

export function isRetired(draft: Draft, ns: string, key: string): boolean {
  return isDidNote(ns, key) && isRetirement(ns, key, findNote(draft, ns, key)?.value ?? "");
}
