import { randomBytes } from "node:crypto";
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Database } from "../../sqlite/database.ts";
import { SqliteError } from "../../sqlite/errors.ts";
import { StartupError } from "../startup-error.ts";
import { APPLICATION_ID, formatVersion, MIGRATIONS, migrate } from "./schema.ts";

export const DATABASE_FILE = "technocore.db";
const LOCK_FILE = "server.lock";
const CACHE_KIB = 16_000;
const HEADER_BYTES = 100;
/** A sound file can be short by one page, since SQLite never writes the page that holds its lock bytes. */
const UNWRITTEN_BYTES = 65_536;
const REMEDY = "Restore a backup, or choose another directory with --root.";

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
const damage = (reason: string): Error => new SqliteError(reason, "SQLITE_CORRUPT");

/** A connection that syncs every commit and overwrites what it deletes. */
export function connect(path: string): Database {
  const db = new Database(path);
  try {
    db.pragma("synchronous = FULL");
    // On macOS, only this kind of sync gets past the drive's own cache.
    db.pragma("fullfsync = ON");
    db.pragma("secure_delete = ON");
    db.pragma(`cache_size = -${CACHE_KIB}`);
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

export interface DataDirectory {
  db: Database;
  /**
   * A descriptor of the database file. Closing any descriptor drops all the process's locks on a file, so it is
   * closed last.
   */
  file: number;
  release(): void;
}

export function openDataDirectory(root: string, { upgrade = true } = {}): DataDirectory {
  const directory = resolve(root);
  const opened: { close(): unknown }[] = [];
  const release = (): void => {
    for (const connection of opened.splice(0).reverse()) connection.close();
  };
  try {
    makeDirectory(directory);
    // SQLite's file lock is the operating system's, so it goes with a crashed process.
    const lock = new Database(createPrivately(join(directory, LOCK_FILE)), { timeout: 0 });
    opened.push(lock);
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");

    const path = join(directory, DATABASE_FILE);
    if (existsSync(path)) checkSound(path, directory);
    else createDatabase(path);
    const file = openSync(path, "r");
    opened.push({ close: () => closeSync(file) });
    const db = connect(path);
    opened.push(db);
    if (upgrade) {
      db.pragma("journal_mode = WAL");
      migrate(db);
      db.prepare("INSERT OR IGNORE INTO singletons VALUES ('server-seed', ?)").run(
        randomBytes(32).toString("hex"),
      );
    }
    return { db, file, release };
  } catch (error) {
    release();
    throw explain(error as NodeJS.ErrnoException, directory);
  }
}

/** The parents are synced here, because SQLite syncs only the directory that holds its files. */
function makeDirectory(directory: string): void {
  const highest = mkdirSync(directory, { recursive: true, mode: 0o700 });
  if (highest === undefined) return;
  for (let made = directory; made.length >= highest.length; made = dirname(made)) {
    let parent: number | undefined;
    try {
      parent = openSync(dirname(made), "r");
      fsyncSync(parent);
    } catch {
      // Some systems cannot sync a directory. SQLite lets that pass too.
    } finally {
      if (parent !== undefined) closeSync(parent);
    }
  }
}

/** The file is renamed into place once it has a header, so an empty database file always means damage. */
function createDatabase(path: string): void {
  if (sizeOf(`${path}-wal`) > 0)
    throw new StartupError(`${path} is missing, but its log is there and was left as it is. ${REMEDY}`);
  const partial = `${path}.partial`;
  rmSync(partial, { force: true });
  const db = connect(createPrivately(partial));
  try {
    db.pragma("journal_mode = WAL");
  } finally {
    db.close();
  }
  renameSync(partial, path);
}

/** Looks for the damage that can be found in constant time, before anything is written. */
function checkSound(path: string, directory: string): void {
  // SQLite takes a file without a header for a new database, and deletes its log.
  if (sizeOf(path) < HEADER_BYTES) throw damage("it has no header");
  // Closing a writable connection would copy the log into the file, even a damaged one, so this one is read-only.
  const logBytes = sizeOf(`${path}-wal`);
  const db = new Database(path, { readOnly: logBytes > 0 });
  try {
    checkFormat(db, directory);
    if (db.pragma("page_count") * db.pragma("page_size") > sizeOf(path) + logBytes + UNWRITTEN_BYTES)
      throw damage("it is cut short");
    const tables = db.prepare<[], string>("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck();
    for (const table of tables.all()) db.prepare(`SELECT * FROM "${table}" LIMIT 1`).get();
  } finally {
    db.close();
  }
}

/** SQLite gives its log the mode of the database, so this keeps every file from other users. */
function createPrivately(path: string): string {
  // Closing any descriptor of a file drops all of this process's locks on it, so never reopen one.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return path;
}

export function checkFormat(db: Database, directory: string): void {
  const isEmpty = db.prepare("SELECT 1 FROM sqlite_schema").get() === undefined;
  if (!isEmpty && db.pragma("application_id") !== APPLICATION_ID) {
    throw new StartupError(`${db.path} is another program's database. Choose another directory with --root.`);
  }
  if (formatVersion(db) > MIGRATIONS.length) {
    throw new StartupError(
      `${directory} is from a newer version of Technocore (format ${formatVersion(db)}; ` +
        `this one reads up to ${MIGRATIONS.length}). Upgrade Technocore, or choose another directory with --root.`,
    );
  }
}

function explain(error: NodeJS.ErrnoException, directory: string): Error {
  const { code = "" } = error;
  if (code === "") return error;
  const message = code.startsWith("SQLITE_BUSY")
    ? `the data directory ${directory} is in use by another Technocore server. Stop that one, or choose another with --root.`
    : /^SQLITE_(NOTADB|CORRUPT)/.test(code)
      ? `${join(directory, DATABASE_FILE)} is damaged or not a database, and was left as it is. ${REMEDY}`
      : `cannot write to the data directory ${directory} (${code}). Check its permissions and free space, or choose another with --root.`;
  return new StartupError(message, { cause: error });
}
