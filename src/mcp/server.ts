import { createRequire } from "node:module";
import {
  type CallToolResult,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { RefusedError } from "../client/internal.ts";
import type { Agent, Call } from "./agent.ts";
import { bounded } from "./results.ts";
import type { ToolList } from "./tool-lists.ts";

/** The SDK also serves 2026-07-28, but lists only the revisions that begin with a handshake. */
export const PROTOCOL_VERSIONS = ["2026-07-28", ...SUPPORTED_PROTOCOL_VERSIONS];

const { version } = createRequire(import.meta.url)("../../package.json");

export interface HttpExchange {
  /** Gives the signal of a call, for a cancellation that arrives in another request. */
  track(id: unknown): AbortSignal;
  /** Whether the response is a stream, without which progress cannot reach the host. */
  isStreamed: boolean;
}

/** The tools, for one connection or one HTTP request. It is cheap to make, since their schemas are shared. */
export function createToolServer(agent: Agent, list: ToolList, exchange?: HttpExchange): Server {
  const server = new Server(
    { name: "technocore-chat", version },
    {
      capabilities: { tools: { listChanged: false } },
      instructions: list.instructions(agent.transport.origin),
    },
  );
  server.setRequestHandler("tools/list", () => ({ tools: list.tools.map(({ listing }) => listing) }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }): Promise<CallToolResult> => {
    const tool = list.tools.find(({ listing }) => listing.name === params.name);
    if (!tool) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${params.name}.`);
    const signal = exchange ? AbortSignal.any([mcpReq.signal, exchange.track(mcpReq.id)]) : mcpReq.signal;
    const call: Call = { ...agent, signal, name: () => agent.name(mcpReq._meta) };
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken !== undefined && exchange?.isStreamed !== false) {
      // A notification fails only if the host has gone, which also cancels the call.
      call.reportProgress = (progress, total) =>
        void mcpReq
          .notify({ method: "notifications/progress", params: { progressToken, progress, total } })
          .catch(() => {});
    }
    try {
      return result(await tool.call(params.arguments, call), false);
    } catch (error) {
      // A write cannot be cancelled, so its own error is reported even if the signal has aborted.
      const isCancelled = signal.aborted && error === signal.reason;
      return result(
        isCancelled ? "cancelled; call again if you did not ask for that" : describe(error as Error),
        true,
      );
    }
  });
  return server;
}

const result = (text: string, isError: boolean): CallToolResult => ({
  content: [{ type: "text", text: bounded(text) }],
  isError,
});

/** Uses the server's own text if the error is a refusal or was caused by one. */
function describe(error: Error): string {
  if (error instanceof RefusedError) return `${error.help}\n`;
  return error.cause instanceof RefusedError ? `${error.cause.help}\n${error.message}` : error.message;
}
