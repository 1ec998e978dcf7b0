import { type Contender, median } from "../harness/rounds.ts";
import { type Connection, type Request, withConnections } from "./connection.ts";

/** A median of single operations settles long before a rate does, so it uses only this share of a turn. */
export const SHORT_TURN = 0.2;

/** Runs `step` again and again, one call at a time, and at least once. */
export async function repeatFor<T>(seconds: number, step: () => Promise<T>): Promise<T[]> {
  const deadline = performance.now() + seconds * 1000;
  const results: T[] = [];
  do results.push(await step());
  while (performance.now() < deadline);
  return results;
}

/** The milliseconds that one call of `operation` takes. */
export async function time(operation: () => unknown): Promise<number> {
  const start = performance.now();
  await operation();
  return performance.now() - start;
}

/** The median of the milliseconds that `step` reports. */
export function medianTime(step: () => Promise<number>): Contender {
  return async (seconds) => ({ value: median(await repeatFor(seconds * SHORT_TURN, step)) });
}

/** The median milliseconds that `operation` takes. */
export function timedOperation(operation: () => unknown): Contender {
  return medianTime(() => time(operation));
}

/**
 * The median milliseconds of a request to a server that has nothing else to do.
 * @param expected What each reply must contain.
 */
export function requestLatency(url: string, nextRequest: () => Request, expected: string = ""): Contender {
  async function timeRequest(connection: Connection): Promise<number> {
    const request = nextRequest();
    const start = performance.now();
    const body = await connection.send(request);
    const elapsedMs = performance.now() - start;
    if (!body.includes(expected)) throw new Error(`a reply lacks "${expected}"`);
    return elapsedMs;
  }
  return (seconds) =>
    withConnections(url, 1, ([connection]) => medianTime(() => timeRequest(connection))(seconds));
}
