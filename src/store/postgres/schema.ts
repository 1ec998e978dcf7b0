import { randomBytes } from "node:crypto";
import { StartupError } from "../startup-error.ts";
import { COMMIT_PROCEDURE } from "./commit-procedure.ts";
import { causeOf, type Database, type Session, UNLESS_FROZEN } from "./database.ts";
import { noticeRestore } from "./restore.ts";

/** "TCOR", as the key of the lock under which one server at a time migrates. */
const MIGRATION_LOCK = 0x54434f52;
const OLDEST_SERVER = 150_000;

/** Names are compared as bytes, whatever the database's own collation. */
const KEY = 'key text COLLATE "C" PRIMARY KEY';

/** Entry `n` takes a database from format version `n` to `n + 1`. A released entry never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  SET LOCAL search_path = technocore;

  -- One row. Locking it is what makes a server the only writer for the length of a batch.
  CREATE TABLE state (format integer NOT NULL, version bigint NOT NULL, totals text NOT NULL, server_seed text NOT NULL);
  -- What each recent commit touched, by which the other servers keep their caches true.
  CREATE TABLE commits (version bigint PRIMARY KEY, json text NOT NULL);

  CREATE TABLE rooms (
    ${KEY},
    id bigint NOT NULL UNIQUE,
    generation bigint NOT NULL,
    head bigint NOT NULL,
    oldest_seq bigint NOT NULL,
    bytes bigint NOT NULL,
    size_class bigint NOT NULL,
    lone bigint NOT NULL,
    position bigint,
    expiring_since bigint,
    edits bigint NOT NULL,
    written_at bigint NOT NULL,
    filed_at bigint NOT NULL
  );
  CREATE INDEX ON rooms (position) WHERE position IS NOT NULL;
  CREATE INDEX ON rooms (size_class) WHERE size_class > 0;
  CREATE INDEX ON rooms (lone, filed_at);
  CREATE INDEX ON rooms (expiring_since) WHERE expiring_since IS NOT NULL;

  CREATE TABLE records (room_id bigint, seq bigint, at bigint NOT NULL, line text NOT NULL, PRIMARY KEY (room_id, seq));

  CREATE TABLE reaped_rooms (
    ${KEY}, generation bigint NOT NULL, head bigint NOT NULL, written_at bigint NOT NULL, filed_at bigint NOT NULL
  );
  CREATE INDEX ON reaped_rooms (filed_at);

  CREATE TABLE notes (
    ${KEY},
    rev bigint NOT NULL,
    expires_at bigint,
    written_at bigint NOT NULL,
    filed_at bigint NOT NULL,
    signature text,
    value text NOT NULL
  ) WITH (fillfactor = 90);
  CREATE INDEX ON notes (filed_at);
  CREATE INDEX ON notes (expires_at) WHERE expires_at IS NOT NULL;

  CREATE TABLE namespaces (${KEY}, notes bigint NOT NULL);
  CREATE INDEX ON namespaces (notes);

  CREATE TABLE nonces (
    ${KEY}, nonce text NOT NULL, seq bigint, proof text, written_at bigint NOT NULL, filed_at bigint NOT NULL
  ) WITH (fillfactor = 90);
  CREATE INDEX ON nonces (filed_at);

  CREATE TABLE write_ids (
    ${KEY},
    seq bigint NOT NULL,
    generation bigint NOT NULL,
    proof text NOT NULL,
    written_at bigint NOT NULL,
    filed_at bigint NOT NULL
  );
  CREATE INDEX ON write_ids (filed_at);

  CREATE TABLE tokens (
    ${KEY},
    hash text NOT NULL,
    read_only bigint NOT NULL,
    rate_read bigint,
    rate_write bigint,
    rate_rooms_per_day bigint,
    created_at bigint NOT NULL
  );
  CREATE TABLE bans (${KEY}, created_at bigint NOT NULL);
  CREATE TABLE policies (${KEY}, frozen bigint NOT NULL, idle_seconds bigint, max_bytes bigint);
  CREATE TABLE audit (id bigint PRIMARY KEY, at bigint NOT NULL, json text NOT NULL);
  CREATE TABLE samples (at bigint PRIMARY KEY, json text NOT NULL);

  -- Budgets, the duplicate filter and the list of live servers. A crash may lose these.
  CREATE UNLOGGED TABLE scratch (${KEY}, json text NOT NULL, until bigint NOT NULL);
  CREATE INDEX ON scratch (until);
  `,
  `
  SET LOCAL search_path = technocore;
  -- A table with no key cannot be updated while it is published for logical replication, unless it has this.
  ALTER TABLE state REPLICA IDENTITY FULL;
  UPDATE state SET totals = (totals::jsonb - 'gaps' || '{"needsBackfill": true}')::text WHERE totals <> '{}';

  ALTER TABLE rooms RENAME COLUMN lone TO is_single;
  ALTER TABLE rooms RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE reaped_rooms RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE notes RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE nonces RENAME COLUMN filed_at TO indexed_at;
  ALTER TABLE write_ids RENAME COLUMN filed_at TO indexed_at;

  -- The id of an ephemeral room is negative.
  UPDATE rooms SET id = -id WHERE key ~ '^((p|mb|d|e)-)*e-';
  UPDATE records SET room_id = -room_id WHERE room_id IN (SELECT -id FROM rooms WHERE id < 0);

  -- Where the store was last served, by which a restore is noticed.
  ALTER TABLE state ADD COLUMN origin text;

  ALTER TABLE rooms ADD COLUMN policy_due_at bigint, ADD COLUMN restored_head bigint NOT NULL DEFAULT 0;
  UPDATE rooms SET policy_due_at = 0 WHERE key IN (SELECT key FROM policies);
  CREATE INDEX ON rooms (policy_due_at) WHERE policy_due_at IS NOT NULL;

  ALTER TABLE records ADD COLUMN position bigint, ADD COLUMN body text;
  CREATE INDEX ON records (position) WHERE position IS NOT NULL;

  ALTER TABLE notes ADD COLUMN written_by text;
  ALTER TABLE notes ADD COLUMN body_bytes bigint;
  ALTER TABLE notes ADD COLUMN body_sha256 text;
  ALTER TABLE notes ADD COLUMN task text;
  ALTER TABLE notes ADD COLUMN given_to text;
  ALTER TABLE notes ADD COLUMN given_rev bigint;
  CREATE INDEX notes_by_task ON notes (task, key) WHERE task IS NOT NULL;
  CREATE TABLE note_bodies (${KEY}, rev bigint NOT NULL, json text NOT NULL);

  CREATE TABLE names (
    ${KEY}, first_position bigint NOT NULL, acknowledged bigint NOT NULL, seen_at bigint NOT NULL
  );
  CREATE INDEX names_by_activity ON names (seen_at);
  CREATE TABLE inbox_entries (
    name text, position bigint, writer text, ephemeral_at bigint, PRIMARY KEY (name, position)
  );
  CREATE INDEX inbox_entries_by_position ON inbox_entries (position);

  CREATE TABLE claims (
    ${KEY},
    name text NOT NULL,
    path text NOT NULL,
    rev bigint NOT NULL,
    ttl_ms bigint NOT NULL,
    expires_at bigint NOT NULL,
    is_task bigint NOT NULL
  );
  CREATE INDEX claims_by_name ON claims (name, key);
  CREATE INDEX claims_by_end ON claims (expires_at);
  CREATE TABLE token_uses (${KEY}, used_at bigint NOT NULL);

  -- removed_at is the last commit that deleted a note or a claim.
  ALTER TABLE state
    ADD COLUMN removed_at bigint NOT NULL DEFAULT 0, ADD COLUMN reserved_for float8, ADD COLUMN reserved_until timestamptz;
  ${COMMIT_PROCEDURE};
  `,
];

export class NewerFormat extends Error {
  readonly code = "a newer server has upgraded the database";
}

/** Creates or upgrades the schema. Any number of servers may do this at the same moment. */
export async function prepareSchema(database: Database): Promise<void> {
  try {
    await database.withSession(async (session) => {
      await session.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; ${UNLESS_FROZEN}; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`,
      );
      const format = await checkedFormat(session, database.name);
      // Even with IF NOT EXISTS, this would need a right on the database, which the schema's owner may lack.
      if ((await session.query("SELECT FROM pg_namespace WHERE nspname = 'technocore'")).rowCount === 0)
        await session.query("CREATE SCHEMA technocore");
      for (const step of MIGRATIONS.slice(format)) await session.query(step);
      if (format === 0)
        await session.query("INSERT INTO technocore.state VALUES (0, 0, '{}', $1)", [
          randomBytes(32).toString("hex"),
        ]);
      if (format < MIGRATIONS.length)
        await session.query("UPDATE technocore.state SET format = $1", [MIGRATIONS.length]);
      await session.query("COMMIT");
      await noticeRestore(session);
    });
  } catch (error) {
    throw explainStartup(error, database.name);
  }
}

const REMEDIES: [clue: RegExp, remedy: string][] = [
  [/^28|SASL|password/, "Check the user and password"],
  [/^3D000/, "Create that database, or name another"],
  [/^42501/, "Make this user the owner of it or of a schema technocore in it, or name another"],
  [/^(25006|55000)/, "It is read-only or in recovery: name the primary"],
  [/^53300/, "Raise its max_connections, or name a pooler"],
  [
    /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/,
    "Its certificate is from an unknown authority. Add sslrootcert=<that authority's file>, or to encrypt without checking it use sslmode=no-verify,",
  ],
  [/SSL|TLS|CERT|SIGNATURE/, "Check sslmode and sslrootcert"],
];

export function explainStartup(error: unknown, name: string): StartupError {
  if (error instanceof StartupError) return error;
  // The driver's own errors have no code, and only their message tells them apart.
  const clues = (error as NodeJS.ErrnoException).code ?? String(error);
  const remedy =
    REMEDIES.find(([clue]) => clue.test(clues))?.[1] ?? "Check that it is running, and the address";
  return new StartupError(`cannot use ${name} (${causeOf(error)}). ${remedy} in CHAT_DATABASE_URL.`);
}

/** The format is 0 if the database has no store yet. */
export async function checkedFormat(session: Session, name: string): Promise<number> {
  const {
    rows: [server],
  } = await session.query(
    `SELECT current_setting('server_version_num')::int AS version, current_setting('server_encoding') AS encoding,
     EXISTS (SELECT FROM pg_tables WHERE schemaname = 'technocore' AND tablename = 'state') AS has_schema`,
  );
  if (server.version < OLDEST_SERVER)
    throw new StartupError(`${name} is older than PostgreSQL ${OLDEST_SERVER / 10_000}. Upgrade it.`);
  if (server.encoding !== "UTF8")
    throw new StartupError(`${name} has the encoding ${server.encoding}. Create one with ENCODING 'UTF8'.`);
  const format: number = server.has_schema
    ? (await session.query("SELECT format FROM technocore.state")).rows[0].format
    : 0;
  if (format > MIGRATIONS.length) {
    throw new StartupError(
      `${name} is from a newer version of Technocore (format ${format}; this one reads up to ${MIGRATIONS.length}). Upgrade Technocore.`,
    );
  }
  return format;
}
