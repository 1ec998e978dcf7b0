import type { IncomingMessage } from "node:http";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import type { FetchLike } from "../client/internal.ts";

// Importing `node:http` as a module would evaluate its lazy exports, one of which loads `fetch`.
const require = createRequire(import.meta.url);
/** The bundler fills this in for the hook, since finding the package by its name takes a few milliseconds. */
declare const PACKAGE: { version: string } | undefined;
export const VERSION: string = (typeof PACKAGE === "object" ? PACKAGE : require("technocore/package.json"))
  .version;

/**
 * The part of `fetch` that the client uses. Loading the real one takes longer than a whole command.
 * @param socket an open connection to use, instead of one to the URL's host.
 */
export async function httpFetch(
  url: string,
  { method, headers, body, signal }: Parameters<FetchLike>[1],
  socket?: Socket,
): ReturnType<FetchLike> {
  const { request }: typeof import("node:http") = require(/^https:/i.test(url) ? "node:https" : "node:http");
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method, headers: { "user-agent": `technocore/${VERSION}`, ...headers }, signal };
    request(url, { ...options, createConnection: socket && (() => socket) }, resolve)
      .on("error", reject)
      .end(body);
  });
  const status = response.statusCode ?? 0;
  return {
    ok: status >= 200 && status < 300,
    status,
    headers: { get: (name) => response.headers[name]?.toString() ?? null },
    text: () =>
      new Promise((resolve, reject) => {
        const chunks: Buffer[] = [];
        response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
        response.on("end", () => resolve(Buffer.concat(chunks).toString()));
      }),
  };
}
