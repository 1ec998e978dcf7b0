import { isPrivate } from "../../protocol/names.ts";
import { EVERYONE } from "../../protocol/team/mentions.ts";
import type { KeyRange } from "../../rules/draft.ts";
import { retentionMs } from "../../rules/limits.ts";
import { type Claim, type Name, noteId } from "../../rules/rows.ts";
import { selectList } from "../columns.ts";
import type { Queries } from "../engine.ts";
import type { StoreOptions } from "../types.ts";
import { blobToUtf8, type Utf8 } from "../utf8.ts";
import { IN_KEY_RANGE, LIMIT_COUNT, overRecords, type Values } from "./dialect.ts";

/** Counting costs by the message, so it stops here. */
export const MAX_COUNTED_UNREAD = 10_000;

/** Whose inbox to read. A name that was never seen has no row, and gets nothing through `@all`. */
export interface Inbox {
  name: string;
  row: Name | undefined;
}

/** The positions between these two. */
export interface FeedRange {
  after: number;
  before: number;
}

/** Up to `count` records of the feed or of an inbox, from one end of a range. */
export interface FeedSelection extends FeedRange {
  inbox?: Inbox | undefined;
  count: number;
  newestFirst: boolean;
}

export type KeyedClaim = Claim & { key: string };

/** Reads what only a team server has. Every read is a range of an index, so none of it is cached. */
export class TeamReader {
  readonly #queries: Queries;
  readonly #options: StoreOptions;
  readonly #schema: string;

  constructor(queries: Queries, options: StoreOptions) {
    this.#queries = queries;
    this.#options = options;
    this.#schema = queries.dialect.schema;
  }

  /** A line for each record, in the order of the selection: its position, its room and its stored line, with spaces between. */
  async feed({ inbox, after, before, count, newestFirst }: FeedSelection): Promise<Utf8> {
    const { dialect } = this.#queries;
    const order = `ORDER BY 1 ${newestFirst ? "DESC" : "ASC"} ${LIMIT_COUNT}`;
    const isSelected = inbox
      ? `record.position IN (${this.#inboxPositions()} ${order})`
      : `record.position > :after AND record.position < :before AND (${dialect.roomId} > 0 OR at > :expiredUntil)`;
    const room = `(SELECT key FROM ${this.#schema}.rooms WHERE rooms.id = ${dialect.roomId})`;
    const entries = overRecords(
      dialect,
      (from) =>
        `SELECT record.position, record.position || ' ' || ${room} || ' ' || line AS entry FROM ${from} WHERE ${isSelected}`,
    );
    const [row] = await this.#select<{ lines: Uint8Array | null }>(
      `SELECT ${dialect.joinLines("entry")} AS lines FROM (${entries} ${order}) AS entries`,
      { ...this.#positions(inbox, after, before), count },
    );
    return blobToUtf8(row?.lines);
  }

  /** The bodies in a range of the feed, as JSON strings with line breaks between. */
  async feedBodies({ after, before }: FeedRange): Promise<Utf8> {
    const { dialect } = this.#queries;
    const bodies = overRecords(
      dialect,
      (from) => `SELECT body FROM ${from} WHERE record.position > :after AND record.position < :before`,
    );
    const [row] = await this.#select<{ lines: Uint8Array | null }>(
      `SELECT ${dialect.joinLines("body")} AS lines FROM (${bodies}) AS bodies`,
      { after, before },
    );
    return blobToUtf8(row?.lines);
  }

  async inbox(name: string): Promise<Inbox> {
    return { name, row: await this.#queries.row("names", name) };
  }

  async countUnread(inbox: Inbox): Promise<number> {
    const [row] = await this.#select<{ count: number }>(
      `SELECT count(*) AS count FROM (${this.#inboxPositions()} ORDER BY 1 LIMIT ${MAX_COUNTED_UNREAD}) AS unread`,
      this.#positions(inbox, inbox.row?.acknowledged ?? 0, Number.MAX_SAFE_INTEGER),
    );
    return row?.count ?? 0;
  }

  /** A record's body, as a JSON string. */
  async recordBody(room: string, seq: number): Promise<string | undefined> {
    const { dialect } = this.#queries;
    const roomId = (await this.#queries.row("rooms", room))?.id ?? 0;
    const sql = overRecords(dialect, (from) => `SELECT body FROM ${from} WHERE ${dialect.isRecord}`);
    return (await this.#select<{ body: string | null }>(sql, { roomId, seq }))[0]?.body ?? undefined;
  }

  /** The body of one revision of a note, as a JSON string. */
  async noteBody(ns: string, key: string, rev: number): Promise<string | undefined> {
    const row = await this.#queries.row("noteBodies", noteId(ns, key));
    return row?.rev === rev ? row.json : undefined;
  }

  /** The live claims in a range of keys. */
  claims(range: KeyRange, count: number): Promise<KeyedClaim[]> {
    return this.#liveClaims(IN_KEY_RANGE, { ...range, count });
  }

  /** One name's live claims, tasks first. */
  async claimsOf(name: string, count: number): Promise<KeyedClaim[]> {
    const kinds = [1, 0].map((isTask) =>
      this.#liveClaims("name = :name AND is_task = :isTask", { name, isTask, count }),
    );
    return (await Promise.all(kinds)).flat().slice(0, count);
  }

  async claim(key: string): Promise<KeyedClaim | undefined> {
    const claim = await this.#queries.row("claims", key);
    return claim && claim.expiresAt > this.#options.clock() ? { ...claim, key } : undefined;
  }

  /** The tasks in a range of note ids that are done or failed. */
  settledTasks(range: KeyRange, count: number): Promise<{ key: string; task: string; name: string }[]> {
    const withState = (state: string): string =>
      `SELECT key, task, given_to AS name FROM ${this.#schema}.notes
       WHERE task = '${state}' AND ${IN_KEY_RANGE} AND (expires_at IS NULL OR expires_at > :now)`;
    return this.#select(`${withState("done")} UNION ALL ${withState("failed")} ORDER BY 1 ${LIMIT_COUNT}`, {
      ...range,
      count,
      now: this.#options.clock(),
    });
  }

  /** The names that were active last, latest first. */
  activeNames(count: number): Promise<{ name: string; seenAt: number }[]> {
    return this.#select(
      `SELECT key AS name, seen_at AS "seenAt" FROM ${this.#schema}.names WHERE seen_at > 0 ORDER BY seen_at DESC ${LIMIT_COUNT}`,
      { count },
    );
  }

  /** The namespaces after a name that are not private, and that have a note which is not. */
  async namespaces(after: string, count: number): Promise<string[]> {
    const listed: string[] = [];
    // Nearly all private names start with p-, and that range is skipped without being read.
    for (const range of [
      { first: `${after} `, end: "p-" },
      { first: after < "p." ? "p." : `${after} `, end: "~" },
    ]) {
      for (let hasMore = true; hasMore && listed.length < count; ) {
        const rows = await this.#select<{ key: string }>(
          `SELECT key FROM ${this.#schema}.namespaces WHERE ${IN_KEY_RANGE} AND EXISTS (
             SELECT 1 FROM ${this.#schema}.notes WHERE notes.key > namespaces.key || '/' AND notes.key < namespaces.key || '0'
           ) ORDER BY key ${LIMIT_COUNT}`,
          { ...range, count },
        );
        listed.push(...rows.map(({ key }) => key).filter((ns) => !isPrivate(ns)));
        hasMore = rows.length === count;
        range.first = `${rows.at(-1)?.key} `;
      }
    }
    return listed.slice(0, count);
  }

  async tokenUses(): Promise<Map<string, number>> {
    const sql = `SELECT key, used_at FROM ${this.#schema}.token_uses`;
    return new Map(
      (await this.#select<{ key: string; used_at: number }>(sql, {})).map((row) => [row.key, row.used_at]),
    );
  }

  #liveClaims(condition: string, values: Values): Promise<KeyedClaim[]> {
    return this.#select(
      `SELECT key, ${selectList("claims")} FROM ${this.#schema}.claims
       WHERE ${condition} AND expires_at > :now ORDER BY key ${LIMIT_COUNT}`,
      { ...values, now: this.#options.clock() },
    );
  }

  #inboxPositions(): string {
    const entries = `SELECT position FROM ${this.#schema}.inbox_entries
      WHERE position < :before AND (ephemeral_at IS NULL OR ephemeral_at > :expiredUntil)`;
    return `${entries} AND name = :name AND position > :after
      UNION ${entries} AND name = '${EVERYONE}' AND position > :everyoneAfter AND (writer IS NULL OR writer <> :name)`;
  }

  #positions(inbox: Inbox | undefined, after: number, before: number): Values {
    const { clock, limits } = this.#options;
    return {
      name: inbox?.name ?? "",
      after,
      before,
      everyoneAfter: Math.max(after, inbox?.row?.firstPosition ?? before),
      expiredUntil: Math.max(-1, clock() - retentionMs(limits.ephemeralTtlSeconds)),
    };
  }

  async #select<Row>(sql: string, values: Values): Promise<Row[]> {
    return (await this.#queries.select(sql, values)) as Row[];
  }
}
