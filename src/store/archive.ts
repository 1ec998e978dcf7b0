import { EMPTY_TOTALS, type Totals } from "../rules/rows.ts";
import { DURABLE_TABLES, snakeCase } from "./columns.ts";
import { StartupError } from "./startup-error.ts";
import type { Progress } from "./types.ts";

/** Every table that holds a store's data, with its columns. Both engines spell them alike. */
export const ARCHIVED_TABLES: Record<string, readonly string[]> = {
  ...Object.fromEntries(
    Object.entries(DURABLE_TABLES).map(([name, members]) => [
      snakeCase(name),
      ["key", ...members.map(snakeCase)],
    ]),
  ),
  records: ["room_id", "seq", "at", "line", "position", "body"],
  inbox_entries: ["name", "position", "writer", "ephemeral_at"],
  audit: ["id", "at", "json"],
  samples: ["at", "json"],
};

export interface Identity {
  totals: Totals;
  /** In hex. */
  serverSeed: string;
}

/** Reads or fills a whole store in one transaction, while no server runs on it. */
export interface Archive {
  /** What error messages call it. */
  readonly name: string;
  identity(): Promise<Identity>;
  /** All rows of a table, in bounded pieces. Each row has the columns of {@link ARCHIVED_TABLES}. */
  read(table: string): AsyncIterable<unknown[][]> | Iterable<unknown[][]>;
  write(table: string, rows: unknown[][]): Promise<void>;
  commit(identity: Identity): Promise<void>;
  /** Drops whatever is not committed. */
  close(): Promise<void>;
}

export const ROWS_PER_PIECE = 1000;
/** A row can hold a body of megabytes, so a piece also ends at this size. */
export const CHARS_PER_PIECE = 16 * 1024 * 1024;

/** Copies everything, or nothing. The source does not change. */
export async function copyStore(source: Archive, target: Archive, progress: Progress): Promise<number> {
  // A server that was only started on the target has left its settings there, and nothing else.
  const totals = { ...(await target.identity()).totals, settings: null, graceFrom: 0 };
  let isUsed = JSON.stringify(totals) !== JSON.stringify(EMPTY_TOTALS);
  // No total counts tokens or bans, but each of them left an entry in the audit log.
  for await (const entries of target.read("audit")) isUsed ||= entries.length > 0;
  if (isUsed) throw new StartupError(`${target.name} already holds a store. Migrate into an empty one.`);

  let copied = 0;
  for (const table of Object.keys(ARCHIVED_TABLES)) {
    for await (const rows of source.read(table)) {
      await target.write(table, rows);
      copied += rows.length;
      progress(table, copied);
    }
  }
  await target.commit(await source.identity());
  return copied;
}
