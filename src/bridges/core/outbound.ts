import { Agent as HttpAgent, request as httpRequest, type IncomingMessage } from "node:http";
import { Agent as HttpsAgent, request as httpsRequest } from "node:https";
import { RequestFilteringHttpAgent, RequestFilteringHttpsAgent } from "request-filtering-agent";
import { readBody } from "../../serving/body.ts";
import { lookUpInDns } from "./dns.ts";
import { PeerError, Undeliverable } from "./retry.ts";

export interface OutboundRequest {
  method?: string;
  headers?: Record<string, string | string[]>;
  body?: string | undefined;
  /** Only the status matters, so a long or slow body cannot fail the request. */
  ignoreAnswerBody?: boolean;
}

export interface PeerAnswer {
  status: number;
  ok: boolean;
  text: string;
  contentType: string;
  retryAfterMs: number;
}

export type Send = (url: string, request?: OutboundRequest) => Promise<PeerAnswer>;

export interface SenderOptions {
  signal: AbortSignal;
  allowPrivateTargets?: boolean | undefined;
}

const TIMEOUT_MS = 10_000;
const MAX_ANSWER_BYTES = 1024 * 1024;
const MAX_URL_CHARS = 2048;

/** Accepts only http and https URLs without credentials. */
export function parseWebUrl(text: unknown): URL | undefined {
  if (typeof text !== "string" || text.length > MAX_URL_CHARS || !URL.canParse(text)) return undefined;
  const url = new URL(text);
  return /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

export const failureOf = ({ status, retryAfterMs }: PeerAnswer): PeerError =>
  new PeerError(`it answered ${status}`, retryAfterMs);

async function textOf(response: IncomingMessage): Promise<string> {
  const bytes = await readBody(response, MAX_ANSWER_BYTES);
  if (!bytes) throw new Error(`its answer is over ${MAX_ANSWER_BYTES} bytes`);
  return bytes.toString();
}

/**
 * Makes requests with time and size limits, and follows no redirects. Private addresses are blocked when
 * connecting, so DNS rebinding cannot get around the check.
 */
export function createSender({ signal, allowPrivateTargets }: SenderOptions): Send {
  const pooling = { keepAlive: true, timeout: TIMEOUT_MS };
  const guarded = { ...pooling, lookup: lookUpInDns };
  // On a private network a name may be only in the hosts file, so use the system's resolver there.
  const [plain, secure] = allowPrivateTargets
    ? [new HttpAgent(pooling), new HttpsAgent(pooling)]
    : [new RequestFilteringHttpAgent(guarded), new RequestFilteringHttpsAgent(guarded)];

  return async (target, { method = "GET", headers, body, ignoreAnswerBody } = {}) => {
    signal.throwIfAborted();
    const url = parseWebUrl(target);
    if (!url) throw new Undeliverable("its address is not an http or https URL");
    const [start, agent] = url.protocol === "https:" ? [httpsRequest, secure] : [httpRequest, plain];
    const request = start(url, {
      method,
      agent,
      signal,
      headers: { "user-agent": "technocore-bridge", ...headers },
    });
    const deadline = setTimeout(() => request.destroy(new Error("it did not answer in time")), TIMEOUT_MS);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        request.on("response", resolve).on("error", reject).end(body);
      });
      // The connection can be reused only if the whole body has already arrived.
      if (ignoreAnswerBody) response[response.complete ? "resume" : "destroy"]();
      const text = ignoreAnswerBody ? "" : await textOf(response);
      const status = response.statusCode ?? 0;
      const retryAfterMs = Number(response.headers["retry-after"]) * 1000 || 0;
      const contentType = response.headers["content-type"] ?? "";
      return { status, ok: status >= 200 && status < 300, text, contentType, retryAfterMs };
    } catch (error) {
      request.destroy();
      // request-filtering-agent's errors have no code or class, only this message.
      if (!/^DNS lookup .* is not allowed/.test((error as Error).message)) throw error;
      throw new Undeliverable(
        `${url.hostname} is not a public address. To allow it, pass --allow-private-targets.`,
      );
    } finally {
      clearTimeout(deadline);
    }
  };
}
