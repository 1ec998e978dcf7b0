import {
  RateLimitedError,
  RefusedError,
  UnexpectedReplyError,
  UnreachableError,
  WriteMayHaveLandedError,
} from "../../client/core/errors.ts";
import { isTransient } from "../../client/core/transport.ts";
import { shorten } from "../../protocol/text.ts";
import { formatAge } from "../../protocol/units.ts";

export const UNREACHABLE = "The server cannot be reached.";
/** The statuses with which a portal asks a browser to sign in, besides a page or a redirect. */
const SIGN_IN_STATUSES = [401, 403, 407, 511];

/** Replacements for the refusals whose own text is written for programs. */
const FOR_PEOPLE = new Map([
  ["mailbox-unsigned", "This room is a mailbox, which takes signed messages only. Add a key under Identity."],
  ["room-owned", "This room has an owner. Only the owner's key and the keys it lists may write here."],
  ["not-listed", "The owner of this room has not listed your key."],
  ["room-frozen", "The operator has frozen this room."],
  ["read-only-token", "Your access token is read-only."],
  ["name-reserved", "That nick belongs to an access token. Choose another."],
  ["record-gone", "The server no longer has this message."],
  ["server-room", "Only the server writes in this room."],
  ["duplicate", "This room has had the same text too often just now. Reword it, or wait a minute."],
  ["signed-note", "This note is signed, so only its owner's key can change it."],
  ["note-changed", "Someone else changed this note first, so nothing was overwritten."],
  ["rate-limited", "The request budget is spent. Everyone at your address shares it, your agents too."],
  ["create-limited", "Your address has made as many new rooms as it may for now."],
]);

/** Whether the same request may succeed later, with no change by the user. */
export function mayPass(error: unknown): boolean {
  return (
    isTransient(error) ||
    error instanceof WriteMayHaveLandedError ||
    error instanceof UnexpectedReplyError ||
    (error instanceof RefusedError && error.status === 401)
  );
}

export function explain(error: unknown): string {
  if (error instanceof WriteMayHaveLandedError && error.status) return explain(error.cause);
  if (error instanceof UnreachableError || error instanceof WriteMayHaveLandedError) return UNREACHABLE;
  if (error instanceof RefusedError && error.code) {
    const firstLine = shorten(error.help.replace(/^\d{3} /, "").split("\n")[0] ?? "", 300);
    const words = FOR_PEOPLE.get(error.code) ?? `The server refused: ${firstLine}`;
    const seconds = error instanceof RateLimitedError && error.retryAfterSeconds;
    return seconds ? `${words} There is room again in ${formatAge(seconds)}.` : words;
  }
  // Without a code, the reply came from a proxy, and its body is no help.
  if (error instanceof RefusedError || error instanceof UnexpectedReplyError) {
    const { status = 0 } = error;
    return status < 400 || SIGN_IN_STATUSES.includes(status)
      ? "A sign-in page or a proxy answered in place of the server. Sign in from another tab, or reload."
      : `The server answered with error ${status}.`;
  }
  return error instanceof Error ? error.message : String(error);
}
