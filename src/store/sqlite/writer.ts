import type { Wipe } from "../../protocol/admin.ts";
import { Draft } from "../../rules/draft.ts";
import type { Limits } from "../../rules/limits.ts";
import type { Database } from "../../sqlite/database.ts";
import { SqliteError } from "../../sqlite/errors.ts";
import { type Commit, commitOf, decide, type Failure, type Job, type JobReport } from "../engine.ts";
import { connect, type DataDirectory } from "./data-directory.ts";
import { formatVersion } from "./schema.ts";
import { SqliteSource } from "./source.ts";
import { wipe, wipeEphemeral } from "./wipe.ts";

/** A long log lets a checkpoint copy a busy page once, however often it was rewritten. */
const CHECKPOINT_PAGES = 8000;
/** The log outgrows its checkpoints while a long read, such as a backup, needs it. It is then cut back to this. */
const KEPT_LOG_BYTES = 40 * 1024 * 1024;
/** Writes wait while a checkpoint waits for readers, and the server's own reads are over in a moment. */
const READER_PATIENCE_MS = 200;
const WIPE_INTERVAL_MS = 20_000;
/** Writes wait for a wipe, so wipes in the background take at most this share of the time. */
const WIPE_TIME_SHARE = 0.02;
/** A commit that fails with one of these codes never wrote its last frame, so it is certain to be lost. */
const UNWRITTEN = /^SQLITE_(FULL|IOERR_WRITE)$/;
const DISK_FAULT = /^SQLITE_(FULL|IOERR|BUSY|READONLY|CANTOPEN|NOMEM)/;

export interface WriterSetup extends Pick<DataDirectory, "file"> {
  path: string;
  limits: Limits;
}

export interface WriterReport extends JobReport {
  commit?: Commit;
}

/** Owns the only connection that writes. Every job is one transaction, synced before it is reported. */
export class Writer {
  readonly #db: Database;
  readonly #source: SqliteSource;
  readonly #limits: Limits;
  readonly #file: number;
  readonly #sql;
  #wipedAt = 0;
  #wipeIntervalMs = WIPE_INTERVAL_MS;
  #logMayHoldFailedCommit = false;

  constructor({ path, limits, file }: WriterSetup) {
    this.#db = connect(path);
    this.#db.pragma(`wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
    this.#db.pragma(`journal_size_limit = ${KEPT_LOG_BYTES}`);
    this.#db.pragma(`busy_timeout = ${READER_PATIENCE_MS}`);
    this.#source = new SqliteSource(this.#db);
    this.#limits = limits;
    this.#file = file;
    this.#sql = {
      begin: this.#db.prepare("BEGIN IMMEDIATE"),
      commit: this.#db.prepare("COMMIT"),
      // What is still to be wiped is on disk, so that a crash cannot make the server forget it.
      singleton: this.#db.prepare<[string], string>("SELECT value FROM singletons WHERE key = ?").pluck(),
      markWiped: this.#db.prepare("UPDATE singletons SET value = ? WHERE key = 'erasures-wiped'"),
      markExpiry: this.#db.prepare("INSERT OR IGNORE INTO singletons VALUES ('unwiped-expiry', '')"),
      clearExpiry: this.#db.prepare("DELETE FROM singletons WHERE key = 'unwiped-expiry'"),
      addSample: this.#db.prepare("INSERT OR REPLACE INTO samples VALUES (?, ?)"),
      dropSamples: this.#db.prepare("DELETE FROM samples WHERE at < ?"),
    };
  }

  run(job: Job): WriterReport {
    const { erasures } = this.#source.totals();
    const report = this.#transact(job);
    if (report.failure?.blame === "in-doubt" || this.#logMayHoldFailedCommit)
      this.#logMayHoldFailedCommit = !this.#overwriteFailedCommit();
    // An operator's command is alone in its batch.
    const [outcome] = report.outcomes ?? [];
    if (job.kind === "batch" && erasures !== this.#source.totals().erasures && outcome && "result" in outcome)
      Object.assign(outcome.result as object, this.#wipe());
    if (job.kind === "upkeep" && report.upkeep?.busy === false) succeeds(() => this.#wipeIfDue(job.now));
    return report;
  }

  close(): void {
    this.#db.close();
  }

  #transact(job: Job): WriterReport {
    const draft = new Draft(this.#source, this.#limits, job.kind === "sample" ? job.sample.at : job.now);
    let isCommitting = false;
    try {
      this.#sql.begin.run();
      const report: WriterReport = decide(draft, job);
      this.#source.save(draft);
      if (report.upkeep?.expiredText) this.#sql.markExpiry.run();
      if (job.kind === "sample") {
        this.#sql.addSample.run(job.sample.at, job.sample.json);
        this.#sql.dropSamples.run(job.keepSince);
      }
      isCommitting = true;
      this.#sql.commit.run();
      this.#source.committed(draft);
      report.commit = commitOf(draft);
      return report;
    } catch (error) {
      if (this.#db.inTransaction) this.#db.exec("ROLLBACK");
      return { failure: describe(error as Error, isCommitting, this.#db.path) };
    }
  }

  /**
   * A commit whose sync failed is hidden from readers, but is complete in the log, where crash recovery would find
   * it. The next commit overwrites it, so this makes one that changes nothing.
   */
  #overwriteFailedCommit(): boolean {
    return succeeds(() => this.#db.pragma(`user_version = ${formatVersion(this.#db)}`));
  }

  /** Finishes an operator's wipe that was interrupted or put off, and wipes expired ephemeral text. */
  #wipeIfDue(now: number): void {
    if (Math.abs(now - this.#wipedAt) < this.#wipeIntervalMs) return;
    const isOwed = this.#sql.singleton.get("erasures-wiped") !== String(this.#source.totals().erasures);
    if (!isOwed && this.#sql.singleton.get("unwiped-expiry") === undefined) return;
    const startedAt = performance.now();
    this.#wipedAt = now;
    if (isOwed) this.#wipe();
    if (wipeEphemeral(this.#db)) this.#sql.clearExpiry.run();
    this.#wipeIntervalMs = Math.max(WIPE_INTERVAL_MS, (performance.now() - startedAt) / WIPE_TIME_SHARE);
  }

  #wipe(): Wipe {
    try {
      const result = wipe(this.#db, this.#file);
      if (result.wiped) this.#sql.markWiped.run(String(this.#source.totals().erasures));
      return result;
    } catch {
      return { wiped: false, obstacle: "disk" };
    }
  }
}

/** Background work that fails, as on a full disk, is tried again later. It must not fail the job that it follows. */
function succeeds(chore: () => unknown): boolean {
  try {
    chore();
    return true;
  } catch {
    return false;
  }
}

function describe(error: Error, isCommitting: boolean, path: string): Failure {
  const code = error instanceof SqliteError ? error.code : undefined;
  const blame =
    isCommitting && !UNWRITTEN.test(code ?? "")
      ? "in-doubt"
      : DISK_FAULT.test(code ?? "")
        ? "storage"
        : "job";
  return { blame, code, detail: code ? `${path}: ${error.message}` : String(error.stack) };
}
