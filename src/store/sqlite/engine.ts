import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { isTeam, type Limits } from "../../rules/limits.ts";
import { type Engine, EVERYTHING, type Job, type JobReport } from "../engine.ts";
import { StartupError } from "../startup-error.ts";
import { backfillSql, END_BACKFILL, LAST_BACKFILLED, totalsAfterBackfill } from "../team/backfill.ts";
import { type DataDirectory, openDataDirectory } from "./data-directory.ts";
import { exitLock } from "./exit-lock.ts";
import { SqliteQueries } from "./queries.ts";
import { saveTotals, totalsReader } from "./row-table.ts";
import { DIALECT } from "./schema.ts";
import type { WriterReport, WriterSetup } from "./writer.ts";

// A worker thread cannot run TypeScript. This path finds the compiled file from both `src` and `dist`.
const WRITER_THREAD = new URL("../../../dist/store/sqlite/writer-thread.js", import.meta.url);

/** The writer's objects live for one batch only, so V8's default of 48 MB would be wasted. */
const WRITER_YOUNG_HEAP_MB = 12;
/** SQLite empties a reader's cache at each commit of the writer, so a large one is seldom of use. */
const READER_CACHE_KIB = 4096;

/** The embedded engine: one file, read on this thread and written on another, so that a slow disk never stalls reads. */
export class SqliteEngine extends SqliteQueries implements Engine {
  listener: Engine["listener"];
  readonly #directory: DataDirectory;
  readonly #setup: WriterSetup;
  #worker: Worker | undefined;
  #isListenerBehind = false;
  #onReport: ((report: WriterReport) => void) | undefined;

  /** @throws {StartupError} if the data directory cannot be used. */
  constructor(root: string, limits: Limits) {
    const directory = openDataDirectory(root);
    if (isTeam(limits)) backfill(directory);
    super(directory.db);
    directory.db.pragma("query_only = ON");
    directory.db.pragma(`cache_size = -${READER_CACHE_KIB}`);
    this.#directory = directory;
    this.#setup = { path: directory.db.path, file: directory.file, limits };
  }

  async run(job: Job): Promise<JobReport> {
    const report = await this.whileWriting(
      () =>
        new Promise<WriterReport>((resolve) => {
          this.#onReport = resolve;
          this.#worker ??= this.#startWriter();
          // Many small objects cross as JSON in half the time of a structured clone.
          this.#worker.postMessage(JSON.stringify(job));
        }),
    );
    const commit = this.#isListenerBehind ? EVERYTHING : report.commit;
    try {
      if (commit) await this.listener?.tell(commit);
      this.#isListenerBehind = false;
    } catch {
      // The listener failed to read the disk. The job's report still holds, and the next job tells it to drop all its
      // caches.
      this.#isListenerBehind = true;
    }
    return report;
  }

  async close(): Promise<void> {
    const worker = this.#worker;
    await this.whileWriting(async () => {
      worker?.postMessage("close");
      // A thread that dies instead of closing is gone just the same.
      if (worker) await once(worker, "exit").catch(() => {});
    });
    this.#directory.release();
  }

  /** If the thread dies, its job is in doubt, and the next job starts another. */
  #startWriter(): Worker {
    // The flags of a program that embeds the server, such as --input-type, can be invalid for a thread.
    const worker = new Worker(WRITER_THREAD, {
      workerData: { setup: this.#setup, exitLock: exitLock() },
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: WRITER_YOUNG_HEAP_MB },
    });
    let detail = "the writer thread stopped";
    worker.on("message", (report: WriterReport) => this.#onReport?.(report));
    worker.on("error", (error) => {
      detail += `: ${error.stack ?? (error as NodeJS.ErrnoException).code}`;
    });
    worker.on("exit", () => {
      this.#worker = undefined;
      this.#onReport?.({ commit: EVERYTHING, failure: { blame: "in-doubt", code: undefined, detail } });
    });
    return worker;
  }
}

function backfill({ db, release }: DataDirectory): void {
  const totals = totalsReader(db)();
  if (!totals.needsBackfill) return;
  try {
    db.transaction(() => {
      db.exec(backfillSql(DIALECT, totals));
      saveTotals(
        db,
        totalsAfterBackfill(totals, db.prepare<[], number>(LAST_BACKFILLED).pluck().get() ?? null),
      );
      db.exec(END_BACKFILL);
    });
  } catch (error) {
    release();
    const { code } = error as NodeJS.ErrnoException;
    throw new StartupError(
      `cannot add the stored messages to the feed (${code}). It needs free space of the database's size.`,
      { cause: error },
    );
  }
}
