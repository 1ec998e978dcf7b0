import { isEphemeral } from "../../protocol/names.ts";
import { MAX_SEQ } from "../../protocol/record.ts";
import type { SeqRange } from "../../rules/rooms/range.ts";
import type { Database } from "../../sqlite/database.ts";
import type { Dialect } from "../team/dialect.ts";

/** Marks the file as ours: "TCOR". */
export const APPLICATION_ID = 0x54434f52;

// A record's rowid is its room's id above its seq. A room is then one contiguous run of a rowid
// table: the quickest B-tree that SQLite has, and the only kind that suits rows of up to 16 KB.
const SEQ_BITS = Math.log2(MAX_SEQ + 1);

/** SQL for the rowid of two bound values: a room's id and a seq. */
export const RECORD_ID = `((? << ${SEQ_BITS}) | ?)`;
/** SQL for the room and the seq of the current row of `records`. */
export const RECORD_ROOM = `(id >> ${SEQ_BITS})`;
export const RECORD_SEQ = `(id & ${MAX_SEQ})`;
/** SQL that selects the records of a range. It binds {@link bounds}. */
export const IN_RANGE = `id BETWEEN ${RECORD_ID} AND ${RECORD_ID}`;

export const RECORD_TABLES = ["records", "ephemeral_records"] as const;

/** Prepares something for both tables of records, and picks one by a room's id, which is negative for an `e-` room. */
export function forRecordTables<Prepared>(
  prepare: (table: string) => Prepared,
): (roomId: number) => Prepared {
  const [lasting, ephemeral] = RECORD_TABLES.map(prepare) as [Prepared, Prepared];
  return (roomId) => (roomId < 0 ? ephemeral : lasting);
}

export const DIALECT: Dialect = {
  schema: "main",
  recordTables: RECORD_TABLES,
  roomId: `(record.id >> ${SEQ_BITS})`,
  recordKey: ["id"],
  isRecord: `id = (:roomId << ${SEQ_BITS}) | :seq`,
  greatest: "max",
  scratchTable: "TEMP TABLE",
  // Bringing one joined value into JavaScript is several times cheaper than bringing one for each row.
  joinLines: (column) => `CAST(group_concat(${column}, char(10)) AS BLOB)`,
};

export type Bounds = [roomId: number, first: number, roomIdAgain: number, last: number];
export const bounds = (id: number, { first, last }: SeqRange): Bounds => [id, first, id, last];

const OF_MOVED_ROOM = `id BETWEEN room_id << ${SEQ_BITS} AND (room_id << ${SEQ_BITS}) | ${MAX_SEQ}`;

/** Entry `n` takes a database from format version `n` to `n + 1`. A released entry never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE rooms (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    generation INTEGER NOT NULL,
    head INTEGER NOT NULL,
    oldest_seq INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    size_class INTEGER NOT NULL,
    lone INTEGER NOT NULL,
    position INTEGER,
    expiring_since INTEGER,
    edits INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    filed_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX rooms_by_position ON rooms (position) WHERE position IS NOT NULL;
  CREATE INDEX rooms_by_size ON rooms (size_class) WHERE size_class > 0;
  CREATE INDEX rooms_by_age ON rooms (lone, filed_at);
  CREATE INDEX rooms_by_oldest_record ON rooms (expiring_since) WHERE expiring_since IS NOT NULL;

  CREATE TABLE records (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, line TEXT NOT NULL) STRICT;

  CREATE TABLE reaped_rooms (
    key TEXT PRIMARY KEY,
    generation INTEGER NOT NULL,
    head INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    filed_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX reaped_rooms_by_age ON reaped_rooms (filed_at);

  CREATE TABLE notes (
    key TEXT NOT NULL UNIQUE,
    rev INTEGER NOT NULL,
    expires_at INTEGER,
    written_at INTEGER NOT NULL,
    filed_at INTEGER NOT NULL,
    signature TEXT,
    value TEXT NOT NULL
  ) STRICT;
  CREATE INDEX notes_by_age ON notes (filed_at);
  CREATE INDEX notes_by_ttl ON notes (expires_at) WHERE expires_at IS NOT NULL;

  CREATE TABLE namespaces (key TEXT PRIMARY KEY, notes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE INDEX namespaces_by_size ON namespaces (notes);

  CREATE TABLE nonces (
    key TEXT PRIMARY KEY,
    nonce TEXT NOT NULL,
    seq INTEGER,
    proof TEXT,
    written_at INTEGER NOT NULL,
    filed_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX nonces_by_age ON nonces (filed_at);

  CREATE TABLE write_ids (
    key TEXT PRIMARY KEY,
    seq INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    proof TEXT NOT NULL,
    written_at INTEGER NOT NULL,
    filed_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX write_ids_by_age ON write_ids (filed_at);

  CREATE TABLE tokens (
    key TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    read_only INTEGER NOT NULL,
    rate_read INTEGER,
    rate_write INTEGER,
    rate_rooms_per_day INTEGER,
    created_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE bans (key TEXT PRIMARY KEY, created_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE policies (
    key TEXT PRIMARY KEY,
    frozen INTEGER NOT NULL,
    idle_seconds INTEGER,
    max_bytes INTEGER
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE audit (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, json TEXT NOT NULL) STRICT;

  CREATE TABLE samples (at INTEGER PRIMARY KEY, json TEXT NOT NULL) STRICT;

  CREATE TABLE singletons (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
  INSERT INTO singletons VALUES ('totals', '{}'), ('erasures-wiped', '0');
  `,
  `
  UPDATE singletons SET value = json_set(json_remove(value, '$.gaps'), '$.needsBackfill', json('true'))
    WHERE key = 'totals' AND value <> '{}';

  ALTER TABLE rooms RENAME COLUMN lone TO is_single;
  ALTER TABLE rooms RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE reaped_rooms RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE notes RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE nonces RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE write_ids RENAME COLUMN filed_at TO indexed_at;

  -- Ephemeral records have a table of their own, so that wiping them never rewrites the others.
  CREATE TABLE ephemeral_records (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, line TEXT NOT NULL) STRICT;
  CREATE TEMP TABLE moved AS SELECT id AS room_id FROM rooms WHERE is_ephemeral(key);
  INSERT INTO ephemeral_records SELECT (-room_id << ${SEQ_BITS}) | ${RECORD_SEQ}, at, line FROM moved JOIN records ON ${OF_MOVED_ROOM};
  DELETE FROM records WHERE id IN (SELECT id FROM moved JOIN records ON ${OF_MOVED_ROOM});
  UPDATE rooms SET id = -id WHERE id IN moved;
  -- Copies of their text can stay where they were, so a full wipe is due.
  UPDATE singletons SET value = '-1' WHERE key = 'erasures-wiped' AND EXISTS (SELECT 1 FROM moved);
  DROP TABLE moved;

  ALTER TABLE rooms ADD COLUMN policy_due_at INTEGER;
  ALTER TABLE rooms ADD COLUMN restored_head INTEGER NOT NULL DEFAULT 0;
  UPDATE rooms SET policy_due_at = 0 WHERE key IN (SELECT key FROM policies);
  CREATE INDEX rooms_by_policy_due ON rooms (policy_due_at) WHERE policy_due_at IS NOT NULL;

  ALTER TABLE records ADD COLUMN position INTEGER;
  ALTER TABLE records ADD COLUMN body TEXT;
  CREATE INDEX records_by_position ON records (position) WHERE position IS NOT NULL;
  ALTER TABLE ephemeral_records ADD COLUMN position INTEGER;
  ALTER TABLE ephemeral_records ADD COLUMN body TEXT;
  CREATE INDEX ephemeral_records_by_position ON ephemeral_records (position) WHERE position IS NOT NULL;

  ALTER TABLE notes ADD COLUMN written_by TEXT;
  ALTER TABLE notes ADD COLUMN body_bytes INTEGER;
  ALTER TABLE notes ADD COLUMN body_sha256 TEXT;
  ALTER TABLE notes ADD COLUMN task TEXT;
  ALTER TABLE notes ADD COLUMN given_to TEXT;
  ALTER TABLE notes ADD COLUMN given_rev INTEGER;
  CREATE INDEX notes_by_task ON notes (task, key) WHERE task IS NOT NULL;
  CREATE TABLE note_bodies (key TEXT PRIMARY KEY, rev INTEGER NOT NULL, json TEXT NOT NULL) STRICT;

  CREATE TABLE names (
    key TEXT PRIMARY KEY, first_position INTEGER NOT NULL, acknowledged INTEGER NOT NULL, seen_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX names_by_activity ON names (seen_at);
  CREATE TABLE inbox_entries (
    name TEXT, position INTEGER, writer TEXT, ephemeral_at INTEGER, PRIMARY KEY (name, position)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX inbox_entries_by_position ON inbox_entries (position);

  CREATE TABLE claims (
    key TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    rev INTEGER NOT NULL,
    ttl_ms INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    is_task INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX claims_by_name ON claims (name, key);
  CREATE INDEX claims_by_end ON claims (expires_at);
  CREATE TABLE token_uses (key TEXT PRIMARY KEY, used_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  `,
];

export function formatVersion(db: Database): number {
  return db.pragma("user_version");
}

/** Brings a database up to date. All steps are one transaction, so a crash leaves it as it was. */
export function migrate(db: Database, migrations = MIGRATIONS): void {
  const pending = migrations.slice(formatVersion(db));
  if (pending.length === 0) return;
  db.defineFunction("is_ephemeral", (name: string) => Number(isEphemeral(name)));
  db.transaction(() => {
    for (const step of pending) db.exec(step);
    db.pragma(`application_id = ${APPLICATION_ID}`);
    db.pragma(`user_version = ${migrations.length}`);
  }, "BEGIN IMMEDIATE");
}
