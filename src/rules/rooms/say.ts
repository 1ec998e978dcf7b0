import { EVENTS_ROOM, isMailbox, isPrivate } from "../../protocol/names.ts";
import { nonceExceeds } from "../../protocol/signing.ts";
import { MAX_MENTIONS, mentionsIn } from "../../protocol/team/mentions.ts";
import { MAX_TEXT_CHARS } from "../../protocol/text.ts";
import { checkLength, checkName, checkNotBanned } from "../checks.ts";
import { digest } from "../digest.ts";
import type { Draft } from "../draft.ts";
import { isTeam, NO_LIMIT, trimsWhenFull } from "../limits.ts";
import { spendNonce } from "../nonces.ts";
import { checkMayPost } from "../notes/ownership.ts";
import { Refusal, type RefusalData, refuse } from "../refusals.ts";
import { nonceId } from "../rows.ts";
import { isInFeed, unknownNames } from "../team/feed.ts";
import { checkMayUseName } from "../team/names.ts";
import { type Bucket, DAY_MS, secondsToNextToken, tokensAt } from "../token-bucket.ts";
import { checkDuplicate } from "./duplicates.ts";
import { appendRecord, type NewMessage, type Said } from "./lifecycle.ts";
import { contentOf, findRepeat, rememberId } from "./write-ids.ts";

export interface Say extends NewMessage {
  kind: "say";
  room: string;
  fromRefusal?: RefusalData | undefined;
  /** Makes the write safe to repeat. */
  id?: string | undefined;
  /** Whose budget pays if this creates the room. */
  client: string;
  /** That budget, if a token has its own. */
  roomsPerDay?: number | null | undefined;
}

/** Posts a message. The checks stand in the order in which the protocol refuses. */
export function say(draft: Draft, command: Say): Said {
  const { room, text, from, signature, fromRefusal, client, members } = command;
  if (room === EVENTS_ROOM) throw refuse("server-room");
  checkName(room);
  if (!signature && isMailbox(room)) throw refuse("mailbox-unsigned", { room });
  if (draft.policies.get(room)?.frozen) throw refuse("room-frozen", { room });
  checkNotBanned(draft, signature);
  checkMayPost(draft, room, signature?.did);
  const repeat = findRepeat(draft, command);
  const last = signature && draft.nonces.get(nonceId(room, signature.did));
  const isFresh = !last || nonceExceeds(signature.nonce, last.nonce);
  if (repeat) {
    // The repeat has a new signature. Spend its nonce, or someone could post it again without the id.
    if (signature && isFresh) spendNonce(draft, nonceId(room, signature.did), signature, repeat.seq);
    return repeat;
  }
  const isNew = !draft.rooms.get(room);
  const budgetAfter = isNew ? checkCreateBudget(draft, command) : undefined;
  if (fromRefusal) throw new Refusal(fromRefusal);
  if (last?.seq && last.nonce === signature?.nonce && last.proof === digest(signature.sig)) {
    throw refuse("stale-nonce", { room, nonce: last.nonce, last: last.nonce, storedSeq: last.seq });
  }
  const countCopy = checkDuplicate(draft, room, contentOf(command));
  if (!signature) checkName(from);
  checkLength(text, MAX_TEXT_CHARS);
  if (!signature) checkMayUseName(draft, { name: from, by: members?.by }, !members?.bridged);
  const mentions = isTeam(draft.limits) && isInFeed(room) && !members?.bridged ? mentionsIn(text) : [];
  if (mentions.length > MAX_MENTIONS) throw refuse("too-many-mentions", MAX_MENTIONS);
  const noSpace = refuseForSpace(draft, isNew);
  if (noSpace) throw noSpace;
  if (!isFresh) throw refuse("stale-nonce", { room, nonce: signature.nonce, last: last.nonce });

  const said = appendRecord(draft, room, command);
  if (mentions.length > 0) said.unknownNames = unknownNames(draft, mentions);
  draft.totals.messages++;
  countCopy?.();
  rememberId(draft, command, said);
  if (signature) spendNonce(draft, nonceId(room, signature.did), signature, said.seq);
  if (isNew) {
    if (budgetAfter) draft.createBudgets.set(client, budgetAfter);
    draft.totals.roomsCreated++;
    announce(draft, room);
  }
  return said;
}

/** @returns the client's bucket as it will be if the room is created, unless the client has no budget. */
function checkCreateBudget(
  { createBudgets, limits, now }: Draft,
  { client, roomsPerDay }: Say,
): Bucket | undefined {
  const rate = { size: roomsPerDay ?? limits.rateRoomsPerDay, periodMs: DAY_MS };
  if (rate.size === NO_LIMIT) return undefined;
  const tokens = tokensAt(createBudgets.get(client), rate, now);
  if (tokens < 1) throw refuse("create-limited", { rate, retryAfter: secondsToNextToken(tokens, rate) });
  return { tokens: tokens - 1, at: now };
}

function refuseForSpace({ totals, limits }: Draft, isNewRoom: boolean): Refusal | undefined {
  if (isNewRoom && totals.rooms >= limits.maxRooms) return refuse("room-limit", limits.maxRooms);
  if (totals.roomBytes < limits.maxTotalRoomBytes) return undefined;
  if (!trimsWhenFull(limits)) return refuse("store-full", limits.maxTotalRoomBytes);
  return isNewRoom ? refuse("room-storage-full") : undefined;
}

function announce(draft: Draft, room: string): void {
  if (
    isPrivate(room) ||
    draft.policies.get(EVENTS_ROOM)?.frozen ||
    (!draft.rooms.get(EVENTS_ROOM) && refuseForSpace(draft, true))
  )
    return;
  appendRecord(draft, EVENTS_ROOM, { from: "server", text: `created ${room}` });
}
