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
    "isSingle",
    "position",
    "expiringSince",
    "edits",
    "policyDueAt",
    "writtenAt",
    "indexedAt",
    "restoredHead",
  ],
  reapedRooms: ["generation", "head", "writtenAt", "indexedAt"],
  notes: [
    "rev",
    "expiresAt",
    "writtenAt",
    "indexedAt",
    "signature",
    "writtenBy",
    "bodyBytes",
    "bodySha256",
    "task",
    "givenTo",
    "givenRev",
    "value",
  ],
  noteBodies: ["rev", "json"],
  names: ["firstPosition", "acknowledged", "seenAt"],
  claims: ["name", "path", "rev", "ttlMs", "expiresAt", "isTask"],
  tokenUses: ["usedAt"],
  namespaces: ["notes"],
  nonces: ["nonce", "seq", "proof", "writtenAt", "indexedAt"],
  writeIds: ["seq", "generation", "proof", "writtenAt", "indexedAt"],
  tokens: ["hash", "readOnly", "rateRead", "rateWrite", "rateRoomsPerDay", "createdAt"],
  bans: ["createdAt"],
  policies: ["frozen", "idleSeconds", "maxBytes"],
} as const satisfies { [Name in keyof Rows]?: readonly (keyof Rows[Name])[] };

export type DurableTable = keyof typeof DURABLE_TABLES;

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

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

/** The table, time column and condition of each expiry index. Both engines have all of them. */
export const EXPIRY_INDEXES = {
  otherRooms: index("rooms", "indexed_at", "is_single = 0"),
  singleMessageRooms: index("rooms", "indexed_at", "is_single = 1"),
  expiringRooms: index("rooms", "expiring_since"),
  roomsWithPolicy: index("rooms", "policy_due_at"),
  reapedRooms: index("reaped_rooms", "indexed_at"),
  notes: index("notes", "indexed_at"),
  expiringNotes: index("notes", "expires_at"),
  nonces: index("nonces", "indexed_at"),
  writeIds: index("write_ids", "indexed_at"),
  claims: index("claims", "expires_at"),
} satisfies Record<ExpiryIndex, object>;

/** SQL for what a record counts towards its room's size: its line as it is exported, and its body. */
export const RECORD_BYTES = "octet_length(line) + 1 + coalesce(octet_length(body), 0)";
