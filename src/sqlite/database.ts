import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { backup, DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { SqliteError, translate, translating } from "./errors.ts";
import { Statement } from "./statement.ts";

// The driver has the API of `node:sqlite`, which Node 20 lacks, and its package holds a binary for each platform.
// It declares Node 22 but uses only Node-API 8, which Node 20 has. So its version is pinned, and CI tests it on 20.
// Version 1 declares Node 20, but its `close()` leaves the file open and locked until a garbage collection.

export const IN_MEMORY = ":memory:";
const BACKUP_PAGES_PER_STEP = 4096;

interface OpenOptions {
  readOnly?: boolean;
  /** How long to wait for another connection's lock, in milliseconds. */
  timeout?: number;
  readBigInts?: boolean;
}

/** A connection to a SQLite file. Its failures are {@link SqliteError}s. */
export class Database {
  readonly path: string;
  readonly #native: DatabaseSyncInstance;
  readonly #prepared = new Map<string, Statement>();

  /** The file must exist. Callers create it, because SQLite would let other users read it. */
  constructor(path: string, options: OpenOptions = {}) {
    // SQLite would take a relative path that starts with "file:" for a URL.
    this.path = path === IN_MEMORY ? path : resolve(path);
    if (path !== IN_MEMORY && !existsSync(path))
      throw new SqliteError(`${path} is missing`, "SQLITE_CANTOPEN");
    const defaults = {
      timeout: 5000,
      defensive: true,
      returnArrays: true,
      allowUnknownNamedParameters: true,
    };
    this.#native = translating(() => new DatabaseSync(this.path, { ...defaults, ...options }));
  }

  get inTransaction(): boolean {
    return this.#native.isTransaction;
  }

  /** Each text is compiled once and kept until the connection closes, so pass values as parameters. */
  prepare<Values extends unknown[] = unknown[], Row = unknown>(sql: string): Statement<Values, Row> {
    let statement = this.#prepared.get(sql);
    if (!statement) {
      statement = new Statement(translating(() => this.#native.prepare(sql)));
      this.#prepared.set(sql, statement);
    }
    return statement as Statement<Values, Row>;
  }

  exec(sql: string): this {
    translating(() => this.#native.exec(sql));
    return this;
  }

  /** Runs a pragma and returns its first value. Many act while they are compiled, so none is kept. */
  pragma<Value = number>(text: string): Value {
    const native = translating(() => this.#native.prepare(`PRAGMA ${text}`));
    return new Statement<[], Value>(native).pluck().all()[0] as Value;
  }

  /** Commits what `change` does, or undoes it if it throws. Inside another transaction, it is a savepoint. */
  transaction<Result>(change: () => Result, begin: "BEGIN" | "BEGIN IMMEDIATE" = "BEGIN"): Result {
    const isNested = this.inTransaction;
    this.exec(isNested ? "SAVEPOINT nested" : begin);
    try {
      const result = change();
      this.exec(isNested ? "RELEASE nested" : "COMMIT");
      return result;
    } catch (error) {
      // After some failures, such as a full disk, SQLite has already rolled back.
      if (this.inTransaction) this.exec(isNested ? "ROLLBACK TO nested; RELEASE nested" : "ROLLBACK");
      throw error;
    }
  }

  defineFunction(name: string, compute: (text: string) => string | number): void {
    this.#native.function(name, compute);
  }

  /** Copies the database into another file, page by page. */
  async backUp(file: string, onProgress: (donePages: number, totalPages: number) => void): Promise<void> {
    await backup(this.#native, resolve(file), {
      rate: BACKUP_PAGES_PER_STEP,
      progress: ({ totalPages, remainingPages }) => onProgress(totalPages - remainingPages, totalPages),
    }).catch((error) => Promise.reject(translate(error)));
  }

  close(): void {
    if (this.#native.isOpen) this.#native.close();
  }
}
