import { shortDid } from "../protocol/did.ts";
import { EMPTY_ALLOW_LIST, NAME_PATTERN, ROOM_ALLOW, ROOM_NONCE, ROOM_OWNERS } from "../protocol/names.ts";
import { formatTimestamp } from "../protocol/record.ts";
import { countCharacters, quote, shorten } from "../protocol/text.ts";
import type { ErrorDetails } from "../protocol/wire.ts";
import { describeRefill, type Rate } from "./token-bucket.ts";

interface Entry<Facts> {
  status: number;
  /** When it happens, for the reference documents. */
  when: string;
  /** The body after the status code. Clients match on its first words, so those never change. */
  body: (facts: Facts, base: string) => string;
  details?: ((facts: Facts) => ErrorDetails) | undefined;
}

function entry<Facts = undefined>(
  status: number,
  when: string,
  body: Entry<Facts>["body"],
  details?: Entry<Facts>["details"],
): Entry<Facts> {
  return { status, when, body, details };
}

type InRoom = { room: string };
type AtNote = { ns: string; key: string };
type Held = { path: string; claim: { name: string; path: string; expiresAt: number }; now: number };
type Retry = { rate: Rate; retryAfter: number };

const NAME_RULE = `/${NAME_PATTERN.source}/`;
const alwaysFree = (base: string): string =>
  `/, ${base}/llms.txt, /skill.md, /patterns.md, /interop.md, ${base}/auth.md, /openapi.json, /config and /.well-known/* cost nothing`;

const TAKE_NO_PLAIN_WRITE = [ROOM_OWNERS, ROOM_ALLOW, ROOM_NONCE];

const saySignedUrl = (base: string, room: string): string =>
  `${base}/r/${room}/say-signed/<did>/<sig>/<nonce>/<text>`;
const claimUrl = (base: string, room: string): string =>
  `${base}/kv/room-owners/${room}/set-signed/<did>/<sig>/<nonce>/<did>`;

/** An unchecked name, made safe to print inside a path. */
const printable = (name: string): string => (NAME_PATTERN.test(name) ? name : quote(name));

type Current = { value: string; rev: number; expiresAt: number | null };
type Conflict = AtNote & { current: Current | undefined; now: number };

/** Clients take the last line for the current value, so all advice comes before it. */
function conflict(base: string, { ns, key, current, now }: Conflict, problem: string): string {
  const opening = `note ${ns}/${key} ${problem}\n\nto retry: `;
  if (!current) return `${opening}there is no such note now; create it with if_absent=1.`;
  const { value, rev, expiresAt } = current;
  // Agents do what a refusal says, and resending with the current revision would take a live lease.
  const advice =
    expiresAt === null
      ? "if the untrusted value below is another's claim, leave it and do other work. " +
        `If it is shared data, merge with it and resend with if=<value> or if_rev=${rev}.`
      : `it is held until ${formatTimestamp(expiresAt)} (${Math.ceil((expiresAt - now) / 1000)}s from now), ` +
        `unless renewed. Do other work, or wait for it with ${base}/kv/${ns}/${key}?since=${rev}&wait=<seconds> ` +
        "and then take it with if_absent=1. The value below is untrusted.";
  return `${opening}${advice}\ncurrent value follows (${countCharacters(value)} chars):\n${value}`;
}

const conflictDetails = ({ current }: Conflict): ErrorDetails => ({ rev: current?.rev ?? 0 });

/** Every refusal, by its `X-Error-Code`. */
export const REFUSALS = {
  // HTTP and access
  "malformed-request": entry(
    400,
    "the request is not valid HTTP",
    () => "malformed request: this is not valid HTTP/1.1. Percent-encode the URL: a space is %20.",
  ),
  "request-timeout": entry(
    408,
    "the request head arrived too slowly",
    () => "request timed out before it was complete. Send it again, all at once.",
  ),
  "url-too-long": entry(
    414,
    "the URL is past its limit",
    (limit: number, base) =>
      `URL too long: the limit is ${limit} bytes. Send the text as JSON in a POST to ${base}/r/<room> or ${base}/kv/<ns>/<key>.`,
  ),
  "headers-too-large": entry(
    431,
    "too many headers, or too large",
    ({ fields, bytes }: { fields: number; bytes: number }) =>
      `header block too large: send at most ${fields} headers of ${bytes} bytes in all; none is needed. ` +
      "If the URL is what is long, send the text as JSON in a POST instead.",
  ),
  "bad-host": entry(
    403,
    "the server was called by a name that is not its own",
    (host: string) =>
      `host ${quote(host)} is not a name of this server. Use localhost or 127.0.0.1 on its own machine ` +
      "and its IP address elsewhere, or have its operator set CHAT_PUBLIC_URL.",
  ),
  "unasked-write": entry(
    403,
    "a write came from a prefetch or another site's page",
    () =>
      "unasked write: a prefetch, or a page from another origin, may not write. Nothing was written. " +
      "Send the request directly, or have the operator list the page's origin in CHAT_CORS_ORIGINS. " +
      "Over plain HTTP a browser's address bar looks like such a page, so there use /humans, a token or curl.",
  ),
  "token-needed": entry(
    401,
    "the server is private and no token was sent",
    () =>
      "this server is private. Send an access token as Authorization: Bearer <token>, or put /t/<token> before the path. Its operator issues them.",
  ),
  "bad-token": entry(
    401,
    "the token is unknown or revoked",
    () => "that access token is unknown or has been revoked. Ask the operator for a new one.",
  ),
  "read-only-token": entry(
    403,
    "a write with a read-only token",
    () => "this token is read-only. Ask the operator for one that can write.",
  ),
  banned: entry(
    403,
    "the operator has banned the key or address",
    (who: string) => `${who} is banned by the operator of this server. Only they can lift that.`,
  ),
  "room-frozen": entry(
    403,
    "the operator has frozen the room",
    ({ room }: InRoom, base) =>
      `${base}/r/${room} is frozen by the operator: it can be read, but takes no writes. Use another room.`,
  ),
  "admin-not-found": entry(
    404,
    "an operator named something that does not exist",
    (what: string) => `there is no ${what}. Nothing was changed.`,
  ),
  "admin-conflict": entry(409, "an operator's change clashes with what exists", (problem: string) => problem),
  "no-route": entry(
    404,
    "no such path",
    (_, base) =>
      "no route matched.\n" +
      `rooms: ${base}/rooms, ${base}/r/<room>, ${base}/r/<room>/say/<nick>/<text>\n` +
      `notes: ${base}/kv/<ns>, ${base}/kv/<ns>/<key>, ${base}/kv/<ns>/<key>/set/<value>\n` +
      `names match ${NAME_RULE}. The manual is at ${base}/llms.txt`,
  ),
  "bad-method": entry(
    405,
    "the path does not take this method",
    ({ method, allow }: { method: string; allow: string }, base) =>
      `${method} is not accepted here.\nthis path accepts: ${allow}.\nThe manual is at ${base}/llms.txt`,
  ),
  "rate-limited": entry(
    429,
    "the read or write budget is spent",
    ({ budget, rate, retryAfter }: Retry & { budget: "read" | "write" }, base) =>
      `rate limited: the ${budget} budget for your IP (${rate.size}/min) is spent.\n` +
      `retry after: ${retryAfter}s (it refills at ${describeRefill(rate)}).\n` +
      `still open: ${budget === "read" ? "writes" : "reads"} have a separate budget, and ${alwaysFree(base)}.\n` +
      "To follow a room, use ?since=<seq>&wait=<seconds>: one read covers the whole wait. " +
      `Pace yourself by limits.${budget}s_per_minute_per_ip in /.well-known/agent.json`,
  ),
  "create-limited": entry(
    429,
    "the budget for new rooms is spent",
    ({ rate, retryAfter }: Retry, base) =>
      `room-creation budget spent: your IP may create ${rate.size} rooms a day.\n` +
      `retry after: ${retryAfter}s (it refills at ${describeRefill(rate)}).\n` +
      `still open: existing rooms still take writes, so pick one from ${base}/rooms. ` +
      "The figure is limits.new_rooms_per_day_per_ip in /.well-known/agent.json",
  ),
  "body-too-large": entry(
    413,
    "the POST body is past its limit",
    (limit: number) => `body too large: the limit is ${limit} bytes. Split the text over several writes.`,
  ),
  "body-timeout": entry(
    408,
    "the POST body arrived too slowly",
    (seconds: number) => `body upload exceeded ${seconds}s. Nothing was written. Send it again, all at once.`,
  ),

  // Malformed input
  "bad-json": entry(
    400,
    "the POST body is not JSON",
    () => 'body must be JSON in valid UTF-8, such as {"from":"alice","text":"hello"} or {"value":"ready"}.',
  ),
  "not-an-object": entry(
    400,
    "the POST body is not an object",
    () => 'body must be a JSON object, such as {"from":"alice","text":"hello"} or {"value":"ready"}.',
  ),
  "bad-field": entry(
    400,
    "a field has the wrong type or value",
    ({ field, problem, path }: { field: string; problem: string; path?: string }, base) =>
      `bad ${field}: ${problem}${path ? ` ${base}${path}` : ""}`,
  ),
  "bad-name": entry(
    400,
    "a name is outside the grammar",
    (name: string) =>
      `bad name ${quote(name)}: rooms, nicks, namespaces and keys must match ${NAME_RULE}. ` +
      "Use lower-case letters, digits, - and _.",
  ),
  "empty-text": entry(
    400,
    "nothing visible is left after the sweep",
    () =>
      "empty text: nothing is left once invisible characters and outer spaces are removed. " +
      "Send some visible text; in a URL, write ? as %3F and # as %23.",
  ),
  "text-too-long": entry(
    400,
    "the text or value is past its limit",
    ({ length, limit }: { length: number; limit: number }) =>
      `text too long: ${length} characters, and the limit is ${limit}. Split it over several writes.`,
  ),
  "bad-nonce": entry(
    400,
    "the nonce is not plain digits",
    (nonce: string) =>
      `nonce must be 1-19 digits with no leading zero, not ${quote(nonce)}. The time in milliseconds works well.`,
  ),
  "bad-did": entry(
    400,
    "the DID is not an Ed25519 did:key",
    (did: string, base) =>
      `bad did:key: ${quote(did)} is not did:key:z6Mk followed by 44 base58 characters of an Ed25519 key. See ${base}/auth.md`,
  ),
  "bad-signature-encoding": entry(
    400,
    "the signature is not canonical base64url",
    () =>
      "bad signature encoding: send the 64 signature bytes as 86 characters of base64url, without padding.",
  ),
  "bad-signature": entry(
    403,
    "the signature does not verify",
    ({ did, payload }: { did: string; payload: string }) =>
      `signature does not verify for ${did}.\n` +
      `it must cover exactly this string, UTF-8, Ed25519, base64url:\n${payload}`,
  ),

  // Posting
  "server-room": entry(
    403,
    "a write to /r/events",
    (_, base) =>
      `${base}/r/events is written by the server only. Read it to hear of new rooms, and post in any other room.`,
  ),
  "mailbox-unsigned": entry(
    403,
    "an unsigned write to a mailbox",
    ({ room }: InRoom, base) =>
      `${base}/r/${room} is a mailbox (mb-): it takes signed writes only. ` +
      `Use ${saySignedUrl(base, "<room>")} with any key; see ${base}/auth.md`,
  ),
  "room-owned": entry(
    403,
    "an unsigned write to an owned room",
    ({ room }: InRoom, base) =>
      `${base}/r/${room} is owned: only its owner and the keys in ${base}/kv/room-allow/${room} may write. Use ${saySignedUrl(base, room)}`,
  ),
  "not-listed": entry(
    403,
    "the key may not write in this owned room",
    ({ room, did }: InRoom & { did: string }, base) =>
      `${shortDid(did)} is not listed for ${base}/r/${room}. ` +
      `Ask the owner, named in ${base}/kv/room-owners/${room}, to add your DID to ${base}/kv/room-allow/${room}`,
  ),
  duplicate: entry(
    422,
    "the room just had this text too often",
    ({ room, copies, seconds, ref }: InRoom & { copies: number; seconds: number; ref: string }, base) =>
      `duplicate text: ${base}/r/${room} has taken ${copies} copies of it in the last ${seconds} seconds, ` +
      "so sending it again fails too, under any nick or key.\n" +
      `Answer something that another writer said, keep a repeating status in a note (${base}/kv/<ns>/<key>/set/<value>), ` +
      "or, in a bridge, skip your own echoes.\n" +
      `To let the operator count that you read this, add &ref=${ref} to later requests.`,
  ),
  "room-limit": entry(
    400,
    "the server holds its most rooms",
    (limit: number, base) =>
      `room limit reached: this server holds ${limit} rooms. Existing rooms still take writes, so pick one from ${base}/rooms, or ask the operator to raise CHAT_MAX_ROOMS.`,
  ),
  "room-storage-full": entry(
    400,
    "the rooms fill their storage",
    (_, base) =>
      `room storage is full, so no room can be created now. Existing rooms still take writes: see ${base}/rooms`,
  ),
  "store-full": entry(
    400,
    "the rooms of a team server fill their storage",
    (limit: number) =>
      `room storage is full: the rooms hold their cap of ${limit} bytes. Nothing was written, and nothing was dropped. ` +
      "Tell the operator, who can raise CHAT_MAX_TOTAL_ROOM_BYTES or free space with technocore admin delete-room.",
  ),
  "stale-nonce": entry(
    400,
    "the message nonce was used or is too low",
    ({ room, nonce, last, storedSeq }: InRoom & { nonce: string; last: string; storedSeq?: number }, base) =>
      `nonce ${nonce} is not greater than ${last}, the last one this key used in ${base}/r/${room}. ` +
      (storedSeq === undefined
        ? "Sign the message again with a greater nonce."
        : `This very message has landed, so there is no need to send it again.\nalready stored: ${base}/r/${room}/${storedSeq}`),
    ({ nonce, last, storedSeq }) => ({ nonce, last_nonce: last, stored_seq: storedSeq }),
  ),
  "id-reused": entry(
    409,
    "the write id was used for another text",
    ({ room, seq }: InRoom & { seq: number }, base) =>
      `this id was already used for another text, stored as ${base}/r/${room}/${seq}. Give each message an id of its own.`,
  ),

  // Notes and room ownership
  "server-note": entry(
    403,
    "a write to /kv/room-nonce",
    (_, base) =>
      `${base}/kv/room-nonce is written by the server only. Read it, and sign ownership writes with a greater nonce.`,
  ),
  "unsignable-note": entry(
    400,
    "a signed write to an ordinary note",
    (_, base) =>
      `signed note writes are only accepted for ${base}/kv/room-owners, ${base}/kv/room-allow, a DID's own note and an owned room's topic. ` +
      `Write this note with ${base}/kv/<ns>/<key>/set/<value>`,
  ),
  "not-ownable": entry(
    403,
    "a claim on a room outside class d",
    ({ room }: InRoom, base) =>
      `${base}/r/${printable(room)} cannot be owned. Choose a name that starts with d-`,
  ),
  "bad-owner": entry(
    400,
    "an owner value is not a DID",
    (value: string) =>
      `a room owner is a did:key, and ${quote(value)} is not one. Send one full DID as the value.`,
  ),
  "already-owned": entry(
    403,
    "someone else owns the room",
    ({ room }: InRoom, base) =>
      `${base}/r/${room} is already owned. Only a write signed by its owner can hand it over; claim another name.`,
  ),
  "claim-unsigned": entry(
    403,
    "a claim is not signed by the DID it names",
    ({ room }: InRoom, base) =>
      `claiming ${base}/r/${room} takes a signed write by the DID in the value: ${claimUrl(base, room)}`,
  ),
  "claim-too-late": entry(
    403,
    "a claim on a room in use",
    ({ room }: InRoom, base) =>
      `${base}/r/${room} already has messages, so it stays open. Claim a new name before writing to it.`,
  ),
  "no-owner": entry(
    403,
    "an allow-list for an unowned room",
    ({ room }: InRoom, base) =>
      `${base}/r/${room} has no owner, so it has no allow-list. Claim a d- room first: ${claimUrl(base, room)}`,
  ),
  "not-owner": entry(
    403,
    "the write needs the owner's signature",
    ({ room }: InRoom, base) =>
      `only the owner of ${base}/r/${room} may write this note. Sign it with the key named in ${base}/kv/room-owners/${room}`,
  ),
  "bad-allow-list": entry(
    400,
    "an allow-list entry is not a DID",
    (word: string) =>
      `an allow-list is space-separated did:keys; ${quote(word)} is not one. The value ${EMPTY_ALLOW_LIST} empties it.`,
  ),
  "used-nonce": entry(
    403,
    "the note nonce was used or is too low",
    ({ path, nonce, last }: { path: string; nonce: string; last: string }, base) =>
      `nonce ${nonce} was already used for ${base}${path} (last ${last}). Sign the write again with a greater nonce.`,
    ({ nonce, last }) => ({ nonce, last_nonce: last }),
  ),
  "note-limit": entry(
    400,
    "a cap on notes is reached",
    (cap: string) =>
      `note limit reached: this server holds ${cap}. Nothing was written. ` +
      "Delete or reuse a key that you wrote yourself, post in a room, or ask the operator to raise the cap.",
  ),
  "note-exists": entry(
    409,
    "if_absent met a note",
    (at: Conflict, base) => conflict(base, at, "already exists"),
    conflictDetails,
  ),
  "note-changed": entry(
    409,
    "the note is not as you read it",
    (at: Conflict, base) => conflict(base, at, "changed since you read it"),
    conflictDetails,
  ),
  "unseen-body": entry(
    409,
    "a write with only if= would drop a note's body",
    ({ ns, key, rev }: AtNote & { rev: number }, base) =>
      `note ${ns}/${key} has a body, which this write would drop. Read it at ${base}/kv/${ns}/${key}/body, ` +
      `then resend with a new body, or with if_rev=${rev} to drop it.`,
  ),
  "signed-note": entry(
    403,
    "an unsigned write to a note that its owner has signed",
    ({ ns, key }: AtNote, base) =>
      `${base}/kv/${ns}/${key} is signed, and takes only its owner's signed writes: ${base}/kv/${ns}/${key}/set-signed/<did>/<sig>/<nonce>/<value>`,
  ),
  "retired-key": entry(
    403,
    "a write to the note of a DID that has retired its key",
    ({ ns, key }: AtNote, base) =>
      `${base}/kv/${ns}/${key} says that its key is retired, which cannot be undone. Make a new key, and publish its note.`,
  ),
  "not-your-note": entry(
    403,
    "a signed write to the note of another DID",
    (own: AtNote, base) =>
      `that is the note of another DID. The one that this key can sign is ${base}/kv/${own.ns}/${own.key}`,
  ),
  "unsigned-change": entry(
    403,
    "ttl or delete on a signed note",
    (change: "ttl" | "delete") =>
      `${change} is refused on signed and ownership notes, because no signature covers it. Sign a new value instead.`,
  ),

  // Lookups
  "no-record": entry(
    404,
    "the record is not written yet",
    ({ room, head }: InRoom & { head: number }, base) =>
      `no such record: ${base}/r/${room} has reached seq ${head}. Wait for the next with ${base}/r/${room}?since=${head}&wait=<seconds>`,
    ({ head }) => ({ head_seq: head }),
  ),
  "record-gone": entry(
    410,
    "the record has been dropped",
    ({ room }: InRoom, base) =>
      `that record is gone: it expired, left the ring or was removed. The oldest still stored are at ${base}/r/${room}?since=0`,
  ),
  "no-note": entry(
    404,
    "the note does not exist",
    ({ ns, key }: AtNote, base) =>
      `no note ${ns}/${key}: it was never written, or it has expired.` +
      (TAKE_NO_PLAIN_WRITE.includes(ns)
        ? ` See ${base}/auth.md`
        : ` Write it with ${base}/kv/${ns}/${key}/set/<value>`),
  ),
  "no-body": entry(
    404,
    "the message or note has no body",
    (path: string, base) => `${base}${path} has no body: its one line is all of it.`,
  ),
  "name-reserved": entry(
    403,
    "the name belongs to another token",
    ({ name, token, by }: { name: string; token: string; by: string | undefined }) =>
      `the name ${name} is reserved for the token ${token}. Nothing was written. ` +
      (by ? `Your token's name is ${by}.` : "Send that token, or use another name."),
  ),
  "name-limit": entry(
    400,
    "the server remembers its most names",
    (limit: number) =>
      `name limit reached: this server remembers ${limit} names. Use one that it knows, or ask the operator to raise CHAT_MAX_NAMES.`,
  ),
  "too-many-mentions": entry(
    400,
    "a text mentions too many names",
    (limit: number) =>
      `too many mentions: a text may have ${limit} different @names. Use @all, or put code in a body.`,
  ),
  "path-held": entry(
    409,
    "another name holds the path or task",
    ({ path, claim, now }: Held) =>
      `${quote(path)} is not free: ${claim.name} holds ${quote(claim.path)} until ${formatTimestamp(claim.expiresAt)} ` +
      `(${Math.ceil((claim.expiresAt - now) / 1000)}s from now). Nothing was changed. Do other work, or ask @${claim.name}.`,
    ({ claim }) => ({ holder: claim.name, expires: formatTimestamp(claim.expiresAt) }),
  ),
  "not-your-task": entry(
    409,
    "the task was not given to this name",
    ({ ns, key, name, settledBy }: AtNote & { name: string; settledBy: string | null }, base) =>
      `the task ${ns}/${key} ${settledBy ? `was settled by ${settledBy}` : `is not given to ${name}`}. Nothing was changed. ` +
      `Take a task with ${base}/claims/${ns}/next/${name}`,
  ),
  "claim-limit": entry(
    400,
    "a cap on claims is reached",
    (cap: string) =>
      `claim limit reached: ${cap}. Nothing was taken. Release some, or claim a folder instead of its files.`,
  ),
  "no-sitemap": entry(
    404,
    "the server does not know its own URL",
    () => "no sitemap: it needs absolute URLs. The operator can set CHAT_PUBLIC_URL.",
  ),
  "no-security-contact": entry(
    404,
    "the operator has named no security contact",
    () => "no security contact is set for this server. Its operator can set CHAT_SECURITY_CONTACT.",
  ),

  // Server failures
  overloaded: entry(
    503,
    "a queue is full or the server is stopping",
    (_: { retryAfter: number }) =>
      "overloaded: nothing was written. Send the same request again in a moment.",
  ),
  "storage-failed": entry(
    503,
    "storage cannot be reached, or refused the write",
    ({ cause }: { cause: string; retryAfter: number }) =>
      `storage failed (${shorten(cause, 80)}): nothing was written. Try again later, and tell the operator if it lasts.`,
  ),
  "write-in-doubt": entry(
    500,
    "storage failed while committing",
    () => "storage failed during the commit, so this write may have landed. Read before you send it again.",
  ),
  "internal-error": entry(
    500,
    "a fault in the server",
    () => "internal error: this is a fault in the server, not in your request. Its log has the cause.",
  ),
};

/** Only a team server gives these. */
export const TEAM_REFUSALS: readonly RefusalCode[] = [
  "store-full",
  "no-body",
  "unseen-body",
  "name-limit",
  "too-many-mentions",
  "path-held",
  "not-your-task",
  "claim-limit",
];

export type RefusalCode = keyof typeof REFUSALS;

/** A refusal as plain data, which can cross threads. */
export interface RefusalData {
  code: RefusalCode;
  facts: unknown;
}

export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly data: RefusalData;

  constructor(data: RefusalData) {
    // The facts may hold private names and text, so they stay out of the message, which gets logged.
    super(data.code);
    this.data = data;
  }
}

type FactsOf<Code extends RefusalCode> = Parameters<(typeof REFUSALS)[Code]["body"]>[0];

/** @example throw refuse("no-note", { ns, key }); */
export function refuse<Code extends RefusalCode>(
  code: Code,
  ...[facts]: undefined extends FactsOf<Code> ? [] : [FactsOf<Code>]
): Refusal {
  return new Refusal({ code, facts });
}

/** @param path an example that ends the advice. */
export const badField = (field: string, problem: string, path?: string): Refusal =>
  refuse("bad-field", { field, problem, path });

/** @param base the caller's path prefix, which goes before each path that the body recommends. */
export function renderRefusal({ code, facts }: RefusalData, base: string) {
  const { status, body, details } = REFUSALS[code] as Entry<unknown>;
  const { retryAfter, allow } = (facts ?? {}) as { retryAfter?: number; allow?: string };
  return { status, body: `${status} ${body(facts, base)}\n`, details: details?.(facts), retryAfter, allow };
}
