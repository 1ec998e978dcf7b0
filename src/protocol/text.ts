export const MAX_TEXT_CHARS = 4096;
export const MAX_VALUE_CHARS = 8192;

// Testing for ASCII first avoids a slow Unicode lookup for most characters.
const INVISIBLE = /(?![ -~])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}]/gu;

/**
 * The form in which text is stored and signed: each control, format, surrogate, private-use or
 * line-breaking code point becomes one space, and the ends are trimmed. The result may be empty.
 *
 * @example sweepSingleLine(" a\r\nb ") // "a  b"
 */
export function sweepSingleLine(text: string): string {
  // Now `trim` removes only spaces of Unicode category Zs, as the protocol requires.
  return text.replace(INVISIBLE, " ").trim();
}

/** The protocol's "characters" are code points, where `length` counts UTF-16 units. */
export function countCharacters(text: string): number {
  let count = 0;
  for (let index = 0; index < text.length; count++) {
    index += (text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1;
  }
  return count;
}

/** At most `limit` characters of `text`, and an ellipsis if any were cut. */
export function shorten(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const kept = Array.from(text.slice(0, 2 * limit))
    .slice(0, limit)
    .join("");
  return kept.length < text.length ? `${kept}…` : text;
}

export const asCodePoint = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** Escapes invisible characters, as `\u{…}` by default, so that untrusted text cannot control a terminal. */
export function escapeInvisible(text: string, spell = asCodePoint): string {
  return text.replace(INVISIBLE, spell);
}

/** What can hide or reorder text on a screen. A tab, a line break and the selector of an emoji's form cannot. */
export const HIDING =
  /(?![ -~\t\n]|\r\n|(?<=\p{Emoji})\ufe0f)[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Like {@link escapeInvisible}, for text of many lines, such as a body. */
export function revealHidden(text: string): string {
  return text.replace(HIDING, asCodePoint);
}

/** Rejected input as it is echoed in an error: short, on one line and in quotes. */
export function quote(input: string): string {
  return `'${escapeInvisible(shorten(input, 64).replace(/['\\]/g, "\\$&"))}'`;
}

/** Letters whose lower case does not convert back to them, such as the Kelvin sign. */
const SECOND_CAPITALS = /[\u0130\u03f4\u1e9e\u2126\u212a\u212b]/g;

/**
 * A form in which texts that differ only by case are equal, in any script (`ß` equals `SS`).
 * It agrees with Unicode's full case folding, but lands on upper case, which has no final sigma.
 */
export function foldCase(text: string): string {
  // Dotless ı is a letter of its own that upper-casing would merge with i.
  return text
    .replace(SECOND_CAPITALS, (capital) => capital.toLowerCase())
    .split("ı")
    .map((piece) => piece.toUpperCase())
    .join("ı");
}
