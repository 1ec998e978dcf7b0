import type { ExpiryIndex } from "../rules/draft.ts";
import type { Rows } from "../rules/rows.ts";

/** The members of each row that an engine must keep on disk. Column names are their snake case. */
export const DURABLE_TABLES = {
  rooms: [
    "id",
    "generation",
    "head",
    "oldestSeq",
    "bytes",
    "sizeClass",
    "lone",
    "position",
    "expiringSince",
    "edits",
    "policyDueAt",
    "writtenAt",
    "filedAt",
    "restoredHead",
  ],
  reapedRooms: ["generation", "head", "writtenAt", "filedAt"],
  notes: ["rev", "expiresAt", "writtenAt", "filedAt", "signature", "value"],
  namespaces: ["notes"],
  nonces: ["nonce", "seq", "proof", "writtenAt", "filedAt"],
  writeIds: ["seq", "generation", "proof", "writtenAt", "filedAt"],
  tokens: ["hash", "readOnly", "rateRead", "rateWrite", "rateRoomsPerDay", "createdAt"],
  bans: ["createdAt"],
  policies: ["frozen", "idleSeconds", "maxBytes"],
} as const satisfies { [Name in keyof Rows]?: readonly (keyof Rows[Name])[] };

export type DurableTable = keyof typeof DURABLE_TABLES;

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** A select list that gives each column its member's name. */
export function selectList(table: DurableTable): string {
  return DURABLE_TABLES[table]
    .map((member) => `${snakeCase(table)}.${snakeCase(member)} AS "${member}"`)
    .join(", ");
}

const index = (
  table: string,
  time: string,
  filter = "true",
): Record<"table" | "time" | "filter", string> => ({ table, time, filter });

/** Where each of upkeep's queues is. Both engines have an index for each. */
export const EXPIRY_INDEXES = {
  busyRooms: index("rooms", "filed_at", "lone = 0"),
  loneRooms: index("rooms", "filed_at", "lone = 1"),
  expiringRooms: index("rooms", "expiring_since"),
  roomsWithPolicy: index("rooms", "policy_due_at"),
  reapedRooms: index("reaped_rooms", "filed_at"),
  notes: index("notes", "filed_at"),
  expiringNotes: index("notes", "expires_at"),
  nonces: index("nonces", "filed_at"),
  writeIds: index("write_ids", "filed_at"),
} satisfies Record<ExpiryIndex, object>;
