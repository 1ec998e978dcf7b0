import { EVENTS_ROOM, isPrivate } from "../../protocol/names.ts";
import { decodeRecord, type RoomRecord } from "../../protocol/record.ts";
import { EVERYONE, MAX_MENTIONS, mentionsIn, repliesTo, writerOf } from "../../protocol/team/mentions.ts";
import type { Draft } from "../draft.ts";
import { seeName } from "./names.ts";

// The feed orders the messages of all listed rooms by position. A position is the message's time in hundredths of
// a millisecond, raised where needed to stay above the one before. So a time gives a place to start reading, and
// even a store that is put back from a copy of its files goes on above the cursors that it had handed out.

export const POSITIONS_PER_MS = 100;
/** Positions must stay exact as JavaScript numbers, so none comes from a time after this one, in the year 3397. */
export const LATEST_TIME = Math.floor(2 ** 52 / POSITIONS_PER_MS);
const RECORDS_PER_SLICE = 1000;

export const isInFeed = (room: string): boolean => room !== EVENTS_ROOM && !isPrivate(room);

export function nextPosition({ totals }: Draft, at: number): number {
  totals.feedHead = Math.max(totals.feedHead + 1, at * POSITIONS_PER_MS);
  return totals.feedHead;
}

interface Place {
  roomId: number;
  position: number;
  at: number;
}

/** Puts a message into the inboxes of the names that it mentions, and of the writer that it replies to. */
export function deliver(draft: Draft, { roomId, position, at }: Place, record: RoomRecord): void {
  if (record.bridged) return;
  const writer = writerOf(record) ?? null;
  if (writer) seeName(draft, writer, at, position);
  const recipients = mentionsIn(record.text).slice(0, MAX_MENTIONS);
  const answered = repliesTo(record.text) ?? record.seq;
  const question = answered < record.seq ? draft.line({ id: roomId }, answered) : undefined;
  const asker = question && writerOf(decodeRecord(question));
  if (asker && !recipients.includes(asker)) recipients.push(asker);
  for (const name of recipients)
    if (name !== writer)
      draft.inboxEntries.push({ name, position, writer, ephemeralAt: roomId < 0 ? at : null });
}

/** The names in a text that nobody has used on this server, and so may be misspelt. */
export function unknownNames({ names, tokens }: Draft, mentions: string[]): string[] {
  return mentions.filter((name) => name !== EVERYONE && !names.get(name) && !tokens.get(name));
}

/** Delivers one slice of the messages that a backfill has added to the feed. @returns whether there were any. */
export function deliverBackfilled(draft: Draft): boolean {
  const { undelivered } = draft.totals;
  if (!undelivered) return false;
  const { through } = undelivered;
  const records = draft.source.team.feedAfter(undelivered.after, RECORDS_PER_SLICE);
  for (const place of records) if (place.position <= through) deliver(draft, place, decodeRecord(place.line));
  const after = records.at(-1)?.position ?? through;
  draft.totals.undelivered = after < through ? { after, through } : null;
  return true;
}
