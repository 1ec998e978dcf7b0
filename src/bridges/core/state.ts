import { closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../client/internal.ts";
import { Database, IN_MEMORY } from "../../sqlite/database.ts";
import type { Statement } from "../../sqlite/statement.ts";

// The operating system releases the exclusive lock even if the process crashes.
const SCHEMA = `
  PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
  PRAGMA secure_delete = ON;
  CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    UNIQUE (name, key));
  CREATE INDEX IF NOT EXISTS entries_by_age ON entries (name, position);
  CREATE TABLE IF NOT EXISTS jobs (
    position INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, lane TEXT NOT NULL,
    queued_at INTEGER NOT NULL, value TEXT NOT NULL);
  CREATE INDEX IF NOT EXISTS jobs_by_lane ON jobs (queue, lane, position);`;

type Entry = { key: string; value: string };

export interface Table<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): void;
  delete(key: string): void;
  /** Least recently set first. */
  values(): Value[];
  entries(): [key: string, value: Value][];
}

/** A bridge's state, in one SQLite file. Each change is synced to disk before it returns. */
export class State {
  /** Set this after deleting redacted text. It starts true, in case the last process left some. */
  needsVacuum = true;
  readonly #database: Database;

  /** @param directory without one, the state is kept in memory. */
  constructor(directory: string | undefined) {
    try {
      const path = directory === undefined ? IN_MEMORY : createFile(directory);
      this.#database = new Database(path, { timeout: 0 });
      this.#database.exec(SCHEMA);
    } catch (cause) {
      const code = errorCode(cause);
      const problem = code === "SQLITE_BUSY" ? "another bridge is using it" : code;
      throw new Error(`cannot keep state in ${directory} (${problem}). Name another directory with --dir.`, {
        cause,
      });
    }
  }

  /** A cached prepared statement. Pass only literals, to keep the cache bounded. */
  sql<Row = unknown>(text: string): Statement<unknown[], Row> {
    return this.#database.prepare(text);
  }

  atomically<Result>(change: () => Result): Result {
    return this.#database.transaction(change);
  }

  /** @param maxEntries beyond this, the least recently set entries are dropped. */
  table<Value>(name: string, maxEntries: number): Table<Value> {
    const all = this.sql<Entry>("SELECT key, value FROM entries WHERE name = ? ORDER BY position");
    const one = this.sql<Entry>("SELECT value FROM entries WHERE name = ? AND key = ?");
    const replace = this.sql("REPLACE INTO entries (name, key, value) VALUES (?, ?, ?)");
    const trim = this.sql(`DELETE FROM entries WHERE name = @name AND position <= (
      SELECT position FROM entries WHERE name = @name ORDER BY position DESC LIMIT 1 OFFSET @maxEntries)`);
    const entries = (): [string, Value][] => all.all(name).map(({ key, value }) => [key, JSON.parse(value)]);
    return {
      get: (key) => {
        const row = one.get(name, key);
        return row && JSON.parse(row.value);
      },
      set: (key, value) =>
        this.atomically(() => {
          replace.run(name, key, JSON.stringify(value));
          trim.run({ name, maxEntries });
        }),
      delete: (key) => void this.sql("DELETE FROM entries WHERE name = ? AND key = ?").run(name, key),
      values: () => entries().map(([, value]) => value),
      entries,
    };
  }

  /** Makes a function that runs a change only once for each key, as long as the key is among the last `maxKeys`. */
  oncePerKey(name: string, maxKeys: number): (key: string, change: () => unknown) => void {
    const seen = this.table<true>(name, maxKeys);
    return (key, change) => {
      if (seen.get(key)) return;
      this.atomically(() => {
        change();
        seen.set(key, true);
      });
    };
  }

  /** A value that is created on the first start and never changes. */
  constant(name: string, make: () => string): string {
    const table = this.table<string>(`constant ${name}`, 1);
    const value = table.get("") ?? make();
    table.set("", value);
    return value;
  }

  /**
   * Removes deleted text from the files. `secure_delete` misses the copies in the log, and those that
   * SQLite left behind when it moved rows between pages, which only VACUUM clears.
   */
  eraseDeleted(): void {
    if (this.needsVacuum) this.#database.exec("VACUUM");
    this.needsVacuum = false;
    this.#database.pragma("wal_checkpoint(TRUNCATE)");
  }

  close(): void {
    this.#database.close();
  }
}

/** Creates the file for its owner only, as it holds secrets. SQLite gives its log the same mode. */
function createFile(directory: string): string {
  const path = join(directory, "state.db");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  try {
    // Never open an existing file: closing any descriptor releases this process's locks on it.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
  return path;
}
