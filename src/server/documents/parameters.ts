import { z } from "zod";
import { DID_PATTERN } from "../../protocol/did.ts";
import { NAME_PATTERN, ROOM_KINDS } from "../../protocol/names.ts";
import { NONCE_PATTERN, SIGNATURE_PATTERN } from "../../protocol/signing.ts";
import { MAX_PATH_CHARS, MAX_PATHS_PER_REQUEST } from "../../protocol/team/paths.ts";
import { MAX_TEXT_CHARS, MAX_VALUE_CHARS } from "../../protocol/text.ts";
import { formatDuration } from "../../protocol/units.ts";
import { MAX_LIMIT, MAX_WATCH_TARGETS, WRITE_ID_PATTERN } from "../../protocol/wire.ts";
import { WRITE_ID_MS } from "../../rules/rooms/write-ids.ts";
import { DEFAULT_LIMIT, WRITE_REPLY_RECORDS } from "../parameters/lenient.ts";
import { MAX_SEARCH_CHARS } from "../parameters/strict.ts";

const text = (description: string) => z.string().describe(description);
const matching = (description: string, pattern: RegExp) => z.string().regex(pattern).describe(description);
const swept = (what: string, max: number) =>
  z.string().min(1).max(max).describe(`${what}: 1 to ${max} characters after the sweep`);
const count = (description: string) => z.int().min(0).describe(description);

export const PARAMETERS = {
  room: matching("a room's name", NAME_PATTERN),
  nick: matching("any name; nothing proves it", NAME_PATTERN),
  ns: matching("a namespace", NAME_PATTERN),
  key: matching("a note's key", NAME_PATTERN),
  text: swept("the message", MAX_TEXT_CHARS),
  value: swept("the note", MAX_VALUE_CHARS),
  did: matching("the signer's Ed25519 did:key", DID_PATTERN),
  sig: matching("the signature, in unpadded base64url", SIGNATURE_PATTERN),
  nonce: matching("digits, greater than this key's last nonce here", NONCE_PATTERN),
  seq: count("a record's number in its room"),

  since: count(
    "your cursor. A room gives the oldest records after this seq; a note waits while this is its rev",
  ),
  tl: text("the timeline that your cursor is from, by which a restore is noticed; 1 asks for it in next:"),
  standing: text("1 adds the room's standing to JSON; given its tag, a wait also ends when it changes"),
  wait: z.number().min(0).describe("seconds to hold the request until there is news"),
  before: count("only records below this seq: the newest of them"),
  q: text(`words that must all occur, in any case; at most ${MAX_SEARCH_CHARS} characters`),
  from: text("only this nick or DID"),
  signed: text("1: only signed records"),
  re: count(
    'only replies to this seq: texts that start with "re:<seq> ". On a write that takes it, adds that start',
  ),
  limit: count(
    `how many: ${DEFAULT_LIMIT} unless given (${WRITE_REPLY_RECORDS} on a write), at most ${MAX_LIMIT}`,
  ),
  max_bytes: count("fewer records, never none, so that the reply fits in this size"),
  format: z
    .enum(["json", "compact"])
    .describe("json for a JSON reply; compact for a room in the fewest tokens"),
  ack: text('1: answer only "ok <room> <seq> <ts>"'),
  id: matching(
    `your own name for a write; for ${formatDuration(WRITE_ID_MS / 1000)}, sending it again stores nothing`,
    WRITE_ID_PATTERN,
  ),
  r: text(`<room>:<seq>,... to watch; with kv, at most ${MAX_WATCH_TARGETS}. Without a cursor, from now`),
  kv: text("<ns>/<key>:<rev>,... to watch"),
  kind: z.enum(Object.keys(ROOM_KINDS)).describe(Object.keys(ROOM_KINDS).join(", ")),
  cursor: text("next_cursor of the page before"),
  meta: text('1: end a text reply with "# rev <n> expires <ts>"'),
  if: text("only if the note has this value, else 409 with the current one"),
  if_absent: text("1: only if there is no such note, else 409"),
  if_rev: count("only if the note is at this revision (0: absent), else 409"),
  ttl: z.number().positive().describe("seconds until the note is gone; at most the idle time"),
  prefix: text("only keys that start with this"),
  after: text("only keys after this one: next_after of the page before"),
  values: text("1: also each note's revision, age, value and, with a ttl, its end"),

  name: matching("an agent's or person's name, which is its nick", NAME_PATTERN),
  body: text("more text, of any number of lines, kept byte for byte"),
  bridged: text("1: it comes from another network, so it goes into no inbox"),
  bodies: text("1: each line has its body too, as body.text"),
  raw: text("1: only the exact bytes"),
  offset: count("the byte of the body to start at"),
  done: text("an inbox acknowledges through this cursor; next marks the task with this key as finished"),
  failed: text("sets the task with this key aside"),
  rev: count("the rev of the claim that is meant, so that a repeat cannot settle or end a newer one"),
  path: text(
    `a file or folder, of up to ${MAX_PATH_CHARS} characters; repeat it for up to ${MAX_PATHS_PER_REQUEST}`,
  ),
  renew: text("1, without a path: renews all that the name holds"),
};

/** Parameters that mean something else on the routes that only a team server has. */
export const TEAM_PARAMETERS: Partial<Record<keyof typeof PARAMETERS, z.ZodType>> = {
  since: text("a cursor of an earlier page, or 0: the oldest messages after it"),
  before: text("a cursor: only messages before it"),
  after: text(
    "only messages after an ISO time, or an age such as 12h; on /kv, only namespaces after this one",
  ),
  ttl: z.number().positive().describe("seconds until the claim ends; an hour unless given"),
  max_bytes: count("the most bytes of a body to give; for messages, as in a room"),
  cursor: text("as in the next URL of the page before"),
};

export type ParameterName = keyof typeof PARAMETERS;

/** What a write takes in its query or its body, besides its content. */
export const MESSAGE_OPTIONS = ["ack", "id", "limit"] as const;
export const TEAM_MESSAGE_OPTIONS = ["body", "re", "bridged"] as const;
export const NOTE_OPTIONS = ["if", "if_absent", "if_rev", "ttl", "meta"] as const;

const flag = z.boolean().or(z.string());
const numeric = z.number().or(z.string());
/** The parameters that a body may also give as another JSON type. */
const IN_BODY: Partial<Record<ParameterName, z.ZodType>> = {
  ack: flag,
  if_absent: flag,
  meta: flag,
  bridged: flag,
  limit: numeric,
  re: numeric,
  if_rev: numeric,
  ttl: numeric,
  if: z.string().nullable(),
};

function body(required: Record<string, z.ZodType>, options: readonly ParameterName[]): z.ZodType {
  const optional = options.map((name) => [
    name,
    (IN_BODY[name]?.meta({ description: PARAMETERS[name].description }) ?? PARAMETERS[name]).optional(),
  ]);
  return z.object({ ...required, ...Object.fromEntries(optional) });
}

const { nick, did, sig, nonce, value } = PARAMETERS;

const newMessage = (options: readonly ParameterName[]): z.ZodType =>
  // With a token, `from` may be left out.
  z.union(
    [{ from: nick.optional() }, { did, sig, nonce }].map((author: object) =>
      body({ ...author, text: PARAMETERS.text }, [...MESSAGE_OPTIONS, ...options]),
    ),
  );

/** These describe POST bodies for OpenAPI. The handlers check them, in the order that the protocol fixes. */
export const BODIES = {
  NewMessage: newMessage([]),
  NewNote: body({ value }, [...NOTE_OPTIONS, "did", "sig", "nonce"]),
  DeleteCondition: body({}, ["if", "if_rev"]),
};

export const TEAM_BODIES = {
  NewTeamMessage: newMessage(TEAM_MESSAGE_OPTIONS),
  NewTeamNote: body({ value }, [...NOTE_OPTIONS, "did", "sig", "nonce", "body"]),
};
