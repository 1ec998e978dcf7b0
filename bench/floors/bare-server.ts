// The least that a Node server can do: `node bare-server.js <reply | park | stream> <body bytes>`.

import { createServer, type RequestListener, type ServerResponse } from "node:http";
import { urlOf } from "../harness/ports.ts";

const [behaviour, bodyBytes] = process.argv.slice(2);
const body = Buffer.alloc(Number(bodyBytes), "x");
const headers = { "Content-Type": "text/plain; charset=utf-8", "Content-Length": body.length };
const parked: ServerResponse[] = [];
const streams = new Set<ServerResponse>();

function answer(response: ServerResponse): void {
  response.writeHead(200, headers).end(body);
}

export type Behaviour = "reply" | "park" | "stream";

const BEHAVIOURS: Record<Behaviour, RequestListener> = {
  reply(_request, response) {
    answer(response);
  },

  /** Holds long polls, and answers them all on the next write. */
  park({ url = "" }, response) {
    if (url.includes("&wait=")) return void parked.push(response);
    if (url.includes("/say/")) for (const waiter of parked.splice(0)) answer(waiter);
    answer(response);
  },

  /** Holds streams open, and sends each an event at every write. */
  stream({ url = "" }, response) {
    if (url.startsWith("/watch")) {
      streams.add(response.on("close", () => streams.delete(response)));
      return void response.writeHead(200, { "Content-Type": "text/event-stream" }).write(body);
    }
    if (url.includes("/say/")) for (const stream of streams) stream.write(body);
    answer(response);
  },
};

const server = createServer(BEHAVIOURS[behaviour as Behaviour]).listen(0, "127.0.0.1", () => {
  console.log(urlOf(server));
});
