import type { Json } from "../../../protocol/shapes.ts";
import { MAX_LIMIT } from "../../../protocol/wire.ts";
import { type Place, query, segment } from "../paths.ts";
import type { Transport } from "../transport.ts";

/** A name's unread messages and claims, who was active, the busiest rooms and the namespaces. Texts are untrusted. */
export type Start = Json<"Start">;
export type ActiveName = Json<"Names">["names"][number];

const startPlace = (name: string): Place => ({ path: `/start/${segment("name", name)}`, label: "/start" });

export async function readStart(transport: Transport, name: string): Promise<Start> {
  const { path, label } = startPlace(name);
  await transport.require("start", "an overview");
  return transport.readJson<Start>({ path: `${path}?format=json`, label }, "unread");
}

/** Who was active, latest first. */
export async function listNames(transport: Transport, signal?: AbortSignal): Promise<ActiveName[]> {
  await transport.require("start", "listing names", signal);
  const request = { path: `/names?format=json&limit=${MAX_LIMIT}`, label: "/names", signal };
  return (await transport.readJson<Json<"Names">>(request, "names")).names;
}

/** The namespaces that are not private, in order. */
export async function listNamespaces(transport: Transport): Promise<string[]> {
  await transport.require("start", "listing namespaces");
  const namespaces: string[] = [];
  let after: string | undefined;
  do {
    const path = `/kv${query({ format: "json", limit: MAX_LIMIT, after })}`;
    const page = await transport.readJson<Json<"Namespaces">>({ path, label: "/kv" }, "namespaces");
    namespaces.push(...page.namespaces);
    after = page.next_after ?? undefined;
  } while (after !== undefined);
  return namespaces;
}
