import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";

/** A free port below the range that the system assigns, so nothing else takes it while its server is down. */
export async function freePort(): Promise<number> {
  const port = randomInt(26_000, 32_000);
  const server = createServer().listen(port, "127.0.0.1");
  const isFree = await once(server, "listening").then(
    () => true,
    () => false,
  );
  if (!isFree) return freePort();
  await once(server.close(), "close");
  return port;
}

/** The loopback URL of a server that is listening. */
export const urlOf = (server: Server): string => `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
