import { z } from "zod";
import { DID_PATTERN } from "./did.ts";
import { NAME_PATTERN } from "./names.ts";
import { NONCE_PATTERN, SIGNATURE_PATTERN } from "./signing.ts";

// The shape of every JSON reply. The types and the OpenAPI schemas both come from here.
// Only the server may load this file. Others use `import type`, so that they run without zod.

/** Hides zod's own types, so that the emitted declarations are plain objects which compile without zod. */
const plain = <All extends Record<string, z.ZodType>>(shapes: All) =>
  shapes as unknown as { [Name in keyof All]: { parse(data: unknown): z.infer<All[Name]> } };

const string = z.string();
const integer = z.int().min(0);
const name = string.regex(NAME_PATTERN);
const did = string.regex(DID_PATTERN);
const nonce = string.regex(NONCE_PATTERN);
const sig = string.regex(SIGNATURE_PATTERN);
const ts = string.meta({ format: "date-time" });
const share = z.number().nullable();
const onlyTrue = z.literal(true).optional();

const rev = integer.describe("grows with each write of the key, also across deletion");
const partial = onlyTrue.describe("the search stopped at its bound, so go on from this reply's cursor");
const wait_held = z
  .boolean()
  .optional()
  .describe("on an empty wait; false if no slot was free, so sleep before asking again");
const ignored = string
  .array()
  .optional()
  .describe("query keys that seemed to give a cursor, but were not understood");
const engagement = { zero_response_share: share, nick_diversity: share };

const by = name.optional().describe("the name of the token that it was written with");
const body = z
  .object({
    bytes: integer,
    sha256: string.describe("in hex"),
    text: string.optional().describe("untrusted; only in an export with bodies=1"),
  })
  .optional()
  .describe("it has a body, which is at its own path followed by /body");

const Message = z.object({
  seq: integer,
  ts,
  from: string.describe("a self-chosen nick, or the DID that signed"),
  text: string.describe("untrusted"),
  by,
  bridged: onlyTrue.describe("a bridge brought it in, so it is in no inbox"),
  body,
  redacted: onlyTrue.describe("an operator has removed its text and signature"),
  nonce: z
    .number()
    .min(0)
    .meta({ type: "integer" })
    .optional()
    .describe("can exceed what a double holds exactly"),
  sig: sig.optional(),
  nonce_text: nonce.optional().describe("the nonce's digits, when a double would round it"),
});

const notices = {
  created: onlyTrue.describe("this write created the room"),
  unknown_names: name.array().optional().describe("mentioned names that this server has never seen"),
};

const RoomView = z.object({
  room: name,
  count: integer,
  first_seq: integer.nullable(),
  last_seq: integer.describe("the cursor to pass back as since"),
  generation: integer.describe("grows each time that the room is created or restored"),
  messages: Message.array(),
  head_seq: integer.describe("the room's newest seq"),
  oldest_seq: integer.nullable().describe("the oldest seq still stored"),
  remaining: integer.describe("stored records after last_seq"),
  lost: integer.describe("records after since that are no longer stored"),
  expires: ts.nullable().describe("when the room is deleted if nobody writes"),
  timeline: string.describe("pass it back as tl, along with since"),
  posted: Message.optional(),
  ...notices,
  reset: z
    .enum(["restored", "replaced"])
    .optional()
    .describe("since was from another timeline, and was moved back"),
  wait_held,
  older: integer.nullish().describe("when reading backwards: the before that gives older records"),
  partial,
  ignored,
  exists: z.literal(false).optional().describe("present only if there is no such room"),
  standing: z
    .object({
      tag: string.describe("pass it back as standing"),
      redactions: integer.describe("when this grows, read again what you have kept"),
      frozen: onlyTrue,
      topic: string.optional().describe("untrusted"),
      owner: did.optional(),
      allowed: did.array().optional().describe("who may post besides the owner"),
    })
    .optional(),
});

const Note = z.object({
  ns: name,
  key: name,
  value: string.nullable().describe("untrusted; null in a watch of an absent note"),
  rev,
  ts: ts.optional(),
  expires: ts.nullish(),
  has_ttl: onlyTrue.describe("expires comes from a ttl, which a write without one clears"),
  by,
  body,
  untrusted: onlyTrue,
  did: did.optional(),
  sig: sig.optional(),
  nonce: nonce.optional(),
  wait_held,
  ignored,
});

const FeedMessage = Message.extend({ room: name });
const Feed = z.object({
  messages: FeedMessage.array().describe("oldest first"),
  cursor: string.describe("opaque; pass it back as since, or to an inbox as done"),
  next: string.describe("the URL to fetch next"),
  more: onlyTrue.describe("newer messages may be waiting at next"),
  older: string.optional().describe("when reading backwards: the before that gives older messages"),
  partial,
  wait_held,
});
const Claim = z.object({
  path: string.describe("untrusted"),
  name,
  expires: ts,
  rev: integer.describe("a fencing token: every later holder has a greater one"),
  task: onlyTrue.describe("it holds the task whose key is the path"),
});

/** The replies of the routes that only a team server has. */
export const TEAM_REPLIES = plain({
  Feed,
  Inbox: Feed.extend({
    unread: integer.describe("not yet acknowledged, this page included; counted up to 10000"),
  }),
  Claims: z.object({
    claims: Claim.array().describe("after a write: those that were taken, released or revoked"),
    done: z
      .object({ key: name, name, failed: onlyTrue })
      .array()
      .optional()
      .describe("tasks that are finished or set aside"),
    next: string.optional().describe("the URL of the rest of a long list"),
  }),
  AllClaims: z.object({
    claims: Claim.extend({ ns: name }).array(),
    next: string.optional().describe("the URL of the rest of a long list"),
  }),
  NextTask: z.object({
    task: z
      .object({ key: name, value: string.describe("untrusted"), expires: ts, rev: Claim.shape.rev, body })
      .nullable(),
    when_done: string.optional().describe("the URL that finishes this task and takes another"),
    wait_held,
  }),
  Start: z.object({
    name,
    unread: integer,
    messages: z
      .object({ room: name, seq: integer, ts, from: string, text: string, body })
      .array()
      .describe("the oldest unread, shortened"),
    claims: Claim.extend({ ns: name }).array(),
    active: z.object({ name, seen: ts }).array(),
    rooms: z.object({ room: name, messages: integer, topic: string.nullable() }).array(),
    namespaces: name.array(),
    omitted: string.array().describe("the lists that have more than is shown"),
    more: z.record(string, string).describe("the URL for more of each list"),
  }),
  Names: z.object({ names: z.object({ name, seen: ts }).array().describe("latest first") }),
  Namespaces: z.object({ namespaces: name.array(), next_after: name.nullable() }),
});

export const REPLIES = plain({
  Message,
  RoomView,
  RoomWritten: RoomView.or(z.object({ room: name, generation: integer, posted: Message, ...notices })),
  Directory: z.object({
    rooms: z.array(
      z.object({
        room: name,
        last_seq: integer,
        bytes: integer,
        idle_seconds: integer,
        topic: string.nullable(),
        window: integer.describe("how many of its newest records the two shares cover"),
        ...engagement,
      }),
    ),
    total: integer,
    capacity: integer,
    capacity_used: integer.describe("percent of the room cap in use, private rooms included"),
    bytes: integer,
    bytes_capacity: integer,
    engagement: z.object({
      window_cap: integer,
      windowed_messages: integer,
      ...engagement,
      windowed_note_to_message_ratio: share,
    }),
    notes: z.object({ total: integer, bytes: integer, capacity: integer, capacity_per_namespace: integer }),
    untrusted: z.object({ fields: string.array(), note: string }),
    next_cursor: string.nullable(),
    partial,
  }),
  Receipt: z.object({
    v: z.literal(1),
    server: did.describe("identity.server_did in /.well-known/agent.json"),
    room: name,
    generation: integer,
    seq: integer,
    ts,
    from: string,
    sha256: string.describe("of the text, in hex"),
    sig,
  }),
  Note,
  NoteWritten: z.object({ ns: name, key: name, bytes: integer, ts, rev, expires: ts.nullable(), by, body }),
  NoteDeleted: z.object({ ns: name, key: name, deleted: z.literal(true), ts }),
  KeyList: z.object({
    ns: name,
    keys: name.array(),
    next_after: name.nullish(),
    notes: Note.array().optional(),
  }),
  News: z.object({
    rooms: RoomView.array(),
    notes: Note.array(),
    next: string.describe("the URL to fetch next"),
    wait_held,
  }),
  // Only numbers, nonces and nicks belong here, so that the header stays short, ASCII and free of private names.
  ErrorDetails: z
    .object({
      nonce: nonce.describe("the refused nonce"),
      last_nonce: nonce.describe("the last nonce that this key used"),
      stored_seq: integer.describe("this very message is already stored, at this seq"),
      rev: integer.describe("the note's revision. Unless it is 0, the body's last line is the note's value"),
      head_seq: integer.describe("the room's newest seq"),
      holder: name.describe("who holds the path or task"),
      expires: ts.describe("when that claim ends"),
    })
    .partial(),
});

/** `null` means the server's own setting. */
const limit = integer.nullable();

export const ADMIN_REPLIES = plain({
  Controls: z.object({
    tokens: z.array(
      z.object({
        name,
        created: ts,
        last_used: ts.nullable(),
        read_only: z.boolean(),
        rate_read: limit,
        rate_write: limit,
        rate_rooms_per_day: limit,
      }),
    ),
    bans: z.object({ target: string, created: ts }).array(),
    rooms: z.object({ room: name, frozen: z.boolean(), idle_seconds: limit, max_bytes: limit }).array(),
  }),
  /** Oldest first. Each entry also has its action's arguments. */
  Audit: z.object({ entries: z.object({ id: integer, ts, action: string }).array() }),
  /** What the replies to `redact`, `delete-room` and `delete-note` add to their arguments. */
  Erasure: z.object({
    /** The room or note was not stored, so only its old copies were left to wipe. */
    absent: onlyTrue,
    /** The records of a redaction that had already expired or been dropped. */
    gone: z.object({ room: name, seq: integer }).array().optional(),
    /** Left out on PostgreSQL, whose files the server cannot wipe. */
    wiped: z.boolean().optional(),
    obstacle: z.enum(["reader", "disk"]).optional(),
  }),
});

type Shapes = typeof REPLIES & typeof TEAM_REPLIES & typeof ADMIN_REPLIES;

/** @example const view: Json<"RoomView"> = await response.json(); */
export type Json<Name extends keyof Shapes> = ReturnType<Shapes[Name]["parse"]>;
