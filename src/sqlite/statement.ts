import type { StatementSyncInstance } from "@photostructure/sqlite";
import { translate, translating } from "./errors.ts";

type Shape = (columns: unknown[]) => unknown;

/**
 * A prepared statement. It takes a value for each `?`, or one object for named parameters.
 * A row is an object, unless {@link pluck} or {@link raw} is used. A blob is a `Uint8Array`.
 */
export class Statement<Values extends unknown[] = unknown[], Row = unknown> {
  readonly #native: StatementSyncInstance;
  readonly #shape: (columns: unknown[]) => Row;

  constructor(native: StatementSyncInstance, shape = asObject(native)) {
    this.#native = native;
    this.#shape = shape as (columns: unknown[]) => Row;
  }

  /** The same statement, with each row as the value of its first column. */
  pluck(): Statement<Values, Row> {
    return new Statement(this.#native, (columns) => columns[0]);
  }

  /** The same statement, with each row as an array. */
  raw(): Statement<Values, Row> {
    return new Statement(this.#native, (columns) => columns);
  }

  run(...values: Values): void {
    // The driver's own `run` throws once the last inserted rowid is past 2^53, as those of records can be.
    this.all(...values);
  }

  get(...values: Values): Row | undefined {
    const columns = translating(() => this.#native.get(...checked(values)));
    return columns && this.#shape(columns);
  }

  all(...values: Values): Row[] {
    return translating(() => this.#native.all(...checked(values))).map(this.#shape);
  }

  *iterate(...values: Values): Generator<Row> {
    try {
      for (const columns of this.#native.iterate(...checked(values))) yield this.#shape(columns);
    } catch (error) {
      throw translate(error);
    }
  }
}

/** The driver's own row objects take twice as long to make, and are slower to use. */
function asObject(native: StatementSyncInstance): Shape {
  let names: string[] | undefined;
  return (columns) => {
    names ??= native.columns().map(({ name }) => name);
    const row: Record<string, unknown> = {};
    for (let index = 0; index < names.length; index++) row[names[index] as string] = columns[index];
    return row;
  };
}

/** The driver would cut a text at its first NUL, so that two different keys could name one row. */
function checked(values: unknown[]): unknown[] {
  for (const value of values) {
    if (typeof value === "string" && value.includes("\0"))
      throw new RangeError("text with a NUL character cannot be stored or looked up");
    if (value?.constructor === Object) checked(Object.values(value));
  }
  return values;
}
