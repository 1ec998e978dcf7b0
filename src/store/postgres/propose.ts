import type { Draft } from "../../rules/draft.ts";
import { commitOf } from "../engine.ts";
import type { CommitFollower, Log } from "./commit-follower.ts";
import { toLogged } from "./commit-log.ts";
import { LONGEST_RESERVATION_MS } from "./commit-procedure.ts";
import type { Session } from "./database.ts";
import { Parameters } from "./parameters.ts";
import type { Change } from "./save.ts";
import { MIGRATIONS } from "./schema.ts";
import type { Fetched, FetchingSource } from "./source.ts";
import { totalsConditions } from "./totals.ts";

const CALL = "CALL technocore.commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, NULL)";

export interface Proposal {
  draft: Draft;
  source: FetchingSource;
  /** Without one, the reads are only checked. */
  change: Change | undefined;
  /** Orders batches by age. */
  ticket: number;
  /** How often this batch has been overtaken, and how long its reading and deciding took. */
  conflicts: number;
  decidingMs: number;
}

/** Other servers wait this long if this one dies with a reservation, so it is only a few times what a retry needs. */
function reservationMs({ conflicts, decidingMs }: Pick<Proposal, "conflicts" | "decidingMs">): number {
  return Math.ceil(Math.min(LONGEST_RESERVATION_MS, (50 + 3 * decidingMs) * (conflicts + 1)));
}

function removesRevisions({ notes, claims }: Draft): boolean {
  let removes = false;
  for (const table of [notes, claims]) table.forEachChange((_, { after }) => (removes ||= !after));
  return removes;
}

function stillHoldsSql({ draft, source }: Proposal, parameters: Parameters): string {
  const conditions = [...source.conditions(parameters), ...totalsConditions(draft, parameters)];
  // Two servers may give the same revision to different keys, which is harmless. But a key that another has written and
  // deleted meanwhile looks unchanged, and its revision would not grow. `$3` is the last commit that deleted one.
  if (draft.totals.lastRev !== draft.totalsBefore.lastRev) conditions.push(`$3 <= ${source.version}`);
  return `SELECT ${conditions.join(" AND ")}`;
}

/**
 * Commits a batch unless what it has read has changed, and tells the follower of that commit and all before it.
 * @returns the same reads afresh, if it was not committed.
 */
export async function propose(
  session: Session,
  follower: CommitFollower,
  proposal: Proposal,
): Promise<Fetched | undefined> {
  const { draft, source, change, ticket } = proposal;
  const commit = commitOf(draft);
  const reads = new Parameters();
  let reply: { fresh: Fetched } | Omit<Log, "after"> | undefined;
  const call = async (after: number): Promise<Log | undefined> => {
    const values = [
      ...[MIGRATIONS.length, source.isConsistent ? source.version : null, after],
      ...[follower.sender, ticket, reservationMs(proposal)],
      ...[stillHoldsSql(proposal, reads), source.fetchAgainSql(reads), reads.values],
      ...[change?.sql, change?.values, JSON.stringify(toLogged(commit)), removesRevisions(draft)],
    ];
    reply = (await session.query(CALL, values)).rows[0].reply;
    if (!reply || "fresh" in reply) return undefined;
    return change
      ? { after, version: reply.version + 1, commits: [...reply.commits, commit] }
      : { after, ...reply };
  };
  // With a reply, the commit is durable even if following it fails. The follower then drops the caches before the next read.
  await follower.follow(call).catch((error) => reply ?? Promise.reject(error));
  return reply && "fresh" in reply ? reply.fresh : undefined;
}

/** Waits for the next commit to be free, reserves it, and then fetches what a source lacks. */
export async function reserve(
  session: Session,
  { source, ticket, decidingMs }: Pick<Proposal, "source" | "ticket" | "decidingMs">,
): Promise<Fetched> {
  const reads = new Parameters();
  const values = [
    ...[MIGRATIONS.length, null, null, null, ticket, reservationMs({ conflicts: 0, decidingMs })],
    ...["SELECT false", source.fetchSql(reads), reads.values],
    ...[null, null, null, null],
  ];
  return (await session.query(CALL, values)).rows[0].reply.fresh;
}
