/** A failure of SQLite itself. `code` is SQLite's name for it, such as `SQLITE_FULL`. */
export class SqliteError extends Error {
  override name = "SqliteError";
  readonly code: string;

  constructor(message: string, code: string) {
    super(message);
    this.code = code;
  }
}

interface DriverError extends NodeJS.ErrnoException {
  errcode: number;
  sqliteExtendedCode?: number;
}

/** From sqlite.org/rescode.html. The low byte of an extended code is its primary code. */
const CODE_NAMES: Record<number, string> = {
  5: "BUSY",
  7: "NOMEM",
  8: "READONLY",
  10: "IOERR",
  11: "CORRUPT",
  13: "FULL",
  14: "CANTOPEN",
  19: "CONSTRAINT",
  26: "NOTADB",
  266: "IOERR_READ",
  778: "IOERR_WRITE",
  1034: "IOERR_FSYNC",
};

/** Turns the driver's report of a SQLite failure into a {@link SqliteError}. Other errors pass unchanged. */
export function translate(error: unknown): unknown {
  const { code, message, errcode, sqliteExtendedCode } = error as DriverError;
  if (code !== "ERR_SQLITE_ERROR") return error;
  const name = CODE_NAMES[sqliteExtendedCode || errcode] ?? CODE_NAMES[errcode & 0xff] ?? "ERROR";
  return new SqliteError(message, `SQLITE_${name}`);
}

export function translating<Result>(call: () => Result): Result {
  try {
    return call();
  } catch (error) {
    throw translate(error);
  }
}
