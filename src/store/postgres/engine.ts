import pg from "pg";
import { Draft } from "../../rules/draft.ts";
import { isTeam } from "../../rules/limits.ts";
import { commitOf, decide, type Engine, type Failure, type Job, type JobReport } from "../engine.ts";
import { backfillSql, END_BACKFILL, LAST_BACKFILLED, totalsAfterBackfill } from "../team/backfill.ts";
import type { StoreOptions } from "../types.ts";
import { PostgresBudgets } from "./budgets.ts";
import { CommitFollower } from "./commit-follower.ts";
import { causeOf, Database, type Session, UNLESS_FROZEN } from "./database.ts";
import { PostgresQueries } from "./queries.ts";
import { DIALECT, parseTotals } from "./rows.ts";
import { savingStatement } from "./save.ts";
import { explainStartup, MIGRATIONS, NewerFormat, prepareSchema } from "./schema.ts";
import { FetchingSource } from "./source.ts";

const READ_STATE = "SELECT format, version, totals FROM technocore.state";

// Every batch changes the totals, so their row is the only lock that writers take, and they cannot deadlock.
const BEGIN_WRITING = `BEGIN ISOLATION LEVEL READ COMMITTED;
  ${UNLESS_FROZEN}; SET LOCAL lock_timeout = '10s';
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
  ${READ_STATE} FOR UPDATE`;
const BEGIN_LOOKING = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${UNLESS_FROZEN}; ${READ_STATE}`;

/** Error classes for bad data or a broken constraint, which one command can cause (PostgreSQL manual, appendix A). */
const COMMANDS_FAULT = /^(22|23|54|P0)/;

/** The shared engine. Any number of servers on one database act as one. */
export class PostgresEngine extends PostgresQueries implements Engine {
  readonly sharedBudgets: PostgresBudgets;
  readonly #database: Database;
  readonly #options: StoreOptions;
  readonly #follower: CommitFollower;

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

  set listener(listener: Engine["listener"]) {
    this.#follower.start(listener);
  }

  catchUp(): Promise<void> {
    return this.#follower.catchUp();
  }

  async run(job: Job): Promise<JobReport> {
    let isCommitting = false;
    try {
      if (job.kind === "sample") return await this.#addSample(job);
      if (job.kind === "upkeep" && !(await this.#isUpkeepDue(job))) return {};
      const source = new FetchingSource();
      // A dry run with no rows reveals most of the rows that the rules need, before the lock is taken.
      this.#attempt(source, job);

      const { report, published } = await this.#database.withSession(async (session) => {
        const { draft, report, version } = await this.#settle(session, BEGIN_WRITING, source, job);
        const commit = commitOf(draft);
        const statement = savingStatement(draft, commit, version + 1);
        if (statement) this.#follower.ownVersion = version + 1;
        isCommitting = statement !== undefined;
        // Both statements are sent at once. If the first fails, PostgreSQL treats the COMMIT as a rollback.
        const [saved, committed] = await Promise.allSettled([
          statement && session.query(statement),
          session.query("COMMIT"),
        ]);
        if (saved.status === "rejected") {
          isCommitting = !isRefusedByDatabase(saved.reason);
          throw saved.reason;
        }
        if (committed.status === "rejected") throw committed.reason;
        return {
          report,
          published: statement
            ? this.#follower.publish(version + 1, commit)
            : version !== this.#follower.version && this.#follower.catchUp(),
        };
      });
      // The commit is durable even if this fails. The follower then drops the caches before the next read.
      await Promise.resolve(published).catch(() => {});
      return report;
    } catch (error) {
      this.#follower.ownVersion = 0;
      return { failure: describe(error, isCommitting) };
    }
  }

  async close(): Promise<void> {
    await this.#follower.close();
    await this.sharedBudgets.leave().catch(() => {});
    await this.#database.close();
  }

  /** Checks for upkeep without taking the lock, so that idle servers do not block each other every second. */
  async #isUpkeepDue(job: Timed): Promise<boolean> {
    return this.#database.withSession(async (session) => {
      await this.sharedBudgets.beat(session, job.now);
      const { draft, report } = await this.#settle(session, BEGIN_LOOKING, new FetchingSource(), job);
      await session.query("COMMIT");
      return report.upkeep?.busy || draft.totals.aliveAt !== draft.totalsBefore.aliveAt;
    });
  }

  /** Begins a transaction, and runs the rules in it until they have had all that they ask for. */
  async #settle(
    session: Session,
    opening: string,
    source: FetchingSource,
    job: Timed,
  ): Promise<Decided & { version: number }> {
    const { format, version } = await source.begin(session, opening);
    if (format !== MIGRATIONS.length) throw new NewerFormat();
    for (;;) {
      const decided = this.#attempt(source, job);
      if (decided) return { ...decided, version };
      await source.fetch(session);
    }
  }

  #attempt(source: FetchingSource, job: Timed): Decided | undefined {
    const draft = new Draft(source, this.#options.limits, job.now);
    try {
      const report = decide(draft, job);
      return source.isMissingSomething ? undefined : { draft, report };
    } catch (error) {
      // A rule can throw because a row that was not fetched yet looked absent.
      if (source.isMissingSomething) return undefined;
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
  await session.query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${UNLESS_FROZEN}`);
  const totals = parseTotals((await session.query(`${READ_STATE} FOR UPDATE`)).rows[0].totals);
  if (totals.needsBackfill) {
    await session.query(backfillSql(DIALECT, totals));
    const after = totalsAfterBackfill(totals, (await session.query(LAST_BACKFILLED)).rows[0].position);
    await session.query("UPDATE technocore.state SET totals = $1", [JSON.stringify(after)]);
    await session.query(`${END_BACKFILL}; ANALYZE technocore.records, technocore.notes`);
  }
  await session.query("COMMIT");
}

type Timed = Exclude<Job, { kind: "sample" }>;
type Decided = { draft: Draft; report: JobReport };

/** A pooler reports a lost connection with an error of class 08, which does not say whether the statement ran. */
function isRefusedByDatabase(error: unknown): boolean {
  return error instanceof pg.DatabaseError && !causeOf(error).startsWith("08");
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
