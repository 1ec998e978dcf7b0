import { didNoteOf } from "../../ed25519/keys.ts";
import { isDidNote } from "../../protocol/did.ts";
import { ROOM_ALLOW, ROOM_NONCE, ROOM_OWNERS, TOPICS } from "../../protocol/names.ts";
import type { Draft } from "../draft.ts";
import { refuse } from "../refusals.ts";
import { nonceId } from "../rows.ts";
import { findNote } from "./lifecycle.ts";
import { checkMaySetAllowList, checkMaySetOwner, ownerOf, ownershipScope } from "./ownership.ts";
import { isRetired, isRetirement } from "./retirement.ts";

// Anyone may write a note, except for ownership notes, and DID notes or topics that their owner has signed.

export const isOwnershipNote = (ns: string): boolean => ns === ROOM_OWNERS || ns === ROOM_ALLOW;

export function noteNonceId(ns: string, key: string, did: string): string {
  if (isOwnershipNote(ns)) return nonceId(ownershipScope(key), did);
  // Only one DID can sign a DID note. The key leaves it out, so that an unsigned write can find the row too.
  return nonceId(`${ns}/${key}`, ns === TOPICS ? did : "");
}

/** A signed DID note is protected while its nonce is remembered, and a signed topic while the note exists. */
function takesOnlySigned(draft: Draft, ns: string, key: string): boolean {
  if (ns === TOPICS) return !!findNote(draft, ns, key)?.signature && ownerOf(draft, key) !== undefined;
  return isDidNote(ns, key) && draft.nonces.get(noteNonceId(ns, key, "")) !== undefined;
}

export function checkMayWrite(
  draft: Draft,
  ns: string,
  key: string,
  value: string,
  signer: string | undefined,
): void {
  if (ns === ROOM_NONCE) throw refuse("server-note");
  if (signer === undefined && isRetirement(ns, key, value)) return;
  if (isRetired(draft, ns, key)) throw refuse("retired-key", { ns, key });
  if (ns === ROOM_OWNERS) checkMaySetOwner(draft, key, value, signer);
  else if (ns === ROOM_ALLOW) checkMaySetAllowList(draft, key, value, signer);
  else if (signer !== undefined) checkMaySign(draft, ns, key, signer);
  else if (takesOnlySigned(draft, ns, key)) throw refuse("signed-note", { ns, key });
}

function checkMaySign(draft: Draft, ns: string, key: string, signer: string): void {
  if (isDidNote(ns, key)) {
    const own = didNoteOf(signer);
    if (own.ns !== ns || own.key !== key) throw refuse("not-your-note", own);
    return;
  }
  const owner = ns === TOPICS ? ownerOf(draft, key) : undefined;
  if (owner === undefined) throw refuse("unsignable-note");
  if (owner !== signer) throw refuse("not-owner", { room: key });
}

export function checkMayDelete(draft: Draft, ns: string, key: string): void {
  if (ns === ROOM_NONCE) throw refuse("server-note");
  if (isOwnershipNote(ns) || takesOnlySigned(draft, ns, key) || isRetired(draft, ns, key))
    throw refuse("unsigned-change", "delete");
}
