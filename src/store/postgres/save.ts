import { isDeepStrictEqual } from "node:util";
import type { Draft, DraftTable } from "../../rules/draft.ts";
import { DAY_MS } from "../../rules/token-bucket.ts";
import { DURABLE_TABLES, type DurableTable, snakeCase } from "../columns.ts";
import { droppedRecords } from "../engine.ts";
import { MAX_AUDIT_ENTRIES } from "../types.ts";
import { Parameters } from "./parameters.ts";
import { rowKey, sqlName } from "./rows.ts";
import { mergedTotals, savedPosition } from "./totals.ts";

/** One statement of many parts, which saves a draft however many tables it touches. */
class Statement extends Parameters {
  readonly parts: string[] = [];
  readonly #draft: Draft;

  constructor(draft: Draft) {
    super();
    this.#draft = draft;
  }

  insert(table: string, columns: readonly string[], rows: object[], onConflict = ""): void {
    if (rows.length === 0) return;
    const counter = table === "rooms" ? "lastPosition" : "feedHead";
    const values = columns.map((column) =>
      column === "position" ? savedPosition(this.#draft, counter) : column,
    );
    const source = `json_populate_recordset(NULL::${sqlName(table)}, ${this.json(rows)})`;
    this.parts.push(
      `INSERT INTO ${sqlName(table)} (${columns}) SELECT ${values} FROM ${source} ${onConflict}`,
    );
  }

  upsert(table: string, columns: readonly string[], rows: object[]): void {
    const assignments = columns.map((column) => `${column} = excluded.${column}`);
    this.insert(table, ["key", ...columns], rows, `ON CONFLICT (key) DO UPDATE SET ${assignments}`);
  }
}

export interface Change {
  /** It saves the rows, and selects the new totals. */
  sql: string;
  values: string[];
}

/** The statement that saves a draft. There is none if nothing changed, unless one is `required`. */
export function savingStatement(draft: Draft, required: boolean): Change | undefined {
  const statement = new Statement(draft);
  for (const table of Object.keys(DURABLE_TABLES) as DurableTable[])
    saveTable(statement, table, draft[table]);
  saveRecords(statement, draft);
  saveScratch(statement, draft);
  for (const { at, json } of draft.audit) {
    const last = "(SELECT coalesce(max(id), 0) FROM technocore.audit)";
    statement.parts.push(
      `INSERT INTO technocore.audit VALUES (${last} + 1, ${statement.bind(at)}, ${statement.bind(json)})`,
      `DELETE FROM technocore.audit WHERE id <= ${last} + 1 - ${MAX_AUDIT_ENTRIES}`,
    );
  }
  const parts = statement.parts.map((part, index) => `part${index} AS (${part})`);
  if (!required && parts.length === 0 && isDeepStrictEqual(draft.totals, draft.totalsBefore))
    return undefined;
  const sql = `${parts.length > 0 ? `WITH ${parts} ` : ""}SELECT ${mergedTotals(draft, statement)}`;
  return { sql, values: statement.values };
}

function saveTable(statement: Statement, table: DurableTable, drafted: DraftTable<object>): void {
  const members = DURABLE_TABLES[table];
  const saved: object[] = [];
  const deleted: string[] = [];
  let columns: string[] = [];
  drafted.forEachChange((key, { after }) => {
    if (columns.length === 0) columns = members.map(snakeCase);
    if (!after) return void deleted.push(key);
    const row: Record<string, unknown> = { key };
    for (const [index, member] of members.entries())
      row[columns[index] as string] = (after as Record<string, unknown>)[member];
    saved.push(row);
  });
  statement.upsert(table, columns, saved);
  if (deleted.length === 0) return;
  const keys = `ARRAY(SELECT json_array_elements_text(${statement.json(deleted)}))`;
  statement.parts.push(`DELETE FROM ${sqlName(table)} WHERE key = ANY(${keys})`);
}

function saveRecords(statement: Statement, draft: Draft): void {
  const table = sqlName("records");
  const dropped = droppedRecords(draft);
  // The parts of a statement cannot see each other's rows, so a record that is dropped at once is never inserted.
  const neverStored = new Set<number | undefined>();
  const appended = [...draft.appended].flatMap(([roomId, records]) => {
    const below = dropped.find((each) => each.roomId === roomId)?.below ?? 0;
    for (const { seq, position } of records) if (seq < below) neverStored.add(position);
    return records
      .filter(({ seq }) => seq >= below)
      .map(({ seq, at, line, position, bodyJson }) => ({
        room_id: roomId,
        seq,
        at,
        line,
        position,
        body: bodyJson,
      }));
  });
  statement.insert("records", ["room_id", "seq", "at", "line", "position", "body"], appended);
  const inboxes = sqlName("inboxEntries");
  const entries = draft.inboxEntries
    .filter(({ position }) => !neverStored.has(position))
    .map(({ ephemeralAt, ...entry }) => ({ ...entry, ephemeral_at: ephemeralAt }));
  statement.insert(
    "inboxEntries",
    ["name", "position", "writer", "ephemeral_at"],
    entries,
    "ON CONFLICT DO NOTHING",
  );

  const change = (command: string, condition: string): void => {
    statement.parts.push(`${command} WHERE ${condition}`);
    if (draft.totals.feedHead === 0) return;
    const positions = `ARRAY(SELECT position FROM ${table} WHERE ${condition})`;
    statement.parts.push(`DELETE FROM ${inboxes} WHERE position = ANY(${positions})`);
  };
  for (const { roomId, seq, line } of draft.rewritten) {
    change(
      `UPDATE ${table} SET line = ${statement.bind(line)}, body = NULL`,
      `room_id = ${statement.bind(roomId)} AND seq = ${statement.bind(seq)}`,
    );
  }
  // Without a lower bound, each trim would walk the index entries of all earlier ones, until a vacuum.
  const oldestSeqs = new Map<number, number>();
  draft.rooms.forEachChange((_, { before }) => before && oldestSeqs.set(before.id, before.oldestSeq));
  // One part for each room, since the planner might answer a join by scanning the whole table.
  for (const { roomId, below } of dropped) {
    const [id, first, end] = [roomId, oldestSeqs.get(roomId) ?? 0, below].map((each) => statement.bind(each));
    change(`DELETE FROM ${table}`, `room_id = ${id} AND seq >= ${first} AND seq < ${end}`);
  }
}

function saveScratch(statement: Statement, draft: Draft): void {
  const usefulForMs = { copies: Math.ceil(draft.limits.dupeFilterSeconds * 1000), createBudgets: DAY_MS };
  const rows: object[] = [];
  for (const table of ["copies", "createBudgets"] as const) {
    const until = Math.min(draft.now + usefulForMs[table], Number.MAX_SAFE_INTEGER);
    draft[table].forEachChange((key, { after }) =>
      rows.push({ key: rowKey(table, key), json: JSON.stringify(after), until }),
    );
  }
  statement.upsert("scratch", ["json", "until"], rows);
}
