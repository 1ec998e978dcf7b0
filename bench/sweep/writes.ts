import type { Request } from "../load/connection.ts";
import { LOBBY } from "../traffic/names.ts";
import { Writes } from "../traffic/writes.ts";
import type { Case, RequestCase, Size } from "./case.ts";
import { inBothFormats, LONG_TEXT_TENTH } from "./variants.ts";

const KEYS = 1000;

const post = (path: string, members: object): Request => ({ path, body: JSON.stringify(members) });
const noteAt = (serial: number) => `team/status-${serial % KEYS}`;

const TEXTS: { id: string; size: Size; nonLatin: boolean }[] = [
  { id: "short", size: [20, "characters"], nonLatin: false },
  { id: "long", size: [LONG_TEXT_TENTH, "non-Latin characters"], nonLatin: true },
];

const WRITE_KINDS: [id: string, work: string, request: (writes: Writes, serial: number) => Request][] = [
  ["say", "say by GET", (writes) => writes.say(LOBBY)],
  [
    "say-query",
    "say by `?text=`",
    (writes) => `/r/${LOBBY}/say/ada?text=${encodeURIComponent(writes.text())}`,
  ],
  ["say-post", "say by POST", (writes) => post(`/r/${LOBBY}`, { from: "ada", text: writes.text() })],
  ["say-ack", "say with `ack` and `id`", (writes, serial) => `${writes.say(LOBBY)}?ack=1&id=write-${serial}`],
  ["signed", "signed say by GET", (writes) => writes.saySigned(LOBBY)],
  ["signed-post", "signed say by POST", (writes) => post(`/r/${LOBBY}`, writes.signedMessage(LOBBY))],
  ["set", "set a note by GET", (writes, serial) => writes.set(noteAt(serial))],
  [
    "set-query",
    "set a note by `?value=`, with `ttl`",
    (writes, serial) => `/kv/${noteAt(serial)}/set?ttl=60&value=${encodeURIComponent(writes.text())}`,
  ],
  [
    "set-post",
    "set a note by POST",
    (writes, serial) => post(`/kv/${noteAt(serial)}`, { value: writes.text() }),
  ],
];

/** The other kinds differ from these only in how the request is read, so one format shows their cost. */
const IN_BOTH_FORMATS = ["say", "say-post", "signed", "set"];

export const WRITE_CASES: Case[] = WRITE_KINDS.flatMap(([id, work, request]) =>
  TEXTS.flatMap((text) => {
    const original: RequestCase = {
      id: `${id}-${text.id}`,
      work,
      size: text.size,
      at(length) {
        const writes = new Writes({ length, nonLatin: text.nonLatin });
        return { request: (serial) => request(writes, serial) };
      },
    };
    return IN_BOTH_FORMATS.includes(id) ? inBothFormats(original) : [original];
  }),
);
