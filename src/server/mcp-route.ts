import type { IncomingHttpHeaders } from "node:http";
import { hostOf, isLoopback } from "../protocol/hosts.ts";
import { refuse } from "../rules/refusals.ts";
import { toUtf8, type Utf8 } from "../store/utf8.ts";
import { allowsOrigin } from "./access/cors.ts";
import { baseUrl } from "./documents/site.ts";
import { type LocalFetch, localFetch } from "./http/local-fetch.ts";
import { EVENT_STREAM, JSON_TYPE, success, textReply } from "./http/reply.ts";
import { maxJsonBytes } from "./parameters/attached-body.ts";
import type { Route } from "./service.ts";
import type { Settings } from "./settings/settings.ts";

export const MCP_PATH = "/mcp";

/** What answers at `/mcp`. It is passed in, so a server without that route never loads the MCP SDK. */
export interface McpHook {
  protocolVersions: readonly string[];
  answer(request: {
    headers: IncomingHttpHeaders;
    query: ReadonlyMap<string, string>;
    body: string;
    signal: AbortSignal;
    /** Tells callers apart. */
    client: string;
    tokenName: string | undefined;
    /** The URL by which the caller reached this server. */
    baseUrl: string;
    /** Calls this server's routes in process, as the same caller and on its budgets. */
    fetch: LocalFetch;
  }): Promise<{
    status: number;
    headers: Record<string, string>;
    /** JSON, or the chunks of an event stream. */
    body: string | AsyncIterable<string>;
  }>;
  /** Called when the server stops, since a tool would otherwise go on waiting. */
  cancelAll(): void;
}

export function mcpRoute(hook: McpHook): Route {
  return {
    id: "mcp",
    method: "POST",
    path: MCP_PATH,
    summary: "the MCP tools, over streamable HTTP",
    types: [JSON_TYPE],
    isGuarded: true,
    async handle(call, service) {
      const { settings } = service;
      const { headers, query, caller } = call;
      if (!isTrustedOrigin(headers, settings)) throw refuse("unasked-write");
      const gone = new AbortController();
      call.onClose(() => gone.abort());
      const base = baseUrl(settings, headers.host);
      const body = (await call.readBytes(maxJsonBytes(settings))).toString();
      const response = await hook.answer({
        headers,
        query,
        body,
        signal: gone.signal,
        client: caller.client,
        tokenName: caller.tokenName,
        baseUrl: URL.canParse(base) ? base : "http://localhost",
        fetch: localFetch(call, service),
      });
      const added = Object.entries(response.headers).flat();
      if (typeof response.body === "string")
        return {
          ...textReply(response.body, "never"),
          status: response.status,
          type: JSON_TYPE,
          headers: added,
        };
      // The header keeps nginx from holding events back until its buffer is full.
      added.push("X-Accel-Buffering", "no");
      return { ...success(EVENT_STREAM, asUtf8(response.body), "never"), headers: added };
    },
  };
}

async function* asUtf8(chunks: AsyncIterable<string>): AsyncGenerator<Utf8> {
  for await (const chunk of chunks) yield toUtf8(chunk);
}

/** An `Origin` that merely equals `Host` proves nothing here: under DNS rebinding an attacker controls both. */
function isTrustedOrigin(
  { origin, host }: IncomingHttpHeaders,
  { corsOrigins, publicUrl }: Settings,
): boolean {
  if (origin === undefined || allowsOrigin(origin, corsOrigins) || origin === URL.parse(publicUrl)?.origin)
    return true;
  const page = URL.parse(origin);
  return origin === `http://${host}` && !!page && isLoopback(hostOf(page));
}
