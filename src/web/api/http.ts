import { tokenToSend, tokenWanted } from "./token.ts";

/** Longer than any wait that the page asks for, so only a dead connection reaches it. */
const TIMEOUT_MS = 40_000;

/** The server said no. The message is its whole body. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string | null;
  readonly retryAfterSeconds: number;

  constructor({ status, headers }: Response, body: string) {
    super(body);
    this.status = status;
    this.code = headers.get("X-Error-Code");
    this.retryAfterSeconds = Number(headers.get("Retry-After")) || 0;
  }
}

/** No answer came, so a write may or may not have landed. */
export class Unreachable extends Error {}

interface Options {
  query?: Record<string, string | number | undefined>;
  /** Makes the request a POST. */
  body?: object;
  signal?: AbortSignal | undefined;
}

/** @param path is relative, so that the page works under any prefix. */
export async function requestText(path: string, { query = {}, body, signal }: Options = {}): Promise<string> {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value).toWellFormed())}`);
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const token = tokenToSend();
  let response: Response;
  let text: string;
  try {
    response = await fetch(search.length > 0 ? `${path}?${search.join("&")}` : path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch (cause) {
    throw new Unreachable("The server cannot be reached.", { cause });
  }
  signal?.throwIfAborted();
  if (response.status === 401 && token === tokenToSend()) tokenWanted.set(true);
  if (!response.ok) throw new Refusal(response, text);
  return text;
}

export async function requestJson<Json>(path: string, options: Options = {}): Promise<Json> {
  return JSON.parse(await requestText(path, { ...options, query: { ...options.query, format: "json" } }));
}
