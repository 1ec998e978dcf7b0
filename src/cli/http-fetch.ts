import type { IncomingMessage } from "node:http";
import { createRequire } from "node:module";
import type { FetchLike } from "../client/internal.ts";

// Importing `node:http` as a module would evaluate its lazy exports, one of which loads `fetch`.
const require = createRequire(import.meta.url);
const USER_AGENT = `technocore/${require("technocore/package.json").version}`;

/** The part of `fetch` that the client uses. Loading the real one takes longer than a whole command. */
export const httpFetch: FetchLike = async (url, { method, headers, body, signal }) => {
  const { request }: typeof import("node:http") = require(/^https:/i.test(url) ? "node:https" : "node:http");
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method, headers: { "user-agent": USER_AGENT, ...headers }, signal }, resolve)
      .on("error", reject)
      .end(body);
  });
  const status = response.statusCode ?? 0;
  return {
    ok: status >= 200 && status < 300,
    status,
    headers: { get: (name) => response.headers[name]?.toString() ?? null },
    text: async () => Buffer.concat(await response.toArray()).toString(),
  };
};
