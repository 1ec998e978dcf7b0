/** In the data directory, unless `CHAT_ADMIN_TOKEN` is set. */
export const ADMIN_TOKEN_FILE = "admin.token";
/** Beside it: the DID of the server that the token is for. */
export const SERVER_DID_FILE = "server.did";

/** An access token in a path, as in `/t/<token>/r/lobby`. */
export const TOKEN_PREFIX = /^\/t\/([^/]+)(?=\/|$)/;

/** How many records one redaction may name. */
export const MAX_REDACTIONS = 200;

export interface RecordId {
  room: string;
  seq: number;
}

/** Whether erased text has left the data directory. If not, the server keeps trying. */
export type Wipe = { wiped: true } | { wiped: false; obstacle: "reader" | "disk" };

/** What the replies to `redact`, `delete-room` and `delete-note` add to their arguments. */
export interface ErasureJson {
  /** The room or note was not stored, so only its old copies were left to wipe. */
  absent?: true;
  /** The records of a redaction that had already expired or been dropped. */
  gone?: RecordId[];
  /** Left out on PostgreSQL, whose files the server cannot wipe. */
  wiped?: boolean;
  obstacle?: "reader" | "disk";
}

export interface TokenJson {
  name: string;
  created: string;
  read_only: boolean;
  /** `null` is the server's own figure. */
  rate_read: number | null;
  rate_write: number | null;
  rate_rooms_per_day: number | null;
}

/** The reply to `GET /admin/controls`. */
export interface ControlsJson {
  tokens: TokenJson[];
  bans: { target: string; created: string }[];
  rooms: { room: string; frozen: boolean; idle_seconds: number | null; max_bytes: number | null }[];
}

/** The reply to `GET /admin/audit`, oldest first. Each entry also has its action's arguments. */
export interface AuditJson {
  entries: { id: number; ts: string; action: string }[];
}
