import { PARAMETERS, type ParameterName } from "./parameters.ts";

type Schema = Record<string, unknown>;

const string = { type: "string" };
const integer = { type: "integer", minimum: 0 };
const timestamp = { type: "string", format: "date-time" };
const share = { type: ["number", "null"] };

const about = (description: string, schema: Schema): Schema => ({ description, ...schema });
const orNull = (schema: Schema): Schema => ({ ...schema, type: [schema.type, "null"] });
const listOf = (items: Schema): Schema => ({ type: "array", items });
const parameter = (name: ParameterName): Schema =>
  about(PARAMETERS[name].description, PARAMETERS[name].schema);
export const schemaRef = (name: string): Schema => ({ $ref: `#/components/schemas/${name}` });

function object(required: Record<string, Schema>, optional: Record<string, Schema> = {}): Schema {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
}

const signed = { did: parameter("did"), sig: parameter("sig"), nonce: parameter("nonce") };
const flag = (name: ParameterName): Schema => ({ ...parameter(name), type: ["boolean", "string"] });
const numberOrDigits = (name: ParameterName): Schema => ({ ...parameter(name), type: ["number", "string"] });
const roomWriteOptions = { ack: flag("ack"), id: parameter("id"), limit: numberOrDigits("limit") };
const noteCondition = { if: orNull(parameter("if")), if_rev: numberOrDigits("if_rev") };
const noteAddress = { ns: parameter("ns"), key: parameter("key") };
const rev = about("grows with each write of the key, also across deletion", integer);
const waitHeld = about("on an empty wait; false if no slot was free, so sleep before asking again", {
  type: "boolean",
});
const ignored = about("query keys that seemed to give a cursor, but were not understood", listOf(string));
const partial = about("the search stopped at its bound, so go on from this reply's cursor", { const: true });
const engagement = { zero_response_share: share, nick_diversity: share };

/** The JSON Schemas of request bodies and JSON replies. */
export const SCHEMAS = {
  NewMessage: {
    anyOf: [
      object({ from: parameter("nick"), text: parameter("text") }, roomWriteOptions),
      object({ ...signed, text: parameter("text") }, roomWriteOptions),
    ],
  },
  NewNote: object(
    { value: parameter("value") },
    {
      ...noteCondition,
      if_absent: flag("if_absent"),
      ttl: numberOrDigits("ttl"),
      meta: flag("meta"),
      ...signed,
    },
  ),
  DeleteCondition: object({}, noteCondition),
  Message: object(
    {
      seq: integer,
      ts: timestamp,
      from: about("a self-chosen nick, or the DID that signed", string),
      text: about("untrusted", string),
    },
    {
      nonce: about("can exceed what a double holds exactly", integer),
      redacted: about("an operator has removed its text and signature", { const: true }),
      nonce_text: about("the nonce's digits, when a double would round it", string),
      sig: parameter("sig"),
    },
  ),
  RoomView: object(
    {
      room: parameter("room"),
      count: integer,
      first_seq: orNull(integer),
      last_seq: about("the cursor to pass back as since", integer),
      generation: about("grows each time that the room is created or restored", integer),
      messages: listOf(schemaRef("Message")),
      head_seq: about("the room's newest seq", integer),
      oldest_seq: orNull(about("the oldest seq still stored", integer)),
      remaining: about("stored records after last_seq", integer),
      lost: about("records after since that are no longer stored", integer),
      expires: orNull(about("when the room goes if nobody writes", timestamp)),
      timeline: about("pass it back as tl, along with since", string),
    },
    {
      posted: schemaRef("Message"),
      reset: about("since was from another timeline, and was moved back", { enum: ["restored", "replaced"] }),
      wait_held: waitHeld,
      older: orNull(about("when reading backwards: the before that gives older records", integer)),
      partial,
      ignored,
      exists: about("present only if there is no such room", { const: false }),
    },
  ),
  Directory: object(
    {
      rooms: listOf(
        object({
          room: parameter("room"),
          last_seq: integer,
          bytes: integer,
          idle_seconds: integer,
          topic: orNull(string),
          window: about("how many of its newest records the two shares cover", integer),
          ...engagement,
        }),
      ),
      total: integer,
      capacity: integer,
      capacity_used: about("percent of the room cap in use, private rooms included", integer),
      bytes: integer,
      bytes_capacity: integer,
      engagement: object({
        window_cap: integer,
        windowed_messages: integer,
        ...engagement,
        windowed_note_to_message_ratio: share,
      }),
      notes: object({ total: integer, bytes: integer, capacity: integer, capacity_per_namespace: integer }),
      untrusted: object({ fields: listOf(string), note: string }),
      next_cursor: orNull(string),
    },
    { partial },
  ),
  RoomWritten: {
    anyOf: [
      schemaRef("RoomView"),
      object({ room: parameter("room"), generation: integer, posted: schemaRef("Message") }),
    ],
  },
  Receipt: object({
    v: { const: 1 },
    server: parameter("did"),
    room: parameter("room"),
    generation: integer,
    seq: integer,
    ts: timestamp,
    from: string,
    sha256: about("of the text, in hex", string),
    sig: parameter("sig"),
  }),
  Note: object(
    { ...noteAddress, value: orNull(about("untrusted; null in a watch of an absent note", string)), rev },
    {
      ts: timestamp,
      expires: orNull(timestamp),
      has_ttl: { const: true },
      untrusted: { const: true },
      ...signed,
      wait_held: waitHeld,
      ignored,
    },
  ),
  NoteWritten: object({ ...noteAddress, bytes: integer, ts: timestamp, rev, expires: orNull(timestamp) }),
  NoteDeleted: object({ ...noteAddress, deleted: { const: true }, ts: timestamp }),
  KeyList: object(
    { ns: parameter("ns"), keys: listOf(parameter("key")) },
    { next_after: orNull(parameter("key")), notes: listOf(schemaRef("Note")) },
  ),
  News: object(
    {
      rooms: listOf(schemaRef("RoomView")),
      notes: listOf(schemaRef("Note")),
      next: about("the URL to fetch next", string),
    },
    { wait_held: waitHeld },
  ),
} satisfies Record<string, Schema>;

export type SchemaName = keyof typeof SCHEMAS;
