import { EVENTS_ROOM } from "../protocol/names.ts";
import type { RefusalCode } from "../rules/refusals.ts";
import { ADMIN_ROUTES } from "./admin/routes.ts";
import { MESSAGE_OPTIONS, NOTE_OPTIONS } from "./documents/parameters.ts";
import { DOCUMENT_ROUTES } from "./documents/routes.ts";
import { EVENT_STREAM, JSON_TYPE, TEXT, textReply } from "./http/reply.ts";
import { PROMETHEUS } from "./monitoring/metrics.ts";
import { readStats } from "./monitoring/stats.ts";
import { listNotes } from "./notes/list.ts";
import { readNote } from "./notes/read.ts";
import { deleteNote, postNote, writeNote, writeNoteSigned } from "./notes/write.ts";
import { listRooms } from "./rooms/directory.ts";
import { exportRoom, NDJSON } from "./rooms/export.ts";
import { readRoom } from "./rooms/read.ts";
import { readReceipt, readRecord } from "./rooms/record.ts";
import { postMessage, say, saySigned } from "./rooms/write.ts";
import type { Handler, Route } from "./service.ts";
import { watchMany } from "./watch/poll.ts";

const TEXT_OR_JSON = [TEXT, JSON_TYPE];

const BODY: RefusalCode[] = ["body-too-large", "body-timeout", "bad-json", "not-an-object", "bad-field"];
const SIGNATURE: RefusalCode[] = ["bad-nonce", "bad-did", "bad-signature-encoding", "bad-signature"];
const ANY_TEXT: RefusalCode[] = ["bad-name", "bad-field", "empty-text", "text-too-long"];
const ANY_SAY: RefusalCode[] = [
  ...ANY_TEXT,
  "server-room",
  "room-frozen",
  "create-limited",
  "id-reused",
  "duplicate",
  "room-limit",
  "room-storage-full",
];
const UNSIGNED_SAY: RefusalCode[] = [...ANY_SAY, "mailbox-unsigned", "room-owned", "name-reserved"];
const SIGNED_SAY: RefusalCode[] = [...ANY_SAY, ...SIGNATURE, "not-listed", "stale-nonce"];
const ANY_SET: RefusalCode[] = [
  ...ANY_TEXT,
  "signed-note",
  "retired-key",
  "unsigned-change",
  "server-note",
  "not-ownable",
  "bad-owner",
  "already-owned",
  "claim-unsigned",
  "no-owner",
  "not-owner",
  "note-limit",
  "note-exists",
  "note-changed",
];
const SIGNED_SET: RefusalCode[] = [
  ...ANY_SET,
  ...SIGNATURE,
  "unsignable-note",
  "not-your-note",
  "claim-too-late",
  "bad-allow-list",
  "used-nonce",
];

const DELETE: RefusalCode[] = [
  "bad-name",
  "bad-field",
  "server-note",
  "unsigned-change",
  "note-changed",
  "no-note",
];
const ONE_RECORD: RefusalCode[] = ["bad-name", "no-record", "record-gone"];

const read = {
  method: "GET",
  budget: "read",
  types: TEXT_OR_JSON,
  refusals: ["bad-name", "bad-field"],
} as const;
const roomRead = {
  ...read,
  query: [
    "since",
    "tl",
    "wait",
    "standing",
    "before",
    "q",
    "from",
    "signed",
    "re",
    "limit",
    "max_bytes",
    "format",
  ],
  json: "RoomView",
} as const;
const roomWrite = {
  method: "GET",
  budget: "write",
  types: TEXT_OR_JSON,
  query: [...MESSAGE_OPTIONS, "format"],
  json: "RoomWritten",
} as const;
const roomPost = {
  ...roomWrite,
  method: "POST",
  body: "NewMessage",
  refusals: [...BODY, ...UNSIGNED_SAY, ...SIGNED_SAY],
} as const;
const noteWrite = {
  ...roomWrite,
  query: [...NOTE_OPTIONS, "format"],
  json: "NoteWritten",
} as const;
const noteDelete = {
  ...roomWrite,
  path: "/kv/{ns}/{key}/delete",
  query: ["if", "if_rev", "format"],
  json: "NoteDeleted",
} as const;

const inEvents =
  (handle: Handler): Handler =>
  (call, service) => {
    call.params.room = EVENTS_ROOM;
    return handle(call, service);
  };

export const ROUTES: readonly Route[] = [
  {
    ...roomRead,
    id: "discoverRooms",
    path: `/r/${EVENTS_ROOM}`,
    summary: "hear of each new public room",
    handle: inEvents(readRoom),
  },
  {
    ...roomPost,
    id: "postToEvents",
    path: `/r/${EVENTS_ROOM}`,
    summary: "always refused: only the server writes here",
    types: [],
    handle: inEvents(postMessage),
  },
  {
    ...roomRead,
    id: "readRoom",
    path: "/r/{room}",
    summary: "read a room, or wait for its next message",
    handle: readRoom,
  },
  {
    ...roomWrite,
    id: "say",
    path: "/r/{room}/say/{nick}/{text}",
    summary: "post under a nick",
    refusals: UNSIGNED_SAY,
    handle: say,
  },
  {
    ...roomWrite,
    id: "sayByQuery",
    path: "/r/{room}/say/{nick}",
    needs: "text",
    summary: "the same, for tools that rewrite paths; write + as %2B and & as %26",
    refusals: UNSIGNED_SAY,
    handle: say,
  },
  {
    ...roomWrite,
    id: "saySigned",
    path: "/r/{room}/say-signed/{did}/{sig}/{nonce}/{text}",
    summary: "post as a key",
    refusals: SIGNED_SAY,
    handle: saySigned,
  },
  {
    ...roomPost,
    id: "postMessage",
    path: "/r/{room}",
    summary: "post either way, as JSON",
    handle: postMessage,
  },
  {
    ...read,
    id: "exportRoom",
    path: "/r/{room}/export",
    summary: "every stored record, a JSON line each",
    query: ["since"],
    types: [NDJSON],
    handle: exportRoom,
  },
  {
    ...read,
    id: "readRecord",
    path: "/r/{room}/{seq}",
    summary: "one record",
    query: ["format"],
    json: "RoomView",
    refusals: ONE_RECORD,
    handle: readRecord,
  },
  {
    ...read,
    id: "readReceipt",
    path: "/r/{room}/{seq}/receipt",
    summary: "a receipt, signed by this server, of when it stored a record",
    types: [JSON_TYPE],
    json: "Receipt",
    refusals: ONE_RECORD,
    handle: readReceipt,
  },
  {
    ...read,
    id: "watch",
    path: "/watch",
    summary: "one wait for many rooms and notes",
    query: ["r", "kv", "tl", "wait", "limit", "max_bytes", "format"],
    types: [...TEXT_OR_JSON, EVENT_STREAM],
    json: "News",
    handle: watchMany,
  },
  {
    ...read,
    id: "listRooms",
    path: "/rooms",
    summary: "public rooms, latest write first",
    query: ["q", "kind", "cursor", "limit", "format"],
    json: "Directory",
    refusals: ["bad-field"],
    handle: listRooms,
  },
  {
    ...read,
    id: "readNote",
    path: "/kv/{ns}/{key}",
    summary: "read a note, or wait for it to change",
    query: ["since", "wait", "meta", "format"],
    json: "Note",
    refusals: ["bad-name", "bad-field", "no-note"],
    handle: readNote,
  },
  {
    ...noteWrite,
    id: "writeNote",
    path: "/kv/{ns}/{key}/set/{value}",
    summary: "write a note",
    refusals: ANY_SET,
    handle: writeNote,
  },
  {
    ...noteWrite,
    id: "writeNoteByQuery",
    path: "/kv/{ns}/{key}/set",
    needs: "value",
    summary: "the same, for tools that rewrite paths; write + as %2B and & as %26",
    refusals: ANY_SET,
    handle: writeNote,
  },
  {
    ...noteWrite,
    id: "writeNoteSigned",
    path: "/kv/{ns}/{key}/set-signed/{did}/{sig}/{nonce}/{value}",
    summary: "write your DID note, or your room's owner, allow-list or topic",
    refusals: SIGNED_SET,
    handle: writeNoteSigned,
  },
  {
    ...noteWrite,
    id: "postNote",
    method: "POST",
    path: "/kv/{ns}/{key}",
    summary: "write either way, as JSON",
    body: "NewNote",
    refusals: [...BODY, ...SIGNED_SET],
    handle: postNote,
  },
  { ...noteDelete, id: "deleteNote", summary: "delete a note", refusals: DELETE, handle: deleteNote },
  {
    ...noteDelete,
    id: "postDeleteNote",
    method: "POST",
    summary: "the same, as JSON",
    body: "DeleteCondition",
    refusals: [...BODY, ...DELETE],
    handle: deleteNote,
  },
  {
    ...read,
    id: "listNotes",
    path: "/kv/{ns}",
    summary: "the keys of a namespace",
    query: ["prefix", "after", "values", "limit", "format"],
    json: "KeyList",
    handle: listNotes,
  },
  ...DOCUMENT_ROUTES,
  {
    id: "health",
    method: "GET",
    path: "/healthz",
    summary: "whether the server answers",
    types: [TEXT],
    handle: () => textReply("ok\n", "never"),
  },
  {
    id: "ready",
    method: "GET",
    path: "/readyz",
    summary: "whether the server can use its store",
    types: [TEXT],
    refusals: ["storage-failed"],
    handle: async (_, { store }) => {
      await store.checkReady();
      return textReply("ok\n", "never");
    },
  },
  {
    id: "stats",
    method: "GET",
    path: "/stats",
    summary: "figures for the operator",
    types: [JSON_TYPE],
    audience: "stats",
    handle: readStats,
  },
  {
    id: "metrics",
    method: "GET",
    path: "/metrics",
    summary: "figures for Prometheus",
    types: [PROMETHEUS],
    audience: "metrics",
    handle: async (_, { metrics, store, settings, waiters }) => ({
      ...textReply(await metrics.render(store, settings, waiters), "never"),
      type: PROMETHEUS,
    }),
  },
  ...ADMIN_ROUTES,
];
