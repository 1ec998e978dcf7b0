import type { RowChange } from "../../rules/draft.ts";
import { EMPTY_TOTALS, type Rows, type Totals } from "../../rules/rows.ts";
import type { Database } from "../../sqlite/database.ts";
import type { Statement } from "../../sqlite/statement.ts";
import { DURABLE_TABLES, type DurableTable, selectList, snakeCase } from "../columns.ts";
import type { Controls } from "../types.ts";

export class RowTable<Name extends DurableTable> {
  readonly #db: Database;
  readonly #table: string;
  readonly #members: readonly (keyof Rows[Name] & string)[];
  readonly #select: Statement<[string], Rows[Name]>;
  readonly #insert: Statement;
  readonly #delete: Statement<[string]>;
  /** UPDATE statements, keyed by a bit mask of the columns that they set. The rules produce only a few such masks. */
  readonly #updates = new Map<number, Statement>();

  constructor(db: Database, name: Name) {
    this.#db = db;
    this.#table = snakeCase(name);
    this.#members = DURABLE_TABLES[name] as readonly string[] as (keyof Rows[Name] & string)[];
    const columns = this.#members.map(snakeCase);
    this.#select = db.prepare(`SELECT ${selectList(name)} FROM ${this.#table} WHERE key = ?`);
    this.#insert = db.prepare(
      `INSERT INTO ${this.#table} (key, ${columns}) VALUES (?${", ?".repeat(columns.length)})`,
    );
    this.#delete = db.prepare(`DELETE FROM ${this.#table} WHERE key = ?`);
  }

  get(key: string): Rows[Name] | undefined {
    return this.#select.get(key);
  }

  /** For the few tables that are small. */
  all(): Map<string, Rows[Name]> {
    const keys = this.#db.prepare<[], string>(`SELECT key FROM ${this.#table} ORDER BY key`).pluck();
    return this.#db.transaction(() => new Map(keys.all().map((key) => [key, this.get(key) as Rows[Name]])));
  }

  save(key: string, { before, after }: RowChange<Rows[Name]>): void {
    if (!after) this.#delete.run(key);
    else if (before) this.#update(key, before, after);
    else this.#insert.run(key, ...this.#members.map((member) => after[member]));
  }

  /** Sets only what changed, because SQLite rewrites the index of every column that an update names. */
  #update(key: string, before: Rows[Name], after: Rows[Name]): void {
    const values: unknown[] = [];
    let mask = 0;
    this.#members.forEach((member, bit) => {
      if (before[member] === after[member]) return;
      values.push(after[member]);
      mask |= 1 << bit;
    });
    if (mask === 0) return;
    let statement = this.#updates.get(mask);
    if (!statement) {
      const changed = this.#members.filter((_, bit) => mask & (1 << bit));
      const assignments = changed.map((member) => `${snakeCase(member)} = ?`);
      statement = this.#db.prepare(`UPDATE ${this.#table} SET ${assignments} WHERE key = ?`);
      this.#updates.set(mask, statement);
    }
    statement.run(...values, key);
  }
}

export function saveTotals(db: Database, totals: Totals): void {
  db.prepare("UPDATE singletons SET value = ? WHERE key = 'totals'").run(JSON.stringify(totals));
}

export function totalsReader(db: Database): () => Totals {
  const select = db.prepare<[], string>("SELECT value FROM singletons WHERE key = 'totals'").pluck();
  return () => ({ ...EMPTY_TOTALS, ...JSON.parse(select.get() ?? "{}") });
}

export function readControls(db: Database): Controls {
  return {
    tokens: new RowTable(db, "tokens").all(),
    bans: new RowTable(db, "bans").all(),
    policies: new RowTable(db, "policies").all(),
  };
}
