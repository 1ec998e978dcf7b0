// Whom a message is for: the names that it mentions, and the writer of the message that it replies to.

/** Stands for `@all` among the names that a text mentions. No name can be spelt like this. */
export const EVERYONE = "*";
export const MAX_MENTIONS = 64;

/** Chinese, Japanese and Korean put no space around a name, so their letters do not make it part of a longer word. */
const WORD_CHARACTER = String.raw`(?![\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}])[\p{L}\p{M}\p{N}_]`;
const MENTION = new RegExp(
  String.raw`(?<!${WORD_CHARACTER})@([A-Za-z0-9](?:[\w-]{0,46}[A-Za-z0-9])?)(?![_-]*(?!_)${WORD_CHARACTER})`,
  "gu",
);
const REPLY = /^re: *(\d{1,15})[ :,]/i;

/** @example mentionsIn("@Ann, ask @all") // ["ann", EVERYONE] */
export function mentionsIn(text: string): string[] {
  if (!text.includes("@")) return [];
  const names = Array.from(text.matchAll(MENTION), ([, name = ""]) => name.toLowerCase());
  return [...new Set(names)].map((name) => (name === "all" ? EVERYONE : name));
}

/** The `seq` that a text replies to, if it starts as in `re:7 `, `Re: 7 ` or `re:7:`. */
export function repliesTo(text: string): number | undefined {
  const digits = REPLY.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The name behind a message: its nick, or for a signed one the token that posted it, if any. */
export function writerOf({ from, by }: { from: string; by?: string | undefined }): string | undefined {
  return from.startsWith("did:") ? by : from;
}

/** `carol-2` gives `carol`: the name of the token that reserves it. */
export const stemOf = (name: string): string => name.replace(/-(?:[2-9]|[1-9]\d+)$/, "");

/** The token that has reserved `name`. A token `ann` reserves `ann`, `ann-2`, `ann-3` and so on. */
export function tokenReserving(tokens: { get(name: string): unknown }, name: string): string | undefined {
  if (tokens.get(name)) return name;
  const stem = stemOf(name);
  return stem !== name && tokens.get(stem) ? stem : undefined;
}
