import type { Json } from "./shapes.ts";

/** In the data directory, unless `CHAT_ADMIN_TOKEN` is set. */
export const ADMIN_TOKEN_FILE = "admin.token";
/** Names the server that the admin token in the same directory belongs to. */
export const SERVER_DID_FILE = "server.did";

/** An access token in a path, as in `/t/<token>/r/lobby`. */
export const TOKEN_PREFIX = /^\/t\/([^/]+)(?=\/|$)/;

export const MAX_REDACTIONS = 200;

export interface RecordId {
  room: string;
  seq: number;
}

/** Whether erased text has left the data directory. If not, the server keeps trying. */
export type Wipe = { wiped: true } | { wiped: false; obstacle: "reader" | "disk" };

export type ErasureJson = Json<"Erasure">;
export type ControlsJson = Json<"Controls">;
export type AuditJson = Json<"Audit">;
