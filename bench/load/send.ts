import { type Connection, type Request, withConnections } from "./connection.ts";

/** Enough for large commits, which keeps the filling of a store short. */
const CONNECTIONS = 250;

/**
 * Sends each request once, without timing anything.
 * @returns Rejects at the first reply that is not a success.
 */
export function sendAll(
  url: string,
  requests: Request[],
  atOnce: number = CONNECTIONS,
): Promise<{ meanBodyBytes: number }> {
  if (requests.length === 0) return Promise.resolve({ meanBodyBytes: 0 });
  const unsent = requests.values();
  let bodyBytes = 0;
  async function drain(connection: Connection): Promise<void> {
    for (const request of unsent) {
      const body = await connection.send(request);
      bodyBytes += body.length;
    }
  }
  return withConnections(url, Math.min(atOnce, requests.length), async (connections) => {
    await Promise.all(connections.map(drain));
    return { meanBodyBytes: Math.round(bodyBytes / requests.length) };
  });
}
