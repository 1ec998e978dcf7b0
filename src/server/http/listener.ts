import { once } from "node:events";
import { createServer, type Server, STATUS_CODES } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { refuse, renderRefusal } from "../../rules/refusals.ts";
import { StartupError } from "../../store/startup-error.ts";
import type { Connections } from "../load/connections.ts";
import { BODY_SECONDS, HEAD_TIMEOUT_MS, HEADER_LIMITS, LINGER_MS, MAX_URL_BYTES } from "../load/limits.ts";
import { TEXT } from "./reply.ts";

/** Longer than the idle time of common proxies, so that they close a connection before we do. */
const KEEP_ALIVE_MS = 75_000;

/** Thousands of waiters reconnect at the same moment. The kernel caps this at its own limit. */
const ACCEPT_QUEUE = 8192;

/** Under the ten seconds after which Docker kills a container. */
const DRAIN_MS = 8000;
const DRAIN_CHECK_MS = 50;

export interface Listener {
  http: Server;
  address: AddressInfo;
  /** Stops listening, and resolves once the requests under way are answered or their time is up. */
  drain(): Promise<void>;
}

export async function listen(host: string, port: number, connections: Connections): Promise<Listener> {
  const http = createServer({
    maxHeaderSize: MAX_URL_BYTES + 2 * HEADER_LIMITS.bytes,
    headersTimeout: HEAD_TIMEOUT_MS,
    requestTimeout: HEAD_TIMEOUT_MS + 2 * BODY_SECONDS * 1000,
    connectionsCheckingInterval: 1000,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requireHostHeader: false,
  });
  http.on("connection", (socket) => connections.add(socket));
  http.on("clientError", (error, duplex) => {
    const socket = duplex as Socket;
    const connection = connections.of(socket);
    // If sent now, the refusal would look like the reply to an earlier request, whose write may succeed.
    if (connection?.isOwedReply && socket.writable)
      connection.whenAnswered = () => refuseUnparsed(error, socket);
    else refuseUnparsed(error, socket);
  });
  try {
    await once(http.listen({ host, port, backlog: ACCEPT_QUEUE }), "listening");
  } catch (error) {
    throw new StartupError(explain((error as NodeJS.ErrnoException).code, host, port), { cause: error });
  }
  return { http, address: http.address() as AddressInfo, drain: () => drain(http, connections) };
}

async function drain(http: Server, connections: Connections): Promise<void> {
  const deadline = setTimeout(() => http.closeAllConnections(), DRAIN_MS);
  const idleCheck = setInterval(() => {
    // A reply that began before the drain leaves its connection open for reuse.
    http.closeIdleConnections();
    // Node does not count a connection as idle until it has had a request, and browsers open spare ones.
    for (const socket of connections.sockets()) if (socket.bytesRead === 0) socket.destroy();
  }, DRAIN_CHECK_MS);
  await once(http.close(), "close");
  clearTimeout(deadline);
  clearInterval(idleCheck);
}

function explain(code: string | undefined, host: string, port: number): string {
  if (code === "EADDRINUSE")
    return `port ${port} on ${host} is in use. Stop what holds it, or choose another with --port.`;
  if (code === "EACCES") return `this user may not listen on port ${port}. Choose a higher one with --port.`;
  return `cannot listen on ${host} (${code}). Give an address of this machine with --host.`;
}

/** Node's own answers to what it cannot parse have no body, which leaves an agent with no remedy. */
function refuseUnparsed({ code }: NodeJS.ErrnoException, socket: Socket): void {
  if (socket.writableEnded) return;
  if (!socket.writable) return void socket.destroy();
  const { data } =
    code === "HPE_HEADER_OVERFLOW"
      ? refuse("headers-too-large", HEADER_LIMITS)
      : refuse(code === "ERR_HTTP_REQUEST_TIMEOUT" ? "request-timeout" : "malformed-request");
  const { status, body } = renderRefusal(data, "");
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    `Content-Type: ${TEXT}`,
    `Content-Length: ${Buffer.byteLength(body)}`,
    `X-Error-Code: ${data.code}`,
    "X-Content-Type-Options: nosniff",
    "X-Robots-Tag: noindex",
    "Cache-Control: no-store",
    "Connection: close",
  ];
  // Closing while the caller still sends would reset the connection before it has read the reply.
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`);
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}
