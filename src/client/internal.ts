// The entry for the CLI, the MCP server and the bridges: the public API, and the parts that only they need.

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
export { guardOf } from "./api/lease.ts";
export { STOP_WORK_MS } from "./api/lease-keeper.ts";
export { Mail } from "./api/mail.ts";
export { isAbsent, ownershipNonceFloor } from "./api/note-reading.ts";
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
export { namespacePlace, notePlace, type Parameters, type Place, query, roomPlace } from "./core/paths.ts";
export { boundedWait, type PollOptions } from "./core/polling.ts";
export { listClaims, renewClaims } from "./core/team/claims.ts";
export { readInbox } from "./core/team/feed.ts";
export { readStart } from "./core/team/overview.ts";
export { LONGEST_TIMER_MS, pause } from "./core/timers.ts";
export { isTransient } from "./core/transport.ts";
export * from "./index.ts";
export { createPrivateFile, errorCode, homeFile, readTextFile } from "./keys/files.ts";
export { defaultKeyFile, identityFromSeed } from "./keys/identity.ts";
