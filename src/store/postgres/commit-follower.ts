import { randomUUID } from "node:crypto";
import type pg from "pg";
import { EVERYTHING, type Listener } from "../engine.ts";
import { coalesce } from "./coalesce.ts";
import { type LoggedCommit, restoreRecords } from "./commit-log.ts";
import { COMMIT_CHANNEL, MOST_COMMITS_READ } from "./commit-procedure.ts";
import { type Database, unavailable } from "./database.ts";
import { noticeRestore } from "./restore.ts";
import { MIGRATIONS, NewerFormat } from "./schema.ts";

/** How late a waiter can hear of a commit if its notification is lost, as it always is behind some poolers. */
const POLL_MS = 500;

/** The commits after one version, through another. If some are no longer logged, there are too few. */
export interface Log {
  after: number;
  version: number;
  commits: LoggedCommit[];
}

/**
 * Tells a server of every commit, in order, by reading the `commits` table. A NOTIFY can be late or lost, so it only
 * prompts a read.
 */
export class CommitFollower {
  /** Marks this server's commits, whose notifications it can ignore. */
  readonly sender = randomUUID();
  /** The last commit that the store has heard of. */
  version = -1;
  /** Resolves once the store has heard of everything committed before the call. One query serves all who ask. */
  readonly catchUp = coalesce(() => this.follow((after) => this.#readLog(after)));
  readonly #database: Database;
  #listener: Listener | undefined;
  #timer: NodeJS.Timeout | undefined;
  #listening: pg.Client | undefined;
  #isClosed = false;
  #lastTurn: Promise<unknown> = Promise.resolve();
  /** After a broken connection, caches are dropped: the database may now be a replica that lacks some commits. */
  #breaks = 1;
  #mendedBreaks = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The first commit that it passes on drops all caches, which covers any earlier ones. */
  start(listener: Listener): void {
    this.#listener = listener;
    this.#timer = setInterval(() => this.#look(), POLL_MS);
    this.#look();
  }

  /**
   * Tells the store of the commits that `read` finds after a version. Several reads may be under way, so that a write
   * never waits for another's round trip.
   */
  async follow(read: (after: number) => Promise<Log | undefined>): Promise<void> {
    const breaks = this.#breaks;
    try {
      const log = await read(this.version);
      if (!log) return;
      const turn = this.#lastTurn.then(() => this.#tell(log, breaks));
      this.#lastTurn = turn.catch(() => this.#breaks++);
      await turn;
    } catch (error) {
      this.#breaks++;
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await this.#listening?.end();
    await this.#lastTurn;
  }

  #look(): void {
    this.#listening ??= this.#listen();
    this.catchUp().catch(() => {});
  }

  #listen(): pg.Client {
    const client = this.#database.newClient();
    const drop = (): void => {
      if (this.#listening !== client) return;
      this.#listening = undefined;
      this.#breaks++;
      client.end().catch(() => {});
    };
    client.on("error", drop).on("end", drop);
    client.on("notification", ({ payload = "" }) => {
      const [version, sender] = payload.split(" ");
      if (Number(version) > this.version && sender !== this.sender) this.catchUp().catch(() => {});
    });
    client
      .connect()
      .then(() => client.query(`LISTEN ${COMMIT_CHANNEL}`))
      .catch(drop);
    return client;
  }

  async #readLog(after: number): Promise<Log | undefined> {
    if (this.#isClosed) return undefined;
    const missed = `SELECT json::json FROM technocore.commits WHERE version > $1 ORDER BY version LIMIT ${MOST_COMMITS_READ}`;
    const sql = `SELECT version, to_json(ARRAY(${missed})), format FROM technocore.state`;
    const [[version, commits, format] = [0, [], 0]] = await this.#database.read<
      [number, LoggedCommit[], number]
    >(sql, [after], true);
    // This also makes the server unready, so that the balancer turns to the newer ones.
    if (format !== MIGRATIONS.length) throw unavailable(new NewerFormat());
    return { after, version, commits };
  }

  /** @param breaks how many there had been before the log was read. */
  async #tell({ after, version, commits }: Log, breaks: number): Promise<void> {
    if (!this.#listener || this.#isClosed) return;
    const isWhole = commits.length === version - after && after <= this.version;
    if (isWhole && this.#mendedBreaks === this.#breaks) {
      const unheard = commits.slice(this.version - after);
      await restoreRecords(this.#database, unheard, this.#listener.isCached);
      for (const commit of unheard) await this.#listener.tell(commit);
      this.version += unheard.length;
    } else {
      // A dump can also be restored in place, while the connections stay open.
      await this.#database.orRefuse(this.#database.withSession(noticeRestore));
      await this.#listener.tell(EVERYTHING);
      this.version = version;
      this.#mendedBreaks = Math.max(this.#mendedBreaks, breaks);
    }
  }
}
