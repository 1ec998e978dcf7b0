import type { Json } from "../../../protocol/shapes.ts";
import { PathHeldError, TechnocoreError } from "../errors.ts";
import { namespacePlace, notePlace, type Parameters, query, segment } from "../paths.ts";
import { parseReply, type Transport } from "../transport.ts";
import { type WaitOptions, waitFor } from "./waiting.ts";

/** `rev` is a fencing token, and `path` is untrusted. */
export type Claim = Json<"Claims">["claims"][number];
export type SettledTask = NonNullable<Json<"Claims">["done"]>[number];
export type GivenTask = NonNullable<Json<"NextTask">["task"]>;

/** Who acts, and in which namespace. */
export interface Claimant {
  ns: string;
  name: string;
}

export interface TakeOptions extends WaitOptions {
  /** How long the claim lasts unless it is renewed. An hour by default. */
  ttlSeconds?: number | undefined;
}

/** A task as `next` gave it, or just its key. */
export type TaskRef = string | Pick<GivenTask, "key" | "rev">;

export interface NextOptions extends TakeOptions {
  /** Only tasks whose keys start with this. */
  prefix?: string | undefined;
  /** First marks this task as finished. */
  done?: TaskRef | undefined;
  /** First sets this task aside, until its note is rewritten. */
  failed?: TaskRef | undefined;
}

interface ClaimRequest {
  parameters?: Parameters;
  paths?: readonly string[] | undefined;
  waitSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** Every write here leaves the same state if it arrives twice, so each is sent again when no answer comes. */
async function send<Reply>(
  transport: Transport,
  ns: string,
  action: string,
  { parameters, paths = [], waitSeconds, signal }: ClaimRequest,
  member: keyof Reply & string,
): Promise<Reply> {
  const place = namespacePlace(ns);
  const label = place.label.replace("/kv", "/claims");
  const path =
    place.path.replace("/kv", "/claims") +
    action +
    query({ format: "json", ...parameters, wait: waitSeconds }) +
    paths.map((each) => query({ path: each }).replace("?", "&")).join("");
  const kind = action ? "write" : "read";
  const { text } = await transport.send({ kind, path, label, repeatable: true, waitSeconds, signal });
  return parseReply<Reply>(text, label, member);
}

const checkSupported = (transport: Transport, signal?: AbortSignal): Promise<void> =>
  transport.require("claims", "a claim or task", signal);

async function changeClaims(
  transport: Transport,
  { ns, name }: Claimant,
  verb: "take" | "release",
  request: ClaimRequest,
): Promise<Claim[]> {
  const action = `/${verb}/${segment("name", name)}`;
  await checkSupported(transport, request.signal);
  return (await send<Json<"Claims">>(transport, ns, action, request, "claims")).claims;
}

/** Takes all the paths or none. @throws {PathHeldError} if another name holds one when the wait ends. */
export async function takePaths(
  transport: Transport,
  claimant: Claimant,
  paths: readonly string[],
  options: TakeOptions = {},
): Promise<Claim[]> {
  const { ttlSeconds, signal } = options;
  await checkSupported(transport, signal);
  const outcome = await waitFor(transport, options, async (waitSeconds) => {
    const request = { parameters: { ttl: ttlSeconds }, paths, waitSeconds, signal };
    const result = await changeClaims(transport, claimant, "take", request).catch((error) => {
      if (error instanceof PathHeldError) return error;
      throw error;
    });
    return { result, isFound: Array.isArray(result) };
  });
  if (outcome instanceof PathHeldError) throw outcome;
  return outcome;
}

/** Gives up the claims at and below `paths`. Without `paths` that is all of them, and with an empty list none. */
export async function releasePaths(
  transport: Transport,
  claimant: Claimant,
  paths?: readonly string[],
): Promise<Claim[]> {
  return paths?.length === 0 ? [] : changeClaims(transport, claimant, "release", { paths });
}

/** Gives each of the name's claims in the namespace its whole time again. */
export function renewClaims(transport: Transport, claimant: Claimant): Promise<Claim[]> {
  return changeClaims(transport, claimant, "take", { parameters: { renew: true } });
}

/** Who holds what, and which tasks are settled. `paths` narrows it to what overlaps them. */
export async function listClaims(
  transport: Transport,
  ns: string,
  { paths, signal }: Pick<ClaimRequest, "paths" | "signal"> = {},
): Promise<{ claims: Claim[]; done: SettledTask[] }> {
  await checkSupported(transport, signal);
  const all = { claims: [] as Claim[], done: [] as SettledTask[] };
  let cursor: string | undefined;
  do {
    const page = await send<Json<"Claims">>(
      transport,
      ns,
      "",
      { parameters: { cursor }, paths, signal },
      "claims",
    );
    all.claims.push(...page.claims);
    all.done.push(...(page.done ?? []));
    cursor = new URLSearchParams(page.next?.split("?")[1]).get("cursor") ?? undefined;
  } while (cursor !== undefined);
  return all;
}

/** With its claim's revision, a repeated request cannot settle a newer task under the same key. No claim has 0. */
async function findTask(
  transport: Transport,
  { ns, name }: Claimant,
  key: string,
): Promise<Exclude<TaskRef, string>> {
  const note = notePlace(ns, key);
  const { claims } = await listClaims(transport, ns, { paths: [key] });
  const own = claims.find((claim) => claim.name === name && claim.path === key);
  // The server accepts a key that has no note, since a task may have been deleted. Without a claim, it is a slip.
  if (!own) await transport.send({ kind: "read", ...note });
  return { key, rev: own?.rev ?? 0 };
}

/** Settles a task if asked to, and gives the task that the name holds or else the first free one. */
export async function nextTask(
  transport: Transport,
  { ns, name }: Claimant,
  options: NextOptions = {},
): Promise<GivenTask | undefined> {
  const { done, failed, prefix, ttlSeconds, signal } = options;
  if (done && failed) throw new TechnocoreError("one call settles one task. Give done or failed, not both.");
  const action = `/next/${segment("name", name)}`;
  await checkSupported(transport, signal);
  const settled = done ?? failed;
  const { key, rev } =
    (typeof settled === "string" ? await findTask(transport, { ns, name }, settled) : settled) ?? {};
  let settlement: Parameters = { [done === undefined ? "failed" : "done"]: key, rev };
  return waitFor(transport, options, async (waitSeconds) => {
    const request = { parameters: { ...settlement, prefix, ttl: ttlSeconds }, waitSeconds, signal };
    const { task, wait_held } = await send<Json<"NextTask">>(transport, ns, action, request, "task");
    settlement = {};
    return { result: task ?? undefined, isFound: task !== null, waitHeld: wait_held };
  });
}

/** Settles a task and takes no other. */
export async function settleTask(
  transport: Transport,
  claimant: Claimant,
  settlement: Pick<NextOptions, "done" | "failed">,
): Promise<void> {
  // No key starts with a hyphen.
  await nextTask(transport, claimant, { ...settlement, prefix: "-" });
}
