// The entry for the CLI, the MCP server and the bridges: the public API, and the parts that only they need.

export { Tasks } from "./api/claims.ts";
export {
  ANONYMOUS,
  type Connection,
  checkTokenMayTravel,
  isOnThisMachine,
  NodeTransport as Transport,
  ownName,
  resolveAddress,
  type TransportOptions,
} from "./api/connection.ts";
export { Dids } from "./api/dids.ts";
export { guardOf } from "./api/lease.ts";
export { STOP_WORK_MS } from "./api/lease-keeper.ts";
export { Mail } from "./api/mail.ts";
export { getNote, isAbsent, type NoteName, ownershipNonceFloor, withBody } from "./api/note-reading.ts";
export { Rooms } from "./api/rooms.ts";
export {
  deleteNote,
  hasKey,
  type NoteWrite,
  postMessage,
  type Signer,
  setNote,
  writeNote,
} from "./api/writes.ts";
export type { Landmark } from "./core/cursor.ts";
export { readView, toPage } from "./core/pages.ts";
export { namespacePlace, notePlace, type Parameters, type Place, query, roomPlace } from "./core/paths.ts";
export type { PollOptions } from "./core/polling.ts";
export { messagePlace, readBody } from "./core/team/bodies.ts";
export { type Claimant, listClaims, releasePaths, renewClaims, takePaths } from "./core/team/claims.ts";
export { readFeed, readInbox } from "./core/team/feed.ts";
export { readStart } from "./core/team/overview.ts";
export { waitFor } from "./core/team/waiting.ts";
export { LONGEST_TIMER_MS, pause } from "./core/timers.ts";
export { isTransient } from "./core/transport.ts";
export * from "./index.ts";
export { createPrivateFile, errorCode, homeFile, readTextFile } from "./keys/files.ts";
export { defaultKeyFile, defaultNonceFile, identityFromSeed } from "./keys/identity.ts";
export { LETTER_PROBLEMS } from "./keys/letters.ts";
export { lockedUpdate } from "./keys/locked-update.ts";
