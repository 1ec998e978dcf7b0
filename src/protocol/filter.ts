import type { RoomRecord } from "./record.ts";
import { repliesTo, writerOf } from "./team/mentions.ts";
import { foldCase, sweepSingleLine } from "./text.ts";

/** A record matches if it meets every condition that is given. */
export interface Filter {
  /** Words that the text must all contain, in any case. */
  q?: string | undefined;
  /** A nick or a full DID. */
  from?: string | undefined;
  signed?: boolean | undefined;
  /** Replies to this `seq`: texts that start with `re:<seq> `. */
  re?: number | undefined;
}

/** The words of a search, swept as stored texts are and folded for {@link hasEveryWord}. */
export function searchWords(q = ""): string[] {
  return [...new Set(foldCase(sweepSingleLine(q)).split(/\s+/))].filter(Boolean);
}

export function hasEveryWord(foldedText: string, words: readonly string[]): boolean {
  return words.every((word) => foldedText.includes(word));
}

export function isFiltering({ q, from, signed, re }: Filter): boolean {
  return (!!q && sweepSingleLine(q) !== "") || !!from || !!signed || re !== undefined;
}

export function createMatcher({ q, from, signed, re }: Filter): (record: RoomRecord) => boolean {
  const words = searchWords(q);
  return (record) =>
    (!from || record.from === from || writerOf(record) === from) &&
    (!signed || record.nonce !== undefined) &&
    (re === undefined || repliesTo(record.text) === re) &&
    (words.length === 0 ||
      hasEveryWord(foldCase(record.body?.text ? `${record.text} ${record.body.text}` : record.text), words));
}
