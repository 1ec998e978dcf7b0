import { randomUUID } from "node:crypto";
import { type Bucket, DAY_MS, type Rate, tokensAt } from "../../rules/token-bucket.ts";
import type { SharedBudgets } from "../types.ts";
import { gather } from "./coalesce.ts";
import type { Database, Session } from "./database.ts";

/** A server that has not been heard of for this long no longer counts. */
const ALIVE_FOR_MS = 5000;
const STALE_ROWS_PER_SWEEP = 50_000;
const DATABASE_NOW = "(extract(epoch FROM now()) * 1000)::bigint";

export const LIVE_SERVERS = `SELECT count(*) FROM technocore.scratch WHERE key BETWEEN 'server ' AND 'server ~' AND json::bigint > ${DATABASE_NOW}`;

const UPSERT = "ON CONFLICT (key) DO UPDATE SET json = excluded.json, until = excluded.until";

// Every server locks the rows in the order of their keys, which rules out a deadlock.
const SWAP = `INSERT INTO technocore.scratch SELECT * FROM json_populate_recordset(NULL::technocore.scratch, $1) ORDER BY key
  ${UPSERT} WHERE scratch.json = $2::jsonb ->> scratch.key RETURNING key`;

interface Swap {
  key: string;
  seen: string | undefined;
  json: string;
  until: number;
}

export class PostgresBudgets implements SharedBudgets {
  servers = 1;
  readonly #database: Database;
  readonly #id = `server ${randomUUID()}`;
  /** All clients that need tokens at the same moment share these two queries, and so one connection. */
  readonly #load = gather(async (keys: string[]) => {
    const sql = "SELECT key, json FROM technocore.scratch WHERE key = ANY($1)";
    return new Map(await this.#database.read<[string, string]>(sql, [keys], true));
  });
  readonly #swap = gather(async (swaps: Swap[]) => {
    const byKey = new Map(swaps.map((swap) => [swap.key, swap]));
    const seen = Object.fromEntries(Array.from(byKey, ([key, swap]) => [key, swap.seen]));
    const values = [JSON.stringify([...byKey.values()]), JSON.stringify(seen)];
    const won = await this.#database.read<[string]>(SWAP, values, true);
    return new Set(won.map(([key]) => byKey.get(key)));
  });

  constructor(database: Database) {
    this.#database = database;
  }

  /** This is a compare-and-set and holds no lock between statements, so a server that freezes blocks no other. */
  async take(
    name: string,
    rate: Rate,
    wanted: number,
    now: number,
  ): Promise<{ taken: number; left: Bucket }> {
    const key = `budget ${name}`;
    for (;;) {
      const seen = (await this.#load(key)).get(key);
      const bucket: Bucket | undefined = seen && JSON.parse(seen);
      const tokens = tokensAt(bucket, rate, now);
      const taken = Math.min(wanted, Math.floor(tokens));
      // A server whose clock is behind must not move the bucket's time back, or the same seconds would refill it
      // twice.
      const isSkew = bucket && bucket.at > now && bucket.at - now < rate.periodMs;
      const left = { tokens: tokens - taken, at: isSkew ? bucket.at : now };
      const swap = { key, seen, json: JSON.stringify(left), until: left.at + rate.periodMs };
      if (taken === 0 || (await this.#swap(swap)).has(swap)) return { taken, left };
    }
  }

  /** Records that this server is alive, counts the others, and deletes expired rows of `scratch`. */
  async beat(session: Session, now: number): Promise<void> {
    // A server's row is kept for a day, so that an outage or a skewed clock does not make servers delete each
    // other's.
    const stale = `SELECT key FROM technocore.scratch WHERE until < $2 AND key <> $1 LIMIT ${STALE_ROWS_PER_SWEEP} FOR UPDATE SKIP LOCKED`;
    const sql = `WITH alive AS (INSERT INTO technocore.scratch VALUES ($1, ${DATABASE_NOW} + ${ALIVE_FOR_MS}, $2::bigint + ${DAY_MS}) ${UPSERT}),
      swept AS (DELETE FROM technocore.scratch WHERE key = ANY(ARRAY(${stale})))
      ${LIVE_SERVERS} AND key <> $1`;
    this.servers = 1 + (await session.query(sql, [this.#id, now])).rows[0].count;
  }

  async leave(): Promise<void> {
    await this.#database.read("DELETE FROM technocore.scratch WHERE key = $1", [this.#id]);
  }
}
