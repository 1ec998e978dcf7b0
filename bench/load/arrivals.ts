import { setTimeout as sleep } from "node:timers/promises";
import { itemAt } from "../harness/lookup.ts";
import { type Connection, type Request, StatusError } from "./connection.ts";

/**
 * Sends requests on a fixed schedule, however slowly the server answers. Latency counts from when a
 * request was due, so a stall shows in every request that it held up, also one that had no connection.
 * @returns Rejects at any failure but a 5xx.
 */
export async function sendAtRate(
  connections: Connection[],
  requests: Request[],
  perSecond: number,
): Promise<{ latenciesMs: number[]; serverErrors: number; answeredPerSecond: number }> {
  const idle = [...connections];
  const latenciesMs: number[] = [];
  const start = performance.now();
  const dueAt = (index: number) => start + (index * 1000) / perSecond;
  let sent = 0;
  let serverErrors = 0;
  let failure: Error | undefined;

  const isDue = () => sent < requests.length && dueAt(sent) <= performance.now();

  function countError(error: Error): void {
    if (error instanceof StatusError && error.status >= 500) serverErrors++;
    else failure ??= error;
  }

  async function sendWhatIsDue(connection: Connection): Promise<void> {
    while (isDue() && !failure) {
      const index = sent++;
      await connection.send(itemAt(requests, index)).catch(countError);
      latenciesMs.push(performance.now() - dueAt(index));
    }
    idle.push(connection);
  }

  while (latenciesMs.length < requests.length) {
    if (failure) throw failure;
    // Using the connection that has been idle longest keeps any from reaching the keep-alive timeout.
    while (idle.length > 0 && isDue()) sendWhatIsDue(idle.shift() as Connection);
    await sleep(1);
  }
  if (failure) throw failure;
  return { latenciesMs, serverErrors, answeredPerSecond: (sent * 1000) / (performance.now() - start) };
}
