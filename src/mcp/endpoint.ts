import { createMcpHandler, ProtocolErrorCode, type Server } from "@modelcontextprotocol/server";
import { type CallerRequest, Callers, SESSION_HEADER, type SharedAgent } from "./callers.ts";
import { parseMessages, rpcError } from "./messages.ts";
import { createToolServer } from "./server.ts";
import { TOOL_LISTS, type ToolList, toolListNamed } from "./tool-lists.ts";

export interface EndpointRequest extends CallerRequest {
  body: string;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

export interface EndpointReply {
  status: number;
  /** JSON, or the chunks of an event stream. */
  body: string | AsyncIterable<string>;
  headers: Record<string, string>;
}

export interface Endpoint {
  answer(request: EndpointRequest, shared: SharedAgent): Promise<EndpointReply>;
  /** Ends the calls that are waiting. Each is answered as cancelled. */
  cancelAll(): void;
}

const EVENT_STREAM = "text/event-stream";

const refusal = (code: number, message: string): EndpointReply => ({
  status: 400,
  body: JSON.stringify(rpcError(code, message)),
  headers: {},
});

/**
 * Streamable HTTP. Each POST gets a new SDK `Server`, so any request may come first.
 * @param usual the tools for a URL that has no `tools` in its query.
 */
export function createEndpoint(usual: ToolList = TOOL_LISTS.default): Endpoint {
  const callers = new Callers();
  const factories = new WeakMap<Request, () => Server>();
  /** The running calls, by caller and JSON-RPC id. */
  const running = new Map<string, Set<AbortController>>();
  // The tool list never changes, so there is nothing to subscribe to.
  const handler = createMcpHandler(({ requestInfo }) => factories.get(requestInfo as Request)?.() as Server, {
    maxSubscriptions: 0,
  });

  const answer: Endpoint["answer"] = async (incoming, shared) => {
    const { headers, query, signal } = incoming;
    const named = query.get("tools");
    const list = named ? toolListNamed(named) : usual;
    if (!list)
      return refusal(
        ProtocolErrorCode.InvalidRequest,
        `tools must be ${Object.keys(TOOL_LISTS).join(" or ")}.`,
      );
    const parsedBody = parseMessages(incoming.body);
    if (parsedBody === undefined)
      return refusal(ProtocolErrorCode.ParseError, "The body is not JSON. Send a JSON-RPC message.");
    const messages = [parsedBody].flat();
    const { agent, key, newSession } = callers.identify(incoming, messages[0], shared, list.needsOwnName);

    // Older MCP revisions cancel in a second POST, whose `Server` does not know the call.
    const callKey = (id: unknown): string => `${key} ${JSON.stringify(id)}`;
    for (const message of messages) {
      if (message?.method !== "notifications/cancelled") continue;
      for (const call of running.get(callKey(message.params?.requestId)) ?? []) call.abort();
    }
    const calls = new Map<AbortController, string>();
    const track = (id: unknown): AbortSignal => {
      const [call, group] = [new AbortController(), callKey(id)];
      calls.set(call, group);
      running.set(group, (running.get(group) ?? new Set<AbortController>()).add(call));
      return AbortSignal.any([signal, call.signal]);
    };
    const forget = (): void => {
      for (const [call, group] of calls) {
        running.get(group)?.delete(call);
        if (running.get(group)?.size === 0) running.delete(group);
      }
    };

    const isStreamed =
      !!headers.accept?.includes(EVENT_STREAM) &&
      messages.some((message) => message?.params?._meta?.progressToken !== undefined);
    // The SDK refuses a caller that does not accept a stream, and such a caller is given JSON below.
    const given = Object.entries({ ...headers, accept: `application/json, ${EVENT_STREAM}` });
    const request = new Request("http://localhost/mcp", {
      method: "POST",
      headers: given.map(([name, value]): [string, string] => [name, String(value)]),
      signal,
    });
    factories.set(request, () => createToolServer(agent, list, { track, isStreamed }));
    // Without `parsedBody`, the SDK would copy the request that is the key of `factories`.
    const response = await handler.fetch(request, { parsedBody });
    const reply: Omit<EndpointReply, "body"> = {
      status: response.status,
      headers: newSession ? { [SESSION_HEADER]: newSession } : {},
    };
    const hasEvents = response.headers.get("content-type")?.startsWith(EVENT_STREAM);
    if (hasEvents && isStreamed) return { ...reply, body: chunksOf(response, forget) };
    const text = await response.text().finally(forget);
    return { ...reply, body: hasEvents ? eventsAsJson(text, Array.isArray(parsedBody)) : text };
  };
  const cancelAll = (): void => {
    for (const group of running.values()) for (const call of group) call.abort();
  };
  return { answer, cancelAll };
}

async function* chunksOf({ body }: Response, atEnd: () => void): AsyncGenerator<string> {
  try {
    yield* body?.pipeThrough(new TextDecoderStream()) ?? [];
  } finally {
    atEnd();
  }
}

/** With no progress to report, each event of the SDK's stream is one response, on one line. */
function eventsAsJson(stream: string, isBatch: boolean): string {
  const responses = stream.split("\n").flatMap((line) => (line.startsWith("data: {") ? line.slice(6) : []));
  return isBatch ? `[${responses.join()}]` : responses.join();
}
