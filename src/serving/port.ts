import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";

/** Returns the origin at which the server listens. `labels` names the two settings, for the error. */
export async function listenOn(server: Server, host: string, port: number, labels: string): Promise<string> {
  await once(server.listen(port, host), "listening").catch(({ code }) => {
    throw new Error(`cannot listen on ${host} port ${port} (${code}). Choose another with ${labels}.`);
  });
  return `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

export function parsePort(text: string, label: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new Error(`${label} must be a port from 0 to 65535.`);
}
