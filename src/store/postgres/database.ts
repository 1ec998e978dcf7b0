import pg from "pg";
import type { Logger } from "pino";
import { isLoopback } from "../../protocol/hosts.ts";
import { type Refusal, refuse } from "../../rules/refusals.ts";
import { StartupError } from "../startup-error.ts";
import { driverUrl } from "./connection-url.ts";
import { noticeRestore } from "./restore.ts";

const POOL_SIZE = 10;
const CONNECT_TIMEOUT_MS = 3000;
/** A peer that vanished without closing its socket must not hold a request for ever. */
const QUERY_TIMEOUT_MS = 20_000;
/** The LISTEN connection runs no query that could time out, and by default Linux waits two hours to probe it. */
const KEEP_ALIVE_AFTER_MS = 10_000;

/** Every count and time that we store fits a double. */
const types: pg.CustomTypesConfig = {
  getTypeParser: (oid, format) =>
    oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid, format),
};

/**
 * Goes at the start of a transaction. PostgreSQL then disconnects a server that freezes in it, so the others can go
 * on.
 */
export const UNLESS_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '5s'";

const WITHOUT_TLS = /[?&]sslmode=disable(&|$)/;

export type Session = Pick<pg.ClientBase, "query">;

/** A short cause for an error. Its message can quote a row, so that is never shown or logged. */
export function causeOf(error: unknown): string {
  return (
    (error as NodeJS.ErrnoException).code ?? (/timeout/i.test(String(error)) ? "timeout" : "connection lost")
  );
}

export function unavailable(error: unknown): Refusal {
  return refuse("storage-failed", { cause: causeOf(error), retryAfter: 2 });
}

export class Database {
  /** Its host, port and name, for messages. Never its password. */
  readonly name: string;
  readonly #config: pg.ClientConfig;
  readonly #pool: pg.Pool;
  readonly #logger: Logger;
  #isDown = false;

  /** @param patient turns off the query timeout, for jobs such as a migration. */
  constructor(url: string, logger: Logger, patient = false) {
    this.#config = {
      connectionString: driverUrl(url),
      types,
      application_name: "technocore",
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEP_ALIVE_AFTER_MS,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      query_timeout: patient ? undefined : QUERY_TIMEOUT_MS,
    };
    const { host, port, database, ssl } = this.#parseUrl();
    this.name = `the database ${database} on ${host}:${port}`;
    // The driver's default is no TLS, and the server's key is among what would cross the network.
    const isLocal = isLoopback(host) || host.startsWith("/");
    if (!isLocal && !ssl && !WITHOUT_TLS.test(url)) {
      throw new StartupError(
        `${this.name} would be reached without TLS. Add ?sslmode=verify-full to CHAT_DATABASE_URL, or ?sslmode=disable on a network that you trust.`,
      );
    }
    this.#logger = logger;
    // A new connection may lead to a restored copy, and no write may land there before that is noticed.
    // A patient job can run before there is a schema, so `prepareSchema` looks for it.
    const onConnect = (client: pg.ClientBase): unknown => {
      // A broken connection also fails the query that uses it, or is dropped if it was idle.
      client.on("error", () => {});
      return patient || noticeRestore(client);
    };
    this.#pool = new pg.Pool({ ...this.#config, max: POOL_SIZE, pipeline: true, onConnect });
    this.#pool.on("error", () => {});
  }

  newClient(): pg.Client {
    return new pg.Client(this.#config);
  }

  /** Rejects with a refusal that a caller can be given. */
  async read<Row extends pg.QueryResultRow>(
    text: string,
    values: unknown[] = [],
    asArrays = false,
  ): Promise<Row[]> {
    const query = { text, values, rowMode: asArrays ? "array" : undefined };
    return (await this.orRefuse(this.#pool.query<Row>(query))).rows;
  }

  /** Turns a failure into a refusal. It logs once when the database goes away, and once when it is back. */
  async orRefuse<Result>(work: Promise<Result>): Promise<Result> {
    try {
      const result = await work;
      if (this.#isDown) this.#logger.info("the database answers again");
      this.#isDown = false;
      return result;
    } catch (error) {
      if (!this.#isDown) this.#logger.error({ cause: causeOf(error) }, "the database does not answer");
      this.#isDown = true;
      throw unavailable(error);
    }
  }

  /** Lends one connection. If `work` fails, the connection is closed, which also rolls back what it had begun. */
  async withSession<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const client = await this.#pool.connect();
    try {
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  #parseUrl(): pg.Client {
    try {
      // The driver parses the URL here, and reads the files that it names.
      return this.newClient();
    } catch (error) {
      const { code, name } = error as NodeJS.ErrnoException;
      throw new StartupError(
        `cannot use CHAT_DATABASE_URL (${code ?? name}). Check its percent-encoding, and the files in sslrootcert, sslcert and sslkey.`,
      );
    }
  }
}
