import Sqlite, { type Database } from "better-sqlite3";
import type { Wipe } from "../../protocol/admin.ts";
import { Draft } from "../../rules/draft.ts";
import type { Limits } from "../../rules/limits.ts";
import { type Commit, commitOf, decide, type Failure, type Job, type JobReport } from "../engine.ts";
import { connect } from "./data-directory.ts";
import { formatVersion } from "./schema.ts";
import { SqliteSource } from "./source.ts";
import { emptyLog, usedBytes, wipe } from "./wipe.ts";

/** A long log lets a checkpoint copy a busy page once, however often it was rewritten. */
const CHECKPOINT_PAGES = 8000;
/** The log outgrows its checkpoints while a long read, such as a backup, needs it. It is then cut back to this. */
const KEPT_LOG_BYTES = 40 * 1024 * 1024;
/** Writes wait while a checkpoint waits for readers, and the server's own reads are over in a moment. */
const READER_PATIENCE_MS = 200;
const WIPE_INTERVAL_MS = 20_000;
/** Writes wait for a wipe too, so one that no operator is waiting for is put off this long for each step of size. */
const WIPE_DELAY = { ms: 5 * 60_000, perBytes: 8 * 1024 * 1024 };
/** A commit that fails like this never wrote its last frame, so no recovery can bring it back. */
const UNWRITTEN = /^SQLITE_(FULL|IOERR_WRITE)$/;
const DISK_FAULT = /^SQLITE_(FULL|IOERR|BUSY|READONLY|CANTOPEN|NOMEM)/;

export interface WriterSetup {
  path: string;
  limits: Limits;
  /** A read-only descriptor of the database file. */
  file: number;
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
  #wipeCheckedAt = 0;
  #wipeFailedAt = 0;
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
      markExpiry: this.#db.prepare("INSERT OR IGNORE INTO singletons VALUES ('unwiped-expiry-at', ?)"),
      clearExpiry: this.#db.prepare("DELETE FROM singletons WHERE key = 'unwiped-expiry-at'"),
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
      Object.assign(outcome.result, this.#wipe(job.now));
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
      if (report.upkeep?.expiredText) this.#sql.markExpiry.run(String(draft.now));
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
      return { failure: describe(error as Error, isCommitting, this.#db.name) };
    }
  }

  /**
   * A commit whose sync failed is hidden from readers but lies whole in the log, where recovery from a
   * crash would find it. The next commit goes in its place, so this makes one that changes nothing.
   */
  #overwriteFailedCommit(): boolean {
    return succeeds(() => this.#db.pragma(`user_version = ${formatVersion(this.#db)}`));
  }

  /** Finishes an operator's wipe that was interrupted or put off, and wipes expired ephemeral text. */
  #wipeIfDue(now: number): void {
    const hasPassed = (ms: number, since: number): boolean => Math.abs(now - since) >= ms;
    if (!hasPassed(WIPE_INTERVAL_MS, this.#wipeCheckedAt)) return;
    const isOwed = this.#sql.singleton.get("erasures-wiped") !== String(this.#source.totals().erasures);
    const expiredAt = this.#sql.singleton.get("unwiped-expiry-at");
    if (!isOwed && expiredAt === undefined) return;
    this.#wipeCheckedAt = now;
    const delayMs = Math.floor(usedBytes(this.#db) / WIPE_DELAY.perBytes) * WIPE_DELAY.ms;
    const isDue = isOwed || hasPassed(delayMs, Number(expiredAt));
    if (isDue && hasPassed(delayMs, this.#wipeFailedAt)) this.#wipe(now);
    else emptyLog(this.#db);
  }

  #wipe(now: number): Wipe {
    try {
      const result = wipe(this.#db, this.#file);
      if (!result.wiped) return result;
      this.#sql.markWiped.run(String(this.#source.totals().erasures));
      this.#sql.clearExpiry.run();
      return result;
    } catch {
      this.#wipeFailedAt = now;
      return { wiped: false, obstacle: "disk" };
    }
  }
}

/** A chore that fails, as on a full disk, is tried again later. It must not undo the report of its job. */
function succeeds(chore: () => unknown): boolean {
  try {
    chore();
    return true;
  } catch {
    return false;
  }
}

function describe(error: Error, isCommitting: boolean, path: string): Failure {
  const code = error instanceof Sqlite.SqliteError ? error.code : undefined;
  const blame =
    isCommitting && !UNWRITTEN.test(code ?? "")
      ? "in-doubt"
      : DISK_FAULT.test(code ?? "")
        ? "storage"
        : "job";
  return { blame, code, detail: code ? `${path}: ${error.message}` : String(error.stack) };
}
