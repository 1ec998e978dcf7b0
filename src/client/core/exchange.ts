import { timeoutSignal } from "./timers.ts";

/** As much of `fetch` as the client needs. A stand-in may leave out `headers`. */
export type FetchLike = (
  url: string,
  init: {
    method: string;
    redirect: "error";
    headers: Record<string, string>;
    body?: string;
    signal?: AbortSignal;
  },
) => Promise<{
  ok: boolean;
  status: number;
  text(): Promise<string>;
  headers?: { get(name: string): string | null };
}>;

export interface HttpResponse {
  status: number;
  text: string;
  header(name: string): string | undefined;
}

export interface Outgoing {
  url: string;
  /** The access token, or an empty string. */
  token: string;
  /** With a body, the request is a POST. */
  body: string | undefined;
  /** 0 means no timeout. */
  timeoutMs: number;
  signal: AbortSignal | undefined;
}

/** One request and its whole answer, within one deadline. */
export function exchange(
  fetchImpl: FetchLike,
  { url, token, body, timeoutMs, signal }: Outgoing,
): Promise<HttpResponse> {
  const stop =
    timeoutMs > 0 || signal ? timeoutSignal(timeoutMs > 0 ? timeoutMs : Infinity, signal) : undefined;
  const send = async (): Promise<HttpResponse> => {
    const response = await fetchImpl(url, {
      method: body === undefined ? "GET" : "POST",
      redirect: "error",
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
      },
      ...(body !== undefined && { body }),
      ...(stop && { signal: stop.signal }),
    });
    return {
      status: response.status,
      text: await response.text(),
      header: (name) => response.headers?.get(name) ?? undefined,
    };
  };

  return new Promise((resolve, reject) => {
    stop?.signal.throwIfAborted();
    // A caller's `fetchImpl` may ignore its signal, so an abort rejects here too.
    stop?.signal.addEventListener("abort", () => reject(stop.signal.reason));
    send().then(resolve, reject).finally(stop?.clear);
  });
}

export interface Failure {
  /** A word for the cause that is safe to show. */
  reason: string;
  neverSent: boolean;
  /** Whether trying again cannot help. */
  isPermanent: boolean;
}

const BEFORE_CONNECTING = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const BAD_TLS = /CERT|_SIGNATURE$|^ERR_SSL_WRONG_VERSION_NUMBER$|^EPROTO$/;

/** Works out why a request failed. `fetch` keeps the real error in `cause`. */
export function classifyFailure(error: unknown): Failure {
  const root = ((error as Error | undefined)?.cause ?? error ?? {}) as Error & {
    code?: string;
    syscall?: string;
  };
  if (root.name === "TimeoutError") return { reason: "timed out", neverSent: false, isPermanent: false };
  // These two errors have no code. "bad port" is a port that the Fetch standard blocks.
  if (root.message === "unexpected redirect" || root.message === "bad port") {
    return { reason: root.message, neverSent: true, isPermanent: true };
  }
  const code = String(root.code ?? "connection failed");
  const isPermanent = BAD_TLS.test(code);
  return {
    reason: code,
    neverSent: isPermanent || BEFORE_CONNECTING.test(code) || root.syscall === "connect",
    isPermanent,
  };
}
