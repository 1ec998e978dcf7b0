import type { FetchLike } from "../../client/core/exchange.ts";
import { query as formatQuery, type Parameters } from "../../client/core/paths.ts";
import { Transport } from "../../client/core/transport.ts";
import { type Cursors, readNews } from "../../client/core/watch.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { PUBLIC_URL } from "../state/address.ts";
import { tokenToSend, tokenWanted } from "./token.ts";

const fetchImpl: FetchLike = async (url, init) => {
  const token = tokenToSend();
  const response = await fetch(url, { ...init, cache: "no-store" });
  if (response.status === 401 && token === tokenToSend()) tokenWanted.set(true);
  return response;
};

/** It neither paces nor retries, because `follow` does both for each kind of read and shows failures. */
export const transport = new Transport({
  origin: PUBLIC_URL,
  token: tokenToSend,
  fetchImpl,
  minReadIntervalMs: 0,
  minWriteIntervalMs: 0,
  maxRetries: 0,
});

interface Options {
  query?: Parameters;
  /** Makes the request a POST. */
  body?: object;
  signal?: AbortSignal;
}

export async function requestText(path: string, { query = {}, body, signal }: Options = {}): Promise<string> {
  const request = { path: `/${path}${formatQuery(query)}`, label: "this request", body, signal };
  return (await transport.send({ kind: body ? "write" : "read", ...request })).text;
}

export async function requestJson<Json>(path: string, options: Options = {}): Promise<Json> {
  return JSON.parse(await requestText(path, { ...options, query: { ...options.query, format: "json" } }));
}

/** Waits for any of the rooms or notes to move past its cursor. A room's messages are not needed, only its head. */
export function watch(
  kind: "rooms" | "notes",
  cursors: (readonly [target: string, cursor: number])[],
  { waitSeconds, signal }: { waitSeconds?: number; signal?: AbortSignal },
): ReturnType<typeof readNews> {
  const only = (wanted: typeof kind): Cursors => new Map(kind === wanted ? cursors : []);
  return readNews(transport, only("rooms"), only("notes"), { limit: 1, waitSeconds, signal });
}

/** Unlike a plain read, this gives an absent note as revision 0 rather than as an error. */
export async function readNote(ns: string, key: string, signal?: AbortSignal): Promise<NoteJson> {
  const { notes } = await watch("notes", [[`${ns}/${key}`, 0]], { signal });
  return notes[0] ?? { ns, key, value: null, rev: 0 };
}
