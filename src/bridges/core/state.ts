import { closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { errorCode } from "../../client/internal.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    UNIQUE (name, key));
  CREATE INDEX IF NOT EXISTS entries_by_age ON entries (name, position);
  CREATE TABLE IF NOT EXISTS jobs (
    position INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, lane TEXT NOT NULL,
    queued_at INTEGER NOT NULL, value TEXT NOT NULL);
  CREATE INDEX IF NOT EXISTS jobs_by_lane ON jobs (queue, lane, position);`;

/** A durable map of JSON values. */
export interface Table<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): void;
  delete(key: string): void;
  /** Least recently set first. */
  values(): Value[];
  entries(): [key: string, value: Value][];
}

/** All that a bridge remembers, in one SQLite file. Each change is synced before it returns. */
export class State {
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  /** @param directory without one, nothing outlives the process. */
  constructor(directory: string | undefined) {
    try {
      this.#database = new Database(directory === undefined ? ":memory:" : createFile(directory), {
        timeout: 0,
      });
      // The lock is the system's, so it goes when its process does, however that ends.
      this.#database.exec(
        `PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; ${SCHEMA}`,
      );
    } catch (cause) {
      const code = errorCode(cause);
      const problem = code === "SQLITE_BUSY" ? "another bridge is using it" : code;
      throw new Error(`cannot keep state in ${directory} (${problem}). Name another directory with --dir.`, {
        cause,
      });
    }
  }

  /** A prepared statement. The texts are literals in the code, which bounds the cache. */
  sql<Row = unknown>(text: string): Database.Statement<unknown[], Row> {
    if (!this.#statements.has(text)) this.#statements.set(text, this.#database.prepare(text));
    return this.#statements.get(text) as Database.Statement<unknown[], Row>;
  }

  /** Makes all of the changes or none, with one sync. */
  atomically(change: () => void): void {
    this.#database.transaction(change)();
  }

  /** @param maxEntries past this, the least recently set go. */
  table<Value>(name: string, maxEntries: number): Table<Value> {
    const entries = (): [string, Value][] =>
      this.sql<{ key: string; value: string }>(
        "SELECT key, value FROM entries WHERE name = ? ORDER BY position",
      )
        .all(name)
        .map(({ key, value }) => [key, JSON.parse(value)]);
    return {
      get: (key) => {
        const row = this.sql<{ value: string }>("SELECT value FROM entries WHERE name = ? AND key = ?").get(
          name,
          key,
        );
        return row && JSON.parse(row.value);
      },
      set: (key, value) =>
        this.atomically(() => {
          this.sql("REPLACE INTO entries (name, key, value) VALUES (?, ?, ?)").run(
            name,
            key,
            JSON.stringify(value),
          );
          this.sql(`DELETE FROM entries WHERE name = @name AND position <= (
            SELECT position FROM entries WHERE name = @name ORDER BY position DESC LIMIT 1 OFFSET @maxEntries)`).run(
            { name, maxEntries },
          );
        }),
      delete: (key) => void this.sql("DELETE FROM entries WHERE name = ? AND key = ?").run(name, key),
      values: () => entries().map(([, value]) => value),
      entries,
    };
  }

  /** A value that is made on the first start, and is the same ever after. */
  constant(name: string, make: () => string): string {
    const table = this.table<string>(`constant ${name}`, 1);
    const value = table.get("") ?? make();
    table.set("", value);
    return value;
  }

  close(): void {
    this.#database.close();
  }
}

/** It holds secrets. SQLite gives its log the same mode. */
function createFile(directory: string): string {
  const path = join(directory, "state.db");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  try {
    // Closing any descriptor of a file drops this process's locks on it, so one that exists is not opened.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
  return path;
}
