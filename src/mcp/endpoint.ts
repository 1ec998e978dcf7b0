import type { IncomingHttpHeaders } from "node:http";
import { createMcpHandler, ProtocolErrorCode, type Server } from "@modelcontextprotocol/server";
import { parseJson, quoteLongIntegers } from "../protocol/json.ts";
import { createToolServer } from "./server.ts";
import type { Agent } from "./tool.ts";

export interface EndpointRequest {
  headers: IncomingHttpHeaders;
  body: string;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
  client: string;
}

interface RpcMessage {
  id?: unknown;
  method?: unknown;
  params?: { requestId?: unknown };
}

/** Streamable HTTP with no sessions: each POST gets a new SDK `Server`, and a response whose body is complete. */
export function createEndpoint(): (request: EndpointRequest, agent: Agent) => Promise<Response> {
  const factories = new WeakMap<Request, () => Server>();
  /** The running calls, by client and JSON-RPC id. */
  const running = new Map<string, Set<AbortController>>();
  // The tool list never changes, so there is nothing to subscribe to.
  const handler = createMcpHandler(({ requestInfo }) => factories.get(requestInfo as Request)?.() as Server, {
    maxSubscriptions: 0,
  });

  return async ({ headers, body, signal, client }, agent) => {
    const parsedBody = parseJson(quoteLongIntegers(body)) as RpcMessage | RpcMessage[] | null | undefined;
    if (parsedBody === undefined) {
      const error = {
        code: ProtocolErrorCode.ParseError,
        message: "The body is not JSON. Send a JSON-RPC message.",
      };
      return Response.json({ jsonrpc: "2.0", id: null, error }, { status: 400 });
    }
    const keyOf = (id: unknown): string => `${client} ${JSON.stringify(id)}`;
    // Older MCP revisions cancel in a second POST, whose `Server` does not know the call. Two callers at
    // one address may use the same id, but at worst that ends the other's wait early.
    for (const message of [parsedBody].flat()) {
      if (message?.method !== "notifications/cancelled") continue;
      for (const call of running.get(keyOf(message.params?.requestId)) ?? []) call.abort();
    }

    const calls = new Map<AbortController, string>();
    const track = (id: unknown): AbortSignal => {
      const [call, key] = [new AbortController(), keyOf(id)];
      calls.set(call, key);
      running.set(key, (running.get(key) ?? new Set<AbortController>()).add(call));
      return AbortSignal.any([signal, call.signal]);
    };
    const given = Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
    const request = new Request("http://localhost/mcp", { method: "POST", headers: given, signal });
    factories.set(request, () => createToolServer(agent, track));
    try {
      // Without `parsedBody`, the SDK would round long nonces, and copy the request that is the key of `factories`.
      const response = await handler.fetch(request, { parsedBody });
      return new Response((await response.text()) || null, response);
    } finally {
      for (const [call, key] of calls) {
        const group = running.get(key);
        group?.delete(call);
        if (group?.size === 0) running.delete(key);
      }
    }
  };
}
