import { readSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import type { Wipe } from "../../protocol/admin.ts";
import type { Database } from "../../sqlite/database.ts";

// `secure_delete` zeroes a deleted row, but older copies of it can stay in two places: in the log,
// which a truncating checkpoint empties, and in the unused middle of a page that SQLite has rebalanced,
// which only rewriting the table clears. VACUUM may renumber implicit rowids, so nothing may keep one between statements.

/** The page layout is in section 1.6 of sqlite.org/fileformat.html. */
const TABLE_LEAF = 0x0d;
const TABLE_INTERIOR = 0x05;
const LEAF_HEADER_BYTES = 8;
const INTERIOR_HEADER_BYTES = 12;
const FILE_HEADER_BYTES = 100;

const emptyLog = (db: Database): boolean => db.pragma("wal_checkpoint(TRUNCATE)") === 0;

const usedBytes = (db: Database): number =>
  (db.pragma("page_count") - db.pragma("freelist_count")) * db.pragma("page_size");

/**
 * Removes all deleted text from the files of a database. Call it on the only connection that writes.
 * @param file a read-only descriptor that outlives the connection, since closing one drops SQLite's POSIX locks.
 */
export function wipe(db: Database, file: number): Wipe {
  if (!emptyLog(db)) return { wiped: false, obstacle: "reader" };
  if (!hasLeftovers(file, db.pragma("page_size"))) return { wiped: true };
  // VACUUM writes the data twice: to a temporary file, and then to the log. Filling the disk would fail other writes.
  const directory = dirname(db.path);
  const { bavail, bsize } = statfsSync(directory);
  if (bavail * bsize < 2 * usedBytes(db)) return { wiped: false, obstacle: "disk" };
  // The system's temporary directory may be small, read-only or less private than the data.
  db.pragma(`temp_store_directory = '${directory.replaceAll("'", "''")}'`);
  db.exec("VACUUM");
  return emptyLog(db) ? { wiped: true } : { wiped: false, obstacle: "reader" };
}

/**
 * Does the same for expired ephemeral text alone, at a cost that depends only on the ephemeral text that is left.
 * Emptying the table frees all its pages, and `secure_delete` zeroes a page that is freed.
 */
export function wipeEphemeral(db: Database): boolean {
  db.transaction(() =>
    db.exec(`CREATE TABLE kept AS SELECT * FROM ephemeral_records; DELETE FROM ephemeral_records;
      INSERT INTO ephemeral_records SELECT * FROM kept; DROP TABLE kept`),
  );
  return emptyLog(db);
}

/** We no longer have the deleted text to search for, so any nonzero byte in a page's free space counts. */
function hasLeftovers(file: number, pageBytes: number): boolean {
  const page = Buffer.alloc(pageBytes);
  const zeros = Buffer.alloc(pageBytes);
  readSync(file, page, 0, pageBytes, 0);
  const ofSchema = schemaPages(page);
  for (let number = 2; readSync(file, page, 0, pageBytes, (number - 1) * pageBytes) > 0; number++) {
    if (page[0] !== TABLE_LEAF || ofSchema.includes(number)) continue;
    const unused = page.subarray(LEAF_HEADER_BYTES + 2 * page.readUInt16BE(3), page.readUInt16BE(5));
    if (!unused.equals(zeros.subarray(0, unused.length))) return true;
  }
  return false;
}

/** The pages below the first, which hold the schema. They never held data, and even `VACUUM` leaves bytes in them. */
function schemaPages(firstPage: Buffer): number[] {
  const header = firstPage.subarray(FILE_HEADER_BYTES);
  if (header[0] !== TABLE_INTERIOR) return [];
  const childOf = (cell: number): number =>
    firstPage.readUInt32BE(header.readUInt16BE(INTERIOR_HEADER_BYTES + 2 * cell));
  const lastChild = header.readUInt32BE(8);
  return [...Array.from({ length: header.readUInt16BE(3) }, (_, cell) => childOf(cell)), lastChild];
}
