import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { finished, pipeline } from "node:stream/promises";
import {
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  validateHostHeader,
  validateOriginHeader,
} from "@modelcontextprotocol/server";
import { isLoopback } from "../protocol/hosts.ts";
import { readBody } from "../serving/body.ts";
import { listenOn } from "../serving/port.ts";
import { bearerOf, isSameSecret } from "../serving/secrets.ts";
import type { SharedAgent } from "./callers.ts";
import { createEndpoint, type EndpointReply } from "./endpoint.ts";
import type { ToolList } from "./tool-lists.ts";

/** Enough for a message's body of 1 MiB, in which JSON may spell a byte with six. */
const MAX_BODY_BYTES = 7 * 1024 * 1024;

export interface HttpOptions {
  host: string;
  port: number;
  /** If set, every request must have it as its bearer. */
  bearer: string | undefined;
}

export async function serveOverHttp(
  agent: SharedAgent,
  tools: ToolList,
  options: HttpOptions,
): Promise<string> {
  const endpoint = createEndpoint(tools);
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<EndpointReply> => {
    const refusal = checkRequest(request, options);
    if (refusal) return refusal;
    const body = await readBody(request, MAX_BODY_BYTES);
    if (!body) {
      await finished(request);
      return plain(413, `the body is over ${MAX_BODY_BYTES} bytes. Send less.`);
    }
    const gone = new AbortController();
    response.once("close", () => gone.abort());
    const { headers, socket, url = "" } = request;
    const query = new URLSearchParams(url.split("?")[1]);
    const client = `${socket.remoteAddress}`;
    return endpoint.answer({ headers, query, body: body.toString(), signal: gone.signal, client }, agent);
  };

  const server = createServer(async (request, response) => {
    try {
      const { status, headers, body } = await answer(request, response);
      const type = typeof body === "string" ? "application/json" : "text/event-stream";
      response.writeHead(status, { "content-type": type, ...headers });
      if (typeof body === "string") response.end(body);
      else await pipeline(body, response);
    } catch {
      // The caller has hung up. The SDK turns every other failure into a reply.
      response.destroy();
    }
  });
  return listenOn(server, options.host, options.port, "HOST or PORT");
}

const plain = (status: number, text: string, headers = {}): EndpointReply => ({
  status,
  body: `${status} ${text}\n`,
  headers: { "content-type": "text/plain; charset=utf-8", ...headers },
});

function checkRequest(
  { url = "", method, headers }: IncomingMessage,
  { host, bearer }: HttpOptions,
): EndpointReply | undefined {
  // This stops DNS rebinding: a page can point its domain here, but these headers still name that domain.
  const isForeign = isLoopback(host)
    ? !validateHostHeader(headers.host, [...localhostAllowedHostnames(), host]).ok ||
      !validateOriginHeader(headers.origin, localhostAllowedOrigins()).ok
    : headers.origin !== undefined;
  if (isForeign)
    return plain(403, "this Host or Origin is not allowed. Call this server directly, by its own address.");
  if (bearer && !isSameSecret(bearerOf(headers), bearer)) {
    return plain(401, "send TECHNOCORE_MCP_TOKEN as Authorization: Bearer <token>.", {
      "WWW-Authenticate": "Bearer",
    });
  }
  if (url.split("?")[0] !== "/mcp") return plain(404, "the MCP endpoint is /mcp.");
  return method === "POST" ? undefined : plain(405, "this endpoint takes only POST.", { Allow: "POST" });
}
