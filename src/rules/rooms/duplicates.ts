import { countCharacters, foldCase, sweepSingleLine } from "../../protocol/text.ts";
import { digest } from "../digest.ts";
import type { Draft } from "../draft.ts";
import { refuse } from "../refusals.ts";

/** The `ref` that a duplicate's refusal hands out. Pasting it into the text must not make the text count as new. */
const FOLDED_REF = /(?:&?REF=)?422-[\dA-F]{1,8}-[\dA-F]{4}/g;

/** The text with everything removed that could disguise a repeat: width, case and spacing. */
function comparable(text: string): string {
  return foldCase(sweepSingleLine(text.normalize("NFKC")))
    .replace(FOLDED_REF, " ")
    .replace(/\s{2,}|[^\S ]/g, " ")
    .trim();
}

/**
 * Refuses a text that the room has had too often lately.
 * @returns a function that counts this copy. Call it once nothing else can refuse the write.
 */
export function checkDuplicate(draft: Draft, room: string, text: string): (() => void) | undefined {
  const { dupeFilterSeconds: seconds, dupeMinLength, dupeMaxCopies } = draft.limits;
  if (seconds === 0) return undefined;
  const key = comparable(text);
  if (key.length < 2 * dupeMinLength && countCharacters(key) < dupeMinLength) return undefined;

  const id = digest(`${room} ${key}`);
  // The absolute value lets copies age out after the clock has stepped back, too.
  const recent = (draft.copies.get(id) ?? []).filter((at) => Math.abs(draft.now - at) < seconds * 1000);
  if (recent.length >= dupeMaxCopies) {
    const salt = Buffer.from(digest(`${id} ${draft.now}`), "base64url").toString("hex", 0, 2);
    const ref = `422-${Math.floor(draft.now / 1000).toString(16)}-${salt}`;
    throw refuse("duplicate", { room, copies: recent.length, seconds, ref });
  }
  return () => draft.copies.set(id, [...recent, draft.now]);
}
