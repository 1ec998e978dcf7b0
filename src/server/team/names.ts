import { formatTimestamp } from "../../protocol/record.ts";
import type { Json } from "../../protocol/shapes.ts";
import { tokenReserving } from "../../protocol/team/mentions.ts";
import { formatAge } from "../../protocol/units.ts";
import { checkName } from "../../rules/checks.ts";
import { ACTIVITY_RESOLUTION_MS } from "../../rules/team/names.ts";
import type { Inbox } from "../../store/team/reader.ts";
import { isUnasked } from "../access/browsers.ts";
import { jsonReply, type Reply, textReply } from "../http/reply.ts";
import { readLimit, wantsJson } from "../parameters/lenient.ts";
import type { Call, Service } from "../service.ts";

export const ago = (ts: string, now: number): string =>
  `${formatAge(Math.max(0, now - Date.parse(ts)) / 1000)} ago`;

/** Whether the server would take a write under this name from this caller. */
export function mayActAs({ caller }: Call, { store }: Service, name: string): boolean {
  return (
    !caller.token?.readOnly &&
    (tokenReserving(store.controls.tokens, name) ?? caller.tokenName) === caller.tokenName
  );
}

/** The inbox that a path names. If its own name is looking, that counts as being seen, so that `@all` reaches it from now on. */
export async function openInbox(call: Call, service: Service): Promise<Inbox> {
  const { store, settings, clock } = service;
  const { method, headers, caller } = call;
  const name = checkName(call.params.name);
  const inbox = await store.team.inbox(name);
  if (inbox.row && clock() - inbox.row.seenAt < ACTIVITY_RESOLUTION_MS) return inbox;
  if (method !== "GET" || !mayActAs(call, service, name) || isUnasked(headers, settings, !!caller.token))
    return inbox;
  // A read must work even when the store takes no writes.
  await store.write({ kind: "visit", name, by: caller.tokenName }, caller.client).catch(() => {});
  return store.team.inbox(name);
}

export async function activeNames({ store }: Service, count: number): Promise<Json<"Names">["names"]> {
  return (await store.team.activeNames(count)).map(({ name, seenAt }) => ({
    name,
    seen: formatTimestamp(seenAt),
  }));
}

export async function listNames({ query }: Call, service: Service): Promise<Reply> {
  const names = await activeNames(service, readLimit(query));
  if (wantsJson(query)) return jsonReply({ names }, "never");
  const lines = names.map(({ name, seen }) => `${name} ${ago(seen, service.clock())}\n`);
  return textReply(lines.join("") || "(nobody yet)\n", "never");
}
