import { NAME_PATTERN } from "../../protocol/names.ts";
import { formatTimestamp } from "../../protocol/record.ts";
import type { Json } from "../../protocol/shapes.ts";
import { bodyLine } from "../../protocol/team/compact.ts";
import { MAX_PATHS_PER_REQUEST, normalizePath } from "../../protocol/team/paths.ts";
import { escapeInvisible, quote } from "../../protocol/text.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import { badField, Refusal } from "../../rules/refusals.ts";
import type { Claim } from "../../rules/rows.ts";
import type { InNamespace } from "../../rules/team/claims.ts";
import type { GivenTask, NextTask } from "../../rules/team/tasks.ts";
import { releaseChannel, taskChannel } from "../../store/team/channels.ts";
import { jsonReply, type Reply, textReply } from "../http/reply.ts";
import { allValues, carry } from "../http/target.ts";
import { notHeldFooter, type Wait } from "../load/waiters.ts";
import { bodyOf } from "../notes/view.ts";
import { readWait, wantsJson } from "../parameters/lenient.ts";
import { strictFlag, strictInteger, strictSeconds, strictText } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";
import { checkQueryKeys } from "./parameters.ts";

export const TAKE_PARAMETERS = ["path", "ttl", "wait", "renew", "format"] as const;
export const RELEASE_PARAMETERS = ["path", "format"] as const;
export const REVOKE_PARAMETERS = ["path", "rev", "format"] as const;
export const NEXT_PARAMETERS = ["done", "failed", "rev", "prefix", "ttl", "wait", "format"] as const;

const DEFAULT_TTL_MS = 3_600_000;
const LONGEST_TTL_SECONDS = 365 * 86_400;

export type ClaimJson = Json<"Claims">["claims"][number];

export function claimJson({ path, name, expiresAt, rev, isTask }: Claim): ClaimJson {
  return { path, name, expires: formatTimestamp(expiresAt), rev, task: isTask ? true : undefined };
}

/** A time to the second, which is all that a reader of text needs. */
export const shortTime = (ts: string): string => `${ts.slice(0, 19)}Z`;

export function readPaths({ url }: Call): string[] {
  const given = allValues(url, "path");
  if (given.length > MAX_PATHS_PER_REQUEST)
    throw badField(
      "path",
      `a request takes at most ${MAX_PATHS_PER_REQUEST}. Name a folder, or send several requests.`,
    );
  return given.map((text) => {
    const result = normalizePath(text);
    if ("problem" in result) throw badField("path", `${quote(text)} ${result.problem}.`);
    return result.path;
  });
}

function readActor({ params, caller }: Call): InNamespace {
  return { ns: checkName(params.ns), name: checkName(params.name), by: caller.tokenName };
}

function readTtlAndWait({ query }: Call, { settings }: Service): { ttlMs: number; seconds: number } {
  strictText("wait", query.get("wait"), /^(\d+(\.\d*)?|\.\d+|inf)$/, "a number of seconds");
  return {
    ttlMs: strictSeconds("ttl", query.get("ttl"), LONGEST_TTL_SECONDS) ?? DEFAULT_TTL_MS,
    seconds: readWait(query, settings),
  };
}

function claimsReply(
  { query }: Call,
  claims: Claim[],
  line: (claim: ClaimJson) => string,
  none: string,
): Reply {
  const listed = claims.map(claimJson);
  if (wantsJson(query)) return jsonReply({ claims: listed }, "never");
  return textReply(`${listed.map((claim) => escapeInvisible(line(claim))).join("\n") || none}\n`, "never");
}

export async function takePaths(call: Call, service: Service): Promise<Reply | Wait> {
  const { query, caller } = call;
  const { store } = service;
  checkQueryKeys(query, TAKE_PARAMETERS);
  const actor = readActor(call);
  const paths = readPaths(call);
  const { ttlMs, seconds } = readTtlAndWait(call, service);
  const reply = (claims: Claim[]): Reply =>
    claimsReply(
      call,
      claims,
      ({ path, expires, rev }) => `ok until ${shortTime(expires)} rev ${rev} ${path}`,
      "ok, nothing is held",
    );
  if (strictFlag("renew", query.get("renew"))) {
    if (paths.length > 0 || query.has("ttl"))
      throw badField("renew", "it renews all that the name holds, so it takes no path or ttl.");
    return reply(await store.write({ kind: "renew", ...actor }, caller.client));
  }
  if (paths.length === 0) throw badField("path", "name what to take, as in ?path=src/auth&path=README.md");

  let conflict: Refusal | undefined;
  const attempt = async (): Promise<Reply | undefined> => {
    try {
      return reply(await store.write({ kind: "take", ...actor, paths, ttlMs }, caller.client));
    } catch (error) {
      if (seconds === 0 || !(error instanceof Refusal) || error.data.code !== "path-held") throw error;
      conflict = error;
      return undefined;
    }
  };
  const giveUp = (): never => {
    throw conflict;
  };
  // A claim that runs out wakes the wait too, when upkeep deletes it.
  return (await attempt()) ?? { channels: [releaseChannel(actor.ns)], seconds, look: attempt, giveUp };
}

export async function releasePaths(call: Call, { store }: Service): Promise<Reply> {
  const paths = readPaths(call);
  // Without a path, everything is released. So a key that may have been meant as one is refused.
  checkQueryKeys(call.query, RELEASE_PARAMETERS, paths.length === 0);
  const command = {
    kind: "release",
    ...readActor(call),
    paths: paths.length > 0 ? paths : undefined,
  } as const;
  const released = await store.write(command, call.caller.client);
  return claimsReply(call, released, ({ path }) => `ok released ${path}`, "ok, nothing was held there");
}

export async function revokeClaim(call: Call, { store }: Service): Promise<Reply> {
  const { query, caller } = call;
  checkQueryKeys(query, REVOKE_PARAMETERS);
  const actor = readActor(call);
  const [path, ...others] = readPaths(call);
  if (path === undefined || others.length > 0) throw badField("path", "name the one claim to end.");
  const rev = strictInteger("rev", query.get("rev"));
  if (rev === undefined)
    throw badField("rev", "give the rev of the claim, as the list of claims has it in JSON.");
  const payer = { client: caller.client, roomsPerDay: caller.token?.rateRoomsPerDay };
  const ended = await store.write({ kind: "revoke", ...actor, path, rev, ...payer }, caller.client);
  return claimsReply(call, ended, (claim) => `ok revoked ${claim.path}`, "ok, that claim had already ended");
}

function readSettlement({ url, query }: Call): NextTask["settle"] {
  const given = (["done", "failed"] as const).flatMap((as) => allValues(url, as).map((key) => ({ as, key })));
  const [first] = given;
  if (given.length > 1) throw badField("done", "a request settles one task, with done or with failed.");
  if (!first) return undefined;
  strictText(first.as, first.key, NAME_PATTERN, "the key of a task");
  return { ...first, rev: strictInteger("rev", query.get("rev")) };
}

export async function takeNextTask(call: Call, service: Service): Promise<Reply | Wait> {
  const { query, caller } = call;
  checkQueryKeys(query, NEXT_PARAMETERS);
  const actor = readActor(call);
  const { ttlMs, seconds } = readTtlAndWait(call, service);
  const prefix = strictText("prefix", query.get("prefix"), /^[a-z0-9_-]{0,48}$/, "the start of a key") ?? "";
  const attempt = (settle?: NextTask["settle"]): Promise<GivenTask | null> =>
    service.store.write({ kind: "next", ...actor, prefix, ttlMs, settle }, caller.client);

  const settlement = readSettlement(call);
  const settled = settlement ? `ok ${settlement.as} ${settlement.key}\n` : "";
  const first = await attempt(settlement);
  if (first) return taskReply(call, settled, first);
  if (seconds === 0) return noTaskReply(call, settled);
  return {
    channels: [taskChannel(actor.ns), releaseChannel(actor.ns)],
    seconds,
    async look() {
      const given = await attempt();
      return given ? taskReply(call, settled, given) : undefined;
    },
    giveUp: (notHeld) => noTaskReply(call, settled, { notHeld, seconds }),
  };
}

/** @param settled the line that confirms the task that was settled first, if any. */
function taskReply(
  { params: { ns, name }, query, prefix }: Call,
  settled: string,
  { note, claim }: GivenTask,
): Reply {
  const { path: key, expires, rev } = claimJson(claim);
  const body = bodyOf(note);
  const whenDone = `${prefix}/claims/${ns}/next/${name}?done=${key}&rev=${rev}${carry(query, ["prefix", "ttl", "wait", "format"])}`;
  if (wantsJson(query))
    return jsonReply({ task: { key, value: note.value, expires, rev, body }, when_done: whenDone }, "never");
  const lines = [
    UNTRUSTED_BANNER,
    `task ${key}: ${note.value}`,
    ...(body ? [bodyLine(body.bytes, `${prefix}/kv/${ns}/${key}`)] : []),
    `# yours until ${shortTime(expires)}`,
    `when done: ${whenDone}`,
  ];
  return textReply(`${settled}${lines.join("\n")}\n`, "never");
}

function noTaskReply(
  { query }: Call,
  settled: string,
  quiet?: { notHeld: string | undefined; seconds: number },
): Reply {
  if (wantsJson(query)) return jsonReply({ task: null, wait_held: quiet && !quiet.notHeld }, "never");
  return textReply(
    `${settled}(no free task)\n${notHeldFooter(quiet?.notHeld, quiet?.seconds ?? 0)}`,
    "never",
  );
}
