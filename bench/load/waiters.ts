import { setTimeout as sleep } from "node:timers/promises";
import type { Contender, Sample } from "../harness/rounds.ts";
import { type Connection, HEALTH_PATH, type Request, withConnections } from "./connection.ts";
import { repeatFor } from "./timing.ts";

export interface Wake {
  /** What every waiter asks for. */
  wait: Request;
  /** The write that answers them. */
  write: Request;
  /** What each of their replies must contain. */
  expected?: string;
  whileParked?: () => void;
}

export interface Stream {
  request: Request;
  /** What arrives once a reader is subscribed. */
  opened: string;
  nextWrite: () => { write: Request; expected: string };
}

const SETTLE_MS = 50;

/** Milliseconds from sending the write to the last of the replies. */
async function timeDelivery(writer: Connection, write: Request, replies: Promise<unknown>): Promise<number> {
  const start = performance.now();
  const [end] = await Promise.all([replies.then(() => performance.now()), writer.send(write)]);
  return end - start;
}

async function wakeOnce(
  writer: Connection,
  waiters: Connection[],
  { wait, write, expected = "", whileParked }: Wake,
): Promise<number> {
  const replies = Promise.all(waiters.map((waiter) => waiter.send(wait)));
  // No reply says that a request is parked. But the server takes requests in order, so it has seen
  // them all once it answers a later one. A refused waiter ends the pause early.
  await Promise.race([replies, writer.send(HEALTH_PATH).then(() => sleep(SETTLE_MS))]);
  whileParked?.();
  const elapsedMs = await timeDelivery(writer, write, replies);

  // A waiter that is denied a slot, or that times out, gets a 200 too.
  const missed = (await replies).filter((body) => !body.includes(expected));
  if (missed.length > 0) throw new Error(`${missed.length} waiters did not get the message`);
  return elapsedMs;
}

function deliveryRate(count: number, timesMs: number[]): Sample {
  const totalMs = timesMs.reduce((sum, each) => sum + each);
  return { value: (count * timesMs.length) / (totalMs / 1000) };
}

/**
 * Waiters woken a second. wrk cannot hold a request until another is sent, so this process is the
 * load. A turn parks and wakes them as often as time allows, and only the waking is timed.
 */
export function wakingLoad(url: string, count: number, nextWake: () => Promise<Wake>): Contender {
  return (seconds) =>
    withConnections(url, count + 1, async ([writer, ...waiters]) =>
      deliveryRate(count, await repeatFor(seconds, async () => wakeOnce(writer, waiters, await nextWake()))),
    );
}

/**
 * Opens `count` streams, and writes to them one message after another.
 * @returns For each write, the milliseconds until the last reader had it.
 */
export function timeStreams(
  url: string,
  count: number,
  { request, opened, nextWrite }: Stream,
  seconds: number,
): Promise<number[]> {
  return withConnections(url, count + 1, async ([writer, ...readers]) => {
    await Promise.all(readers.map((reader) => reader.send(request, opened)));
    return repeatFor(seconds, () => {
      const { write, expected } = nextWrite();
      return timeDelivery(writer, write, Promise.all(readers.map((reader) => reader.receive(expected))));
    });
  });
}

/** Like {@link wakingLoad}, for a server that has streams and no long polls. */
export function streamingLoad(url: string, count: number, stream: Stream): Contender {
  return async (seconds) => deliveryRate(count, await timeStreams(url, count, stream, seconds));
}
