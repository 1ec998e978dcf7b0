import { TechnocoreError, UnexpectedReplyError, UnreachableError } from "./errors.ts";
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

export interface FailedAttempt {
  error: Error;
  /** 0 if no answer came. */
  status: number;
  mayHaveLanded: boolean;
  canRetry: boolean;
  retryAfterMs?: number;
}

const BEFORE_CONNECTING = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const BAD_TLS = /CERT|_SIGNATURE$|^ERR_SSL_WRONG_VERSION_NUMBER$|^EPROTO$/;

/** Works out why a request failed. `fetch` keeps the real error in `cause`. */
export function classifyFailure(
  cause: unknown,
  origin: string,
  label: string,
  attempts: number,
): FailedAttempt {
  // A `fetchImpl` of ours has refused to send the request, and says why.
  if (cause instanceof TechnocoreError)
    return { error: cause, status: 0, mayHaveLanded: false, canRetry: false };
  const { name, message, code, syscall } = ((cause as Error | undefined)?.cause ?? cause ?? {}) as Record<
    string,
    unknown
  >;
  // This error and "bad port", which is a port that the Fetch standard blocks, have no code.
  if (message === "unexpected redirect") {
    const error = new UnexpectedReplyError(`the answer for ${label} is a redirect, not a Technocore reply`);
    return { error, status: 0, mayHaveLanded: false, canRetry: false };
  }
  const reason =
    name === "TimeoutError"
      ? "timed out"
      : message === "bad port"
        ? message
        : String(code ?? "connection failed");
  const isPermanent = reason === "bad port" || BAD_TLS.test(reason);
  const neverSent = isPermanent || BEFORE_CONNECTING.test(reason) || syscall === "connect";
  const remedy =
    reason === "ECONNREFUSED"
      ? 'Start a server with "technocore serve", or name one with TECHNOCORE_URL.'
      : "Check the server's URL and the network.";
  const problem = `cannot reach ${origin} (${reason}): failed after ${attempts} attempts. ${remedy}`;
  const error = new UnreachableError(problem, { cause });
  return { error, status: 0, mayHaveLanded: !neverSent, canRetry: !isPermanent };
}
