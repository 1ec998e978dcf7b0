import type pg from "pg";
import { type Commit, EVERYTHING } from "../engine.ts";
import { coalesce } from "./coalesce.ts";
import { type LoggedCommit, restoreRecords } from "./commit-log.ts";
import { type Database, unavailable } from "./database.ts";
import { noticeRestore } from "./restore.ts";
import { COMMIT_CHANNEL } from "./save.ts";
import { MIGRATIONS, NewerFormat } from "./schema.ts";

/** How late a waiter can hear of a commit if its notification is lost, as it always is behind some poolers. */
const POLL_MS = 500;
/** Beyond this many missed commits, dropping the caches is cheaper than reading them all. */
const MOST_COMMITS_READ = 1000;

/**
 * Tells a server of every commit, in order, by reading the `commits` table. A NOTIFY can be late or lost, so it only
 * prompts a read.
 */
export class CommitFollower {
  /** The last commit that the store has heard of. */
  version = -1;
  /** Resolves once the store has heard of everything committed before the call. One query serves all who ask. */
  readonly catchUp = coalesce(() => this.#inTurn(() => this.#readCommits()));
  readonly #database: Database;
  #tell: (commit: Commit) => Promise<void> = async () => {};
  #timer: NodeJS.Timeout | undefined;
  #listening: pg.Client | undefined;
  #isClosed = false;
  #lastTurn: Promise<unknown> = Promise.resolve();
  /** After a broken connection, caches are dropped: the database may now be a replica that lacks some commits. */
  #wasCutOff = true;
  /** The version of the commit that this server is making, whose notification it can ignore. */
  ownVersion = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Passes each commit to `tell`. The first call drops all caches, which covers any earlier commits. */
  start(tell: (commit: Commit) => Promise<void>): void {
    this.#tell = tell;
    this.#timer = setInterval(() => this.#look(), POLL_MS);
    this.#look();
  }

  /** Announces this server's own commit, whose records need no fetching. */
  async publish(version: number, commit: Commit): Promise<void> {
    await this.#inTurn(async () => {
      if (this.#wasCutOff) await this.#readCommits();
      else if (version > this.version + 1) await this.#readCommits(version - 1);
      if (version !== this.version + 1) return;
      await this.#tell(commit);
      this.version = version;
    });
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
      this.#wasCutOff = true;
      client.end().catch(() => {});
    };
    client.on("error", drop).on("end", drop);
    client.on("notification", ({ payload }) => {
      if (Number(payload) > this.version && Number(payload) !== this.ownVersion)
        this.catchUp().catch(() => {});
    });
    client
      .connect()
      .then(() => client.query(`LISTEN ${COMMIT_CHANNEL}`))
      .catch(drop);
    return client;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const turn = this.#lastTurn.then(work).catch((error) => {
      this.#wasCutOff = true;
      throw error;
    });
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  async #readCommits(through = Number.MAX_SAFE_INTEGER): Promise<void> {
    if (this.#isClosed) return;
    const wasCutOff = this.#wasCutOff;
    this.#wasCutOff = false;
    const missed = `SELECT json::json FROM technocore.commits WHERE version > $1 AND version <= $2 ORDER BY version LIMIT ${MOST_COMMITS_READ}`;
    const sql = `SELECT least(version, $2), to_json(ARRAY(${missed})), format FROM technocore.state`;
    const values = [wasCutOff ? through : this.version, through];
    const [[version, commits, format] = [0, [], 0]] = await this.#database.read<
      [number, LoggedCommit[], number]
    >(sql, values, true);
    // This also makes the server unready, so that the balancer turns to the newer ones.
    if (format !== MIGRATIONS.length) throw unavailable(new NewerFormat());
    if (wasCutOff || commits.length !== version - this.version) {
      // A dump can also be restored in place, while the connections stay open.
      await this.#database.orRefuse(this.#database.withSession(noticeRestore));
      await this.#tell(EVERYTHING);
    } else {
      await restoreRecords(this.#database, commits);
      for (const commit of commits) await this.#tell(commit);
    }
    this.version = version;
  }
}
