import pg from "pg";
import { Draft } from "../../rules/draft.ts";
import { isTeam } from "../../rules/limits.ts";
import { decide, type Engine, type Failure, type Job, type JobReport, type Listener } from "../engine.ts";
import { backfillSql, END_BACKFILL, LAST_BACKFILLED, totalsAfterBackfill } from "../team/backfill.ts";
import type { StoreOptions } from "../types.ts";
import { PostgresBudgets } from "./budgets.ts";
import { CommitFollower } from "./commit-follower.ts";
import { Contention } from "./contention.ts";
import { causeOf, Database, type Session, UNLESS_FROZEN } from "./database.ts";
import { Parameters } from "./parameters.ts";
import { propose, reserve } from "./propose.ts";
import { PostgresQueries } from "./queries.ts";
import { DIALECT, parseTotals } from "./rows.ts";
import { savingStatement } from "./save.ts";
import { explainStartup, MIGRATIONS, NewerFormat, prepareSchema } from "./schema.ts";
import { type Fetched, FetchingSource } from "./source.ts";

/** A batch that other servers have overtaken for this long is refused. Reservations make that very unlikely. */
const LONGEST_CONTENTION_MS = 10_000;

/** Error classes for bad data or a broken constraint, which one command can cause (PostgreSQL manual, appendix A). */
const COMMANDS_FAULT = /^(22|23|54|P0)/;

/**
 * The shared engine. Any number of servers on one database act as one. Each decides a batch without a lock, from rows
 * that it has just read, and commits it only if those have not changed. Otherwise it decides the batch again.
 */
export class PostgresEngine extends PostgresQueries implements Engine {
  readonly sharedBudgets: PostgresBudgets;
  readonly #database: Database;
  readonly #options: StoreOptions;
  readonly #follower: CommitFollower;
  readonly #contention = new Contention();
  #hasFailedToWrite = false;

  /** @throws {StartupError} if the database cannot be used. */
  static async open(url: string, options: StoreOptions): Promise<PostgresEngine> {
    const migrating = new Database(url, options.logger, true);
    const engine = new PostgresEngine(new Database(url, options.logger), options);
    try {
      await prepareSchema(migrating);
      // `technocore migrate` takes the writers' lock and then looks for servers. In this order, either it sees
      // this one, or this one waits for the copy, and does not start with the key of the empty store.
      await migrating.withSession((session) => engine.sharedBudgets.beat(session, options.clock()));
      await migrating.withSession((session) => session.query("SELECT FROM technocore.state FOR SHARE"));
      if (isTeam(options.limits)) await migrating.withSession(backfill);
      return engine;
    } catch (error) {
      await engine.#database.close();
      throw explainStartup(error, migrating.name);
    } finally {
      await migrating.close();
    }
  }

  private constructor(database: Database, options: StoreOptions) {
    super(database);
    this.sharedBudgets = new PostgresBudgets(database);
    this.#database = database;
    this.#options = options;
    this.#follower = new CommitFollower(database);
  }

  set listener(listener: Listener) {
    this.#follower.start(listener);
  }

  catchUp(): Promise<void> {
    return this.#follower.catchUp();
  }

  get isWritable(): boolean {
    return !this.#hasFailedToWrite;
  }

  async run(job: Job): Promise<JobReport> {
    const progress = { isCommitting: false };
    try {
      if (job.kind === "sample") return await this.#addSample(job);
      if (job.kind === "upkeep")
        await this.#database.withSession((session) => this.sharedBudgets.beat(session, job.now));
      return await this.#transact(job, progress);
    } catch (error) {
      const failure = describe(error, progress.isCommitting && !isRefusedByDatabase(error));
      this.#hasFailedToWrite ||= failure.blame !== "job";
      return { failure };
    }
  }

  async close(): Promise<void> {
    await this.#follower.close();
    await this.sharedBudgets.leave().catch(() => {});
    await this.#database.close();
  }

  async #transact(job: Timed, progress: { isCommitting: boolean }): Promise<JobReport> {
    const startedAt = performance.now();
    let source = new FetchingSource();
    let ticket: number | undefined;
    let decidingMs = 0;
    const isReserved = job.kind === "batch" && this.#contention.shouldReserve();
    if (isReserved) {
      ticket = this.#follower.version + Math.random();
      ({ decidingMs } = this.#contention);
      const turn = { source, ticket, decidingMs };
      this.#attempt(source, job);
      source.learn(checkFormat(await this.#database.withSession((session) => reserve(session, turn))));
    }
    for (let conflicts = 0; performance.now() - startedAt < LONGEST_CONTENTION_MS; conflicts++) {
      const decidingFrom = performance.now();
      const decided = await this.#decide(source, job);
      if (!decided) {
        source = new FetchingSource();
        continue;
      }
      const { draft, report } = decided;
      // After a failure, only a real commit shows that writing works again, so upkeep makes an empty one.
      const change = savingStatement(draft, this.#hasFailedToWrite && job.kind === "upkeep");
      if (!change && ticket === undefined && (source.isConsistent || job.kind === "upkeep")) {
        if (source.version !== this.#follower.version) await this.#follower.catchUp().catch(() => {});
        return report;
      }

      ticket ??= (source.version ?? 0) + Math.random();
      decidingMs = Math.max(decidingMs, performance.now() - decidingFrom);
      const proposal = { draft, source, change, ticket, conflicts, decidingMs };
      const fresh = await this.#database.withSession((session) => {
        progress.isCommitting = change !== undefined;
        return propose(session, this.#follower, proposal);
      });
      progress.isCommitting = false;
      if (!fresh) {
        this.#hasFailedToWrite &&= !change;
        if (job.kind === "batch" && !isReserved) this.#contention.record(conflicts > 0, decidingMs);
        return report;
      }
      source = source.startOver(checkFormat(fresh));
    }
    throw new Overtaken();
  }

  /**
   * Runs the rules until they have had all that they ask for.
   * @returns nothing if they failed on rows from different moments.
   */
  async #decide(source: FetchingSource, job: Timed): Promise<Decided | undefined> {
    for (;;) {
      const decided = this.#attempt(source, job);
      if (!source.isMissingSomething) return decided;
      const parameters = new Parameters();
      const text = source.fetchSql(parameters);
      const values = parameters.values.length > 0 ? [parameters.values] : [];
      const { rows } = await this.#database.withSession((session) =>
        session.query<[Fetched]>({ text, values, rowMode: "array" }),
      );
      source.learn(checkFormat(rows[0]?.[0]));
    }
  }

  #attempt(source: FetchingSource, job: Timed): Decided | undefined {
    source.beginRun();
    const draft = new Draft(source, this.#options.limits, job.now);
    try {
      return { draft, report: decide(draft, job) };
    } catch (error) {
      // A rule can throw because a row that was not fetched yet looked absent.
      if (source.isMissingSomething || !source.isConsistent) return undefined;
      throw error;
    }
  }

  async #addSample({ sample, keepSince }: Extract<Job, { kind: "sample" }>): Promise<JobReport> {
    const sql = `WITH old AS (DELETE FROM technocore.samples WHERE at < $3)
      INSERT INTO technocore.samples VALUES ($1, $2) ON CONFLICT DO NOTHING`;
    await this.#database.read(sql, [sample.at, sample.json, keepSince]);
    return {};
  }
}

async function backfill(session: Session): Promise<void> {
  await session.query(
    `BEGIN ISOLATION LEVEL READ COMMITTED; ${UNLESS_FROZEN}; SET LOCAL search_path = technocore`,
  );
  const totals = parseTotals((await session.query("SELECT totals FROM state FOR UPDATE")).rows[0].totals);
  if (totals.needsBackfill) {
    await session.query(backfillSql(DIALECT, totals));
    const after = totalsAfterBackfill(totals, (await session.query(LAST_BACKFILLED)).rows[0].position);
    await session.query("UPDATE state SET totals = $1, version = version + 1", [JSON.stringify(after)]);
    await session.query(`${END_BACKFILL}; ANALYZE technocore.records, technocore.notes`);
  }
  await session.query("COMMIT");
}

type Timed = Exclude<Job, { kind: "sample" }>;
type Decided = { draft: Draft; report: JobReport };

class Overtaken extends Error {
  readonly code = "other servers kept changing the same rows";
}

function checkFormat(fetched: Fetched | undefined): Fetched {
  if (fetched?.format !== MIGRATIONS.length) throw new NewerFormat();
  return fetched;
}

/** A lost connection (class 08), a shutdown or cancel (57) and a crash (58, XX) can also come after the commit. */
function isRefusedByDatabase(error: unknown): boolean {
  return error instanceof pg.DatabaseError && !/^(08|57|58|XX)/.test(causeOf(error));
}

function describe(error: unknown, isCommitting: boolean): Failure {
  // These two types mean a bug in our code. The driver throws plain errors.
  if (error instanceof TypeError || error instanceof RangeError) {
    return { blame: isCommitting ? "in-doubt" : "job", code: undefined, detail: String(error.stack) };
  }
  const code = causeOf(error);
  const isCommands = error instanceof pg.DatabaseError && COMMANDS_FAULT.test(code);
  return {
    blame: isCommitting ? "in-doubt" : isCommands ? "job" : "storage",
    code,
    detail: `PostgreSQL: ${code}`,
  };
}
