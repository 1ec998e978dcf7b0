import { parseObject } from "../../protocol/json.ts";
import type { ErrorDetails, Feature } from "../../protocol/wire.ts";
import {
  ConflictError,
  PathHeldError,
  RateLimitedError,
  type RefusalFacts,
  RefusedError,
  UnexpectedReplyError,
  UnreachableError,
  UnsupportedError,
  WriteMayHaveLandedError,
} from "./errors.ts";
import {
  classifyFailure,
  exchange,
  type FailedAttempt,
  type FetchLike,
  type HttpResponse,
} from "./exchange.ts";
import { type Pace, Pacer, paceOfBudget } from "./pacer.ts";
import { INFO_PATH, parseServerInfo, type ServerInfo } from "./server-info.ts";
import { pause } from "./timers.ts";

export interface RequestOptions {
  fetchImpl?: FetchLike | undefined;
  /** The least time between two reads. By default, whatever the server's published budget allows. */
  minReadIntervalMs?: number | undefined;
  minWriteIntervalMs?: number | undefined;
  /** For each attempt, on top of any wait. 20000 by default; 0 is none. */
  requestTimeoutMs?: number | undefined;
  /** Attempts after the first. 3 by default. */
  maxRetries?: number | undefined;
  /** The first delay between attempts, which then doubles. 2000 by default. */
  retryBaseMs?: number | undefined;
}

export interface Endpoint {
  origin: string;
  /** Gives the access token for each request, or an empty string for none. */
  token(): string;
  /** What the server publishes, if the caller already knows. */
  knownInfo?: ServerInfo | undefined;
  /** Reads a refusal that has no `X-Error-Details`. */
  parseRefusal?(response: HttpResponse): RefusalFacts;
}

/** A response. Its `facts` are empty unless it is a refusal. */
export interface Answer extends HttpResponse {
  facts: RefusalFacts;
}

export type AttemptOptions = Pick<Request, "signal" | "maxRetries">;

export interface Request {
  /** `free` is a document, which no budget counts. */
  kind: "read" | "write" | "free";
  /** With its query. */
  path: string;
  /** The path as errors show it, with private names hidden. */
  label: string;
  /** With a body, the request is a POST. */
  body?: object;
  /** For a write: whether sending it twice stores it at most once. */
  repeatable?: boolean;
  /** Goes ahead of the requests that wait for their turn. */
  urgent?: boolean;
  /** Recognises a refusal that counts as success. */
  isDone?: (answer: Answer) => boolean;
  waitSeconds?: number;
  maxRetries?: number;
  signal?: AbortSignal;
}

const MAX_BACKOFF_MS = 30_000;
/** A server that asks for a longer pause gets an error, not a program that seems to hang. */
const MAX_RETRY_AFTER_MS = 120_000;
/** For a server that publishes no budgets. */
const CAUTIOUS_INTERVAL_MS = { read: 600, write: 2500 };
const RETRIED_STATUSES = [429, 502, 503, 504];
const NO_INFO = parseServerInfo("");

export class Transport {
  readonly origin: string;
  readonly #options: Endpoint & RequestOptions;
  readonly #pacers: Partial<Record<Request["kind"], Pacer>>;
  #info: ServerInfo | undefined;
  #pendingInfo: Promise<ServerInfo> | undefined;

  constructor(options: Endpoint & RequestOptions) {
    this.origin = options.origin;
    this.#options = options;
    this.#info = options.knownInfo;
    this.#pacers = {
      read: this.#pacer("read", options.minReadIntervalMs),
      write: this.#pacer("write", options.minWriteIntervalMs),
    };
  }

  get hasToken(): boolean {
    return this.#options.token() !== "";
  }

  /** Throws unless the server accepts the request. */
  async send(request: Request): Promise<Answer> {
    const { kind, label, repeatable, signal } = request;
    const { maxRetries = 3, retryBaseMs = 2000 } = this.#options;
    let inDoubt = false;
    for (let attempts = 1; ; attempts++) {
      await this.#pacers[kind]?.turn(signal, request.urgent);
      const outcome = await this.#attempt(request, attempts);
      if (!("error" in outcome)) return outcome;

      const { error, status, canRetry, retryAfterMs } = outcome;
      inDoubt ||= kind === "write" && outcome.mayHaveLanded;
      const delayMs = retryAfterMs ?? Math.min(retryBaseMs * 2 ** (attempts - 1), MAX_BACKOFF_MS);
      const isLast = attempts > (request.maxRetries ?? maxRetries) || delayMs > MAX_RETRY_AFTER_MS;
      if (!canRetry || isLast || (inDoubt && !repeatable)) {
        if (!inDoubt) throw error;
        throw new WriteMayHaveLandedError(label, status, attempts, {
          cause: status === 0 ? error.cause : error,
        });
      }
      await pause(delayMs, signal);
    }
  }

  /** Reads JSON that must have the given member. */
  async readJson<Json>(request: Omit<Request, "kind">, member: keyof Json & string): Promise<Json> {
    return parseReply((await this.send({ kind: "read", ...request })).text, request.label, member);
  }

  /** What the server publishes. It is asked once; a failure to ask is not remembered. */
  async info(request: AttemptOptions = {}): Promise<ServerInfo> {
    this.#info ??= await this.send({ kind: "free", path: INFO_PATH, label: INFO_PATH, ...request }).then(
      ({ text }) => parseServerInfo(text),
      (error): ServerInfo => {
        if (error instanceof RefusedError && error.status === 404) return NO_INFO;
        throw error;
      },
    );
    return this.#info;
  }

  /** Like `info`, for callers that can do without it. It makes one attempt and never rejects. */
  infoIfKnown(signal?: AbortSignal): ServerInfo | Promise<ServerInfo> {
    if (this.#info) return this.#info;
    // A request that one caller can abort is not shared with others.
    if (signal) return this.info({ maxRetries: 0, signal }).catch(() => NO_INFO);
    this.#pendingInfo ??= this.info({ maxRetries: 0 })
      .catch(() => NO_INFO)
      .finally(() => {
        this.#pendingInfo = undefined;
      });
    return this.#pendingInfo;
  }

  async has(feature: Feature, signal?: AbortSignal): Promise<boolean> {
    return (await this.info({ signal })).features.includes(feature);
  }

  /** A server ignores parameters that it does not know, so call this before sending one that matters. */
  async require(feature: Feature, neededFor: string, signal?: AbortSignal): Promise<void> {
    if (!(await this.has(feature, signal))) throw new UnsupportedError(feature, neededFor);
  }

  #pacer(kind: "read" | "write", intervalMs: number | undefined): Pacer | undefined {
    if (intervalMs !== undefined)
      return intervalMs > 0 ? new Pacer(() => ({ intervalMs, burst: 1 })) : undefined;
    return new Pacer(async (signal): Promise<Pace> => {
      const perMinute = (await this.infoIfKnown(signal))[`${kind}sPerMinute`];
      return perMinute ? paceOfBudget(perMinute) : { intervalMs: CAUTIOUS_INTERVAL_MS[kind], burst: 1 };
    });
  }

  async #attempt(request: Request, attempts: number): Promise<Answer | FailedAttempt> {
    const { path, body, signal, waitSeconds = 0 } = request;
    const { fetchImpl = globalThis.fetch, requestTimeoutMs = 20_000 } = this.#options;
    const timeoutMs = requestTimeoutMs && requestTimeoutMs + waitSeconds * 1000;
    try {
      const response = await exchange(fetchImpl, {
        url: this.origin + path,
        token: this.#options.token(),
        body: body && JSON.stringify(body),
        timeoutMs,
        signal,
      });
      return classifyAnswer(request, Object.assign(response, { facts: factsOf(response, this.#options) }));
    } catch (cause) {
      signal?.throwIfAborted();
      return classifyFailure(cause, this.origin, request.label, attempts);
    }
  }
}

function factsOf(response: HttpResponse, { parseRefusal }: Endpoint): RefusalFacts {
  if (response.status < 400) return {};
  const code = response.header("x-error-code");
  const details = parseObject(response.header("x-error-details") ?? "");
  return {
    ...(details ? detailedFacts(details, response.text) : parseRefusal?.(response)),
    ...(code && {
      isNoteAbsent: code === "no-note",
      wroteNothing: code === "overloaded" || code === "storage-failed",
    }),
  };
}

function detailedFacts(
  { nonce, last_nonce, stored_seq, rev, holder, expires }: ErrorDetails,
  body: string,
): RefusalFacts {
  return {
    nonce,
    holder,
    expires,
    lastNonce: /^\d{1,19}$/.exec(String(last_nonce))?.[0],
    storedSeq: typeof stored_seq === "number" ? stored_seq : undefined,
    // A value can be too long for a header, so it is the last line of the body.
    currentValue: rev ? body.trimEnd().split("\n").at(-1) : undefined,
  };
}

function classifyAnswer({ label, isDone }: Request, answer: Answer): Answer | FailedAttempt {
  const { status, text } = answer;
  const isWebPage = /^\s*<(!doctype|html|head|body)/i.test(text.slice(0, 100));
  if ((status >= 200 && status < 300 && !isWebPage) || isDone?.(answer)) return answer;

  const seconds = Number(answer.header("retry-after"));
  const afterSeconds = seconds > 0 ? seconds : undefined;
  const canRetry = RETRIED_STATUSES.includes(status);
  return {
    error:
      isWebPage || status < 400
        ? new UnexpectedReplyError(
            `HTTP ${status} for ${label} is ${isWebPage ? "a web page" : "a redirect"}, not a Technocore reply`,
            status,
          )
        : refusalOf(label, answer, afterSeconds),
    status,
    // A proxy can answer any 5xx after it has passed a write on. Only the server can say that it did not land.
    mayHaveLanded: status >= 500 && !answer.facts.wroteNothing,
    canRetry,
    retryAfterMs: canRetry ? afterSeconds && afterSeconds * 1000 : undefined,
  };
}

function refusalOf(
  path: string,
  { status, text, header, facts }: Answer,
  retryAfterSeconds: number | undefined,
): RefusedError {
  const details = {
    path,
    status,
    code: /^[a-z-]{1,40}$/.exec(header("x-error-code") ?? "")?.[0],
    body: text,
    facts,
  };
  if (status === 429) return new RateLimitedError(details, retryAfterSeconds);
  if (details.code === "path-held") return new PathHeldError(details);
  return status === 409 ? new ConflictError(details) : new RefusedError(details);
}

export function isTransient(error: unknown): boolean {
  const status =
    error instanceof RefusedError || error instanceof UnexpectedReplyError ? error.status : undefined;
  return error instanceof UnreachableError || status === 429 || (status ?? 0) >= 500;
}

export function parseReply<Json>(text: string, label: string, member: keyof Json & string): Json {
  const json = parseObject(text);
  if (json?.[member] === undefined)
    throw new UnexpectedReplyError(`the reply for ${label} is not the JSON that was asked for`);
  return json as Json;
}
