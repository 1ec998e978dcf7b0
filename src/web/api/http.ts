import { UnexpectedReplyError } from "../../client/core/errors.ts";
import type { FetchLike } from "../../client/core/exchange.ts";
import { query as formatQuery, type Parameters } from "../../client/core/paths.ts";
import { Transport } from "../../client/core/transport.ts";
import { type Cursors, readNews } from "../../client/core/watch.ts";
import { parseObject } from "../../protocol/json.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { PUBLIC_URL } from "../state/address.ts";
import { activeToken, refusedTokens, tokenWanted } from "./token.ts";
import { setWarning } from "./warnings.ts";

/** How late an answer may be before the user is told. */
const PATIENCE_MS = 4000;

async function fetchWithToken(url: string, init: RequestInit, token: string): Promise<Response> {
  const headers = new Headers(init.headers);
  if (token) headers.set("authorization", `Bearer ${token}`);
  const request = Symbol();
  const waitMs = Number(new URL(url).searchParams.get("wait")) * 1000;
  const timer = setTimeout(() => setWarning(request, "The server is slow to answer…"), waitMs + PATIENCE_MS);
  try {
    // A redirect comes from a sign-in portal. If it were an error, it would look like a dead link.
    return await fetch(url, { ...init, headers, cache: "no-store", redirect: "manual" });
  } finally {
    clearTimeout(timer);
    setWarning(request);
  }
}

/** A 401 that is a web page comes from a proxy, for which no token of this server helps. */
const wantsToken = ({ status, headers }: Response): boolean =>
  status === 401 && !headers.get("content-type")?.includes("html");

/** After a 401 it goes on to the next token, and at last to none, which a server that is now open takes. */
const fetchImpl: FetchLike = async (url, init) => {
  const token = activeToken.value;
  const response = await fetchWithToken(url, init, token);
  if (!wantsToken(response)) return response;
  if (token) refusedTokens.set([...new Set([...refusedTokens.value, token])]);
  if (activeToken.value !== token) return fetchImpl(url, init);
  tokenWanted.set("needed");
  return response;
};

/** It neither paces nor retries, because `follow` does both for each kind of read and shows failures. */
export let transport = createTransport(fetchImpl);
// A transport remembers what the server has said of its token.
activeToken.subscribe(() => {
  transport = createTransport(fetchImpl);
});

function createTransport(fetchImpl: FetchLike): Transport {
  const pace = { minReadIntervalMs: 0, minWriteIntervalMs: 0, maxRetries: 0 };
  return new Transport({ origin: PUBLIC_URL, token: () => "", fetchImpl, ...pace });
}

export async function acceptsToken(token: string): Promise<boolean> {
  const { status } = await createTransport((url, init) => fetchWithToken(url, init, token)).send({
    kind: "read",
    path: "/rooms?limit=1&format=json",
    label: "this request",
    isDone: (answer) => answer.status === 401,
  });
  return status !== 401;
}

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
  const json = parseObject(
    await requestText(path, { ...options, query: { ...options.query, format: "json" } }),
  );
  if (!json) throw new UnexpectedReplyError("the reply is not JSON");
  return json as Json;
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
