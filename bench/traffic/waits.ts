import { capture } from "../harness/lookup.ts";
import type { ServerSettings } from "../harness/servers.ts";
import type { Stream, Wake } from "../load/waiters.ts";
import type { Writes } from "./writes.ts";

/** The setting that lets `count` waiters in, which all come from the loopback address. */
export function admitWaiters(count: number): ServerSettings {
  return { CHAT_MAX_WAITERS_PER_IP: String(count) };
}

export function wakeAfter(room: string, seq: number, writes: Writes): Wake {
  return { wait: `/r/${room}?since=${seq}&wait=10`, write: writes.say(room) };
}

/** Asks for the cursor each time, so that a void round cannot put the later ones out of step. */
export async function nextWake(
  url: string,
  room: string,
  writes: Writes,
): Promise<Wake & { expected: string }> {
  const reply = await fetch(`${url}/r/${room}?limit=1&format=json`);
  const { last_seq: head } = (await reply.json()) as { last_seq: number };
  return { ...wakeAfter(room, head, writes), expected: `\n[${head + 1}] ` };
}

/**
 * @param text One of `distinctTexts`.
 * @returns The serial number that tells it from the others.
 */
export function serialOf(text: string): string {
  return capture(text, /( \d+:)/);
}

/** An event stream of one room. */
export function eventStream(room: string, writes: Writes): Stream {
  return {
    request: { path: `/watch?r=${room}`, headers: { Accept: "text/event-stream" } },
    opened: "ready",
    nextWrite() {
      const text = writes.text();
      return { write: `/r/${room}/say/ada/${encodeURIComponent(text)}?ack=1`, expected: serialOf(text) };
    },
  };
}
