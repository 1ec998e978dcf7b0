import { Transform } from "node:stream";
import { STDIO_DEFAULT_MAX_BUFFER_SIZE } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { quoteLongIntegers } from "../protocol/json.ts";
import { createToolServer } from "./server.ts";
import type { Agent } from "./tool.ts";

export function serveOverStdio(agent: Agent, onerror: (error: Error) => void): void {
  const input = process.stdin.setEncoding("utf8").pipe(keepNoncesExact());
  serveStdio(() => createToolServer(agent), {
    transport: new StdioServerTransport(input, process.stdout),
    onerror,
  });
}

/** The SDK parses each line with `JSON.parse`, which would round a nonce of 19 digits. */
function keepNoncesExact(): Transform {
  let partial = "";
  return new Transform({
    decodeStrings: false,
    transform(chunk: string, _, done): void {
      // A line past the SDK's limit is passed on as it is, for the SDK to refuse.
      const end = partial.length > STDIO_DEFAULT_MAX_BUFFER_SIZE ? chunk.length : chunk.lastIndexOf("\n") + 1;
      const lines = end === 0 ? [] : (partial + chunk.slice(0, end)).split("\n");
      partial = end === 0 ? partial + chunk : chunk.slice(end);
      done(null, lines.map(quoteLongIntegers).join("\n") || undefined);
    },
  });
}
