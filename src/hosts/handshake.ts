import { createHmac, randomBytes } from "node:crypto";
import { connect, type Socket } from "node:net";
import { isName } from "../protocol/names.ts";
import { isSameSecret } from "../serving/secrets.ts";

// Any user of the machine can listen on a port that a project's server has left. So each connection begins
// with a greeting, in which both ends show that they know a secret from a private file. Only then does the
// caller send its token or believe a reply. The server makes a new secret whenever it starts.

const GREETING = /^\/hello\/([^/]+)\/(\w{32})\/(\w{64})$/;
const MAX_REPLY_BYTES = 1024;

const prove = (secret: string, ...words: string[]): string =>
  createHmac("sha256", secret).update(words.join(" ")).digest("hex");

/** The server's side: the name that a true greeting wants a token for, and the body to answer it with. */
export function readGreeting(url: string, secret: string): { name: string; reply: string } | undefined {
  const [, name = "", nonce = "", proof] = GREETING.exec(url) ?? [];
  if (!isName(name) || !isSameSecret(proof, prove(secret, "caller", name, nonce))) return undefined;
  return { name, reply: prove(secret, "server", name, nonce) };
}

/** The caller's side: an open connection to the server that knows `secret`, or `undefined` if that is not at the port. */
export function greet(
  { port, secret }: { port: number; secret: string },
  name: string,
  signal: AbortSignal | undefined,
): Promise<Socket | undefined> {
  const nonce = randomBytes(16).toString("hex");
  const expected = prove(secret, "server", name, nonce);
  const socket = connect({ host: "127.0.0.1", port, signal });
  const path = `/hello/${name}/${nonce}/${prove(secret, "caller", name, nonce)}`;
  socket.write(`GET ${path} HTTP/1.1\r\nHost: 127.0.0.1:${port}\r\n\r\n`);
  return new Promise((resolve) => {
    let reply = "";
    const read = (bytes: Buffer): void => {
      reply += bytes.toString("latin1");
      if (reply.endsWith(`\r\n\r\n${expected}`)) resolve(socket.off("data", read));
      else if (reply.length > MAX_REPLY_BYTES) socket.destroy();
    };
    socket.on("data", read).on("close", () => resolve(undefined));
    // An error is followed by the close.
    socket.on("error", () => {});
  });
}
