import { isDid } from "../../protocol/did.ts";
import { EMPTY_ALLOW_LIST, isOwnable, ROOM_ALLOW, ROOM_NONCE, ROOM_OWNERS } from "../../protocol/names.ts";
import { nonceExceeds } from "../../protocol/signing.ts";
import { checkName } from "../checks.ts";
import type { Draft } from "../draft.ts";
import { refuse } from "../refusals.ts";
import { nonceId } from "../rows.ts";
import { findNote, saveNote } from "./lifecycle.ts";

/** Each signer has one nonce for all changes to a room's owner and allow-list. */
export function ownershipScope(room: string): string {
  return `${ROOM_OWNERS}/${room}`;
}

/** Stands in for the DID in the row of an imported nonce, which every key must exceed. */
export const ANY_SIGNER = "";

export function lastOwnershipNonce({ nonces }: Draft, room: string, did: string): string | undefined {
  const [own, floor] = [did, ANY_SIGNER].map(
    (signer) => nonces.get(nonceId(ownershipScope(room), signer))?.nonce,
  );
  return own === undefined || (floor !== undefined && nonceExceeds(floor, own)) ? floor : own;
}

export function ownerOf(draft: Draft, room: string): string | undefined {
  return isOwnable(room) ? findNote(draft, ROOM_OWNERS, room)?.value : undefined;
}

export function checkMayPost(draft: Draft, room: string, signer: string | undefined): void {
  const owner = ownerOf(draft, room);
  if (owner === undefined || owner === signer) return;
  if (signer === undefined) throw refuse("room-owned", { room });
  // Every entry is a whole DID of one length, so a match cannot straddle two.
  if (!findNote(draft, ROOM_ALLOW, room)?.value.includes(signer)) {
    throw refuse("not-listed", { room, did: signer });
  }
}

export function checkMaySetOwner(
  draft: Draft,
  room: string,
  newOwner: string,
  signer: string | undefined,
): void {
  if (!isOwnable(room)) throw refuse("not-ownable", { room });
  if (!isDid(newOwner)) throw refuse("bad-owner", newOwner);
  const owner = ownerOf(draft, checkName(room));
  if (owner !== undefined) {
    if (signer !== owner) throw refuse("already-owned", { room });
    return;
  }
  if (signer !== newOwner) throw refuse("claim-unsigned", { room });
  if (draft.rooms.get(room)) throw refuse("claim-too-late", { room });
}

export function checkMaySetAllowList(
  draft: Draft,
  room: string,
  list: string,
  signer: string | undefined,
): void {
  const owner = ownerOf(draft, checkName(room));
  if (owner === undefined) throw refuse("no-owner", { room });
  if (signer !== owner) throw refuse("not-owner", { room });
  const stranger = list === EMPTY_ALLOW_LIST ? undefined : list.split(/\s+/).find((word) => !isDid(word));
  if (stranger !== undefined) throw refuse("bad-allow-list", stranger);
}

/** Updates the related notes after a write to a room's owner or allow-list. A new claim empties an old allow-list. */
export function settleOwnership(draft: Draft, room: string, startsAfresh: boolean): void {
  if (startsAfresh && findNote(draft, ROOM_ALLOW, room))
    saveNote(draft, ROOM_ALLOW, room, { value: EMPTY_ALLOW_LIST });
  // The note shows the current owner's own nonce, so a previous owner cannot leave it at a value too high to exceed.
  const spent = lastOwnershipNonce(draft, room, ownerOf(draft, room) ?? ANY_SIGNER);
  saveNote(draft, ROOM_NONCE, room, { value: spent ?? "0" });
}
