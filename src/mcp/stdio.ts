import { PassThrough } from "node:stream";
import {
  isJSONRPCRequest,
  ProtocolErrorCode,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Agent } from "./agent.ts";
import { parseMessages, rpcError } from "./messages.ts";
import { createToolServer } from "./server.ts";
import type { ToolList } from "./tool-lists.ts";

export function serveOverStdio(agent: Agent, tools: ToolList, onerror: (error: Error) => void): void {
  const input = new PassThrough();
  // The SDK drops a line that it cannot read, and the host would wait for its reply for ever.
  const refuse = (...error: Parameters<typeof rpcError>): void =>
    void process.stdout.write(`${JSON.stringify(rpcError(...error))}\n`);
  const accept = (line: string): void => {
    if (line.trim() === "") return;
    const parsed = parseMessages(line);
    if (parsed === undefined) refuse(ProtocolErrorCode.ParseError, "The line is not JSON, or is too long.");
    for (const message of [parsed ?? []].flat()) {
      const id = message?.id;
      const isResponse = id !== undefined && ("result" in Object(message) || "error" in Object(message));
      if (id === undefined || isResponse || isJSONRPCRequest(message))
        input.write(`${JSON.stringify(message)}\n`);
      else refuse(ProtocolErrorCode.InvalidRequest, "This is not a JSON-RPC 2.0 request.", id);
    }
  };
  // `readline` would also end a line at U+2028, which JSON allows inside a string.
  let partial = "";
  process.stdin
    .setEncoding("utf8")
    .on("data", (chunk: string) => {
      const [first, ...others] = chunk.split("\n");
      // A line past the limit stops growing, and is then refused.
      const lines = [partial.length > STDIO_DEFAULT_MAX_BUFFER_SIZE ? partial : partial + first, ...others];
      partial = lines.pop() ?? "";
      lines.forEach(accept);
    })
    .on("end", () => input.end());
  serveStdio(() => createToolServer(agent, tools), {
    transport: new StdioServerTransport(input, process.stdout),
    onerror,
  });
}
