import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, statSync } from "node:fs";
import { link, mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { totalsAfterRestore } from "../../rules/operator/restore.ts";
import { Database } from "../../sqlite/database.ts";
import { newGenerationSql } from "../restore.ts";
import { StartupError } from "../startup-error.ts";
import type { Progress } from "../types.ts";
import { checkFormat, connect, DATABASE_FILE } from "./data-directory.ts";
import { saveTotals, totalsReader } from "./row-table.ts";
import { migrate } from "./schema.ts";

// A backup is the database file, followed by a marker and the file's SHA-256. SQLite ignores bytes after its last
// page, so its own tools can open a backup. The checksum is needed because SQLite would not notice a changed letter.

const MARK = Buffer.from("technocore-backup-1");
const TRAILER_BYTES = MARK.length + 32;
const READ_BYTES = 1024 * 1024;
const PARTIAL = ".partial";

/** Copies a store as of one moment, also while a server runs on it. It never replaces a file. */
export async function backUp(root: string, file: string, progress: Progress): Promise<number> {
  const source = join(resolve(root), DATABASE_FILE);
  if (!existsSync(source))
    throw new StartupError(
      `there is no store in ${resolve(root)}. Name the data directory with CHAT_ROOT or --root.`,
    );
  if (existsSync(file))
    throw new StartupError(`${file} already exists; refusing to overwrite it. Choose another name.`);

  await createWhole(file, source, async (partial) => {
    const db = new Database(source, { readOnly: true });
    try {
      // An open read holds one snapshot. Without it, each write by the server would restart the copy.
      db.exec("BEGIN");
      checkFormat(db, root);
      progress("copying", 0, db.pragma("page_count"));
      await db.backUp(partial, (done, total) => progress("copying", done, total));
    } finally {
      db.close();
    }
    progress("checking", 0, 1);
    const copy = new Database(partial);
    try {
      copy.pragma("journal_mode = DELETE");
      if (copy.pragma<string>("quick_check(1)") !== "ok") throw damaged(source);
    } finally {
      copy.close();
    }
    const hash = createHash("sha256");
    for await (const chunk of readWithProgress(partial, (await stat(partial)).size, "sealing", progress))
      hash.update(chunk);
    await pipeline([MARK, hash.digest()], createWriteStream(partial, { flags: "a" }));
  });
  return (await stat(file)).size;
}

/** Makes a data directory from a backup. Nothing appears in it unless the whole backup is sound. */
export async function restore(file: string, root: string, progress: Progress): Promise<void> {
  const directory = resolve(root);
  const isOwnLeftover = (name: string): boolean =>
    name.startsWith(DATABASE_FILE + PARTIAL) || name === "lost+found";
  if (existsSync(directory) && !statSync(directory).isDirectory())
    throw new StartupError(`${directory} is not a directory. Choose another with --root.`);
  if (existsSync(directory) && !(await readdir(directory)).every(isOwnLeftover)) {
    throw new StartupError(
      `the data directory ${directory} is not empty. Move it aside, or choose another with --root.`,
    );
  }
  if (!existsSync(file) || !statSync(file).isFile())
    throw new StartupError(`there is no file ${file}. Check the path.`);
  const bytes = (await stat(file)).size - TRAILER_BYTES;
  const trailer = Buffer.concat(bytes > 0 ? await createReadStream(file, { start: bytes }).toArray() : []);
  if (!trailer.subarray(0, MARK.length).equals(MARK)) {
    throw new StartupError(`${file} is not a Technocore backup, or it is cut short. Nothing was restored.`);
  }

  await mkdir(directory, { recursive: true, mode: 0o700 });
  await createWhole(join(directory, DATABASE_FILE), file, async (partial) => {
    const hash = createHash("sha256");
    await pipeline(async function* () {
      for await (const chunk of readWithProgress(file, bytes, "restoring", progress)) {
        hash.update(chunk);
        yield chunk;
      }
    }, createWriteStream(partial));
    if (!hash.digest().equals(trailer.subarray(MARK.length))) {
      throw new StartupError(`${file} is damaged: its checksum does not match. Nothing was restored.`);
    }
    const db = connect(partial);
    try {
      checkFormat(db, file);
      migrate(db);
      beginTimeline(db);
    } finally {
      db.close();
    }
  });
}

/** Makes sure that no cursor, generation or revision from after the backup means something else from now on. */
function beginTimeline(db: Database): void {
  const seed = db.prepare<[], string>("SELECT value FROM singletons WHERE key = 'server-seed'").pluck().get();
  const totals = totalsAfterRestore(totalsReader(db)(), Buffer.from(seed ?? "", "hex"), Date.now());
  db.transaction(() => {
    db.exec(newGenerationSql("main", totals.restore));
    saveTotals(db, totals);
  });
}

async function* readWithProgress(
  path: string,
  bytes: number,
  phase: string,
  progress: Progress,
): AsyncGenerator<Buffer> {
  let done = 0;
  for await (const chunk of createReadStream(path, { end: bytes - 1, highWaterMark: READ_BYTES })) {
    done += chunk.length;
    progress(phase, done, bytes);
    yield chunk;
  }
}

/**
 * Writes a file under a temporary name and with mode 0600, and gives it its real name once it is complete and synced.
 */
async function createWhole(
  path: string,
  source: string,
  fill: (partial: string) => Promise<void>,
): Promise<void> {
  const partial = path + PARTIAL;
  const removePartial = (): Promise<unknown> =>
    Promise.all(["", "-journal", "-wal", "-shm"].map((suffix) => rm(partial + suffix, { force: true })));
  try {
    await removePartial();
    await (await open(partial, "wx", 0o600)).close();
    await fill(partial);
    await sync(partial);
    // Unlike a rename, a link never replaces a file. But FAT and some network shares have none.
    await link(partial, path).catch((error) =>
      existsSync(path) ? Promise.reject(error) : rename(partial, path),
    );
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === undefined) throw error;
    if (/CORRUPT|NOTADB/.test(code)) throw damaged(source);
    const problem = /FULL|ENOSPC|EDQUOT|EFBIG/.test(code)
      ? "the disk is full. Free some space"
      : "check the path, its permissions and the free space";
    throw new StartupError(`cannot write ${path} (${code}): ${problem}. Nothing was changed.`, {
      cause: error,
    });
  } finally {
    await removePartial().catch(() => {});
  }
  if (process.platform !== "win32") await sync(dirname(path));
}

function damaged(source: string): StartupError {
  return new StartupError(`${source} is damaged, so no copy was made. Restore an earlier backup.`);
}

async function sync(path: string): Promise<void> {
  const handle = await open(path, process.platform === "win32" ? "r+" : "r");
  await handle.sync().finally(() => handle.close());
}
