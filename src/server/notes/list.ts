import { isPrivate } from "../../protocol/names.ts";
import { formatTimestamp } from "../../protocol/record.ts";
import { formatAge } from "../../protocol/units.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import type { Store } from "../../store/store.ts";
import type { Utf8 } from "../../store/utf8.ts";
import { type Caching, JSON_TYPE, jsonReply, type Reply, streamed, TEXT, textReply } from "../http/reply.ts";
import { carry, type Query } from "../http/target.ts";
import { readLimit, wantsJson } from "../parameters/lenient.ts";
import { strictFlag } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";
import { noteJson } from "./view.ts";

const KEYS_PER_CHUNK = 2000;
const PAGE_KEYS = ["prefix", "limit", "values"];

export function listNotes({ params, query, prefix }: Call, service: Service): Promise<Reply> {
  const ns = checkName(params.ns);
  const path = `${prefix}/kv/${ns}`;
  const json = wantsJson(query);
  const caching = isPrivate(ns) ? "never" : "edge";
  if (query.has("after") || PAGE_KEYS.some((key) => query.has(key)))
    return keyPage(service, ns, path, query, caching);
  return streamed(json ? JSON_TYPE : TEXT, allKeys(service.store, ns, path, json), caching);
}

/** Keys need no escaping, so text and JSON differ only in what surrounds each key. */
async function* allKeys(store: Store, ns: string, path: string, json: boolean): AsyncGenerator<Utf8> {
  const [opening, separator, closing] = json ? [`{"ns":"${ns}","keys":[`, ",", "]}\n"] : ["", "\n", "\n"];
  for (let after = ""; ; ) {
    const keys = await store.listKeys(ns, { prefix: "", after, limit: KEYS_PER_CHUNK });
    const entries = keys.map((key) => (json ? `"${key}"` : `${path}/${key}`)).join(separator);
    const before = after === "" ? opening : entries && separator;
    const isLast = keys.length < KEYS_PER_CHUNK;
    yield (before + entries + (isLast ? closing : "")) as Utf8;
    if (isLast) return;
    after = keys.at(-1) ?? "";
  }
}

async function keyPage(
  { store, clock }: Service,
  ns: string,
  path: string,
  query: Query,
  caching: Caching,
): Promise<Reply> {
  const wantsValues = strictFlag("values", query.get("values"));
  const limit = readLimit(query);
  const found = await store.listKeys(ns, {
    prefix: query.get("prefix") ?? "",
    after: query.get("after") ?? "",
    limit: limit + 1,
  });
  const keys = found.slice(0, limit);
  const nextAfter = found.length > limit ? (keys.at(-1) ?? null) : null;
  const next = nextAfter === null ? [] : [`# next: ${path}?after=${nextAfter}${carry(query, PAGE_KEYS)}`];
  if (!wantsValues) {
    if (wantsJson(query)) return jsonReply({ ns, keys, next_after: nextAfter }, caching);
    return textReply(`${[...keys.map((key) => `${path}/${key}`), ...next].join("\n")}\n`, caching);
  }

  const reads = await Promise.all(keys.map(async (key) => ({ key, read: await store.readNote(ns, key) })));
  const notes = reads.flatMap(({ key, read }) => (read ? { key, read } : []));
  if (wantsJson(query)) {
    const listed = notes.map(({ key, read }) => noteJson(ns, key, read));
    return jsonReply(
      { ns, keys: listed.map(({ key }) => key), notes: listed, next_after: nextAfter },
      "never",
    );
  }
  const lines = notes.map(({ key, read: { note } }) => {
    const end = note.expiresAt === null ? "" : `, expires ${formatTimestamp(note.expiresAt)}`;
    return `${path}/${key} rev ${note.rev} ${formatAge(Math.max(0, clock() - note.writtenAt) / 1000)} ago${end}  ${note.value}`;
  });
  return textReply(`${[UNTRUSTED_BANNER, "", ...lines, ...next].join("\n")}\n`, "never");
}
