import { timeStreams, wakingLoad } from "../load/waiters.ts";
import { LOBBY, roomNames } from "../traffic/names.ts";
import { times } from "../traffic/sequences.ts";
import { admitWaiters, eventStream, nextWake } from "../traffic/waits.ts";
import { Writes } from "../traffic/writes.ts";
import type { Case, CustomJob, RequestCase, RequestJob } from "./case.ts";
import { inBothFormats } from "./variants.ts";

const CLIENT_HEADER = "x-forwarded-for";

/** From the ranges that are set aside for benchmarks and documents. They appear only in a header. */
const ADDRESSES = {
  IPv4: (index: number) => `198.18.${index >> 8}.${index & 255}`,
  IPv6: (index: number) => `2001:db8:${index.toString(16)}::1`,
};

/** At the larger size there are more clients than the server keeps budgets for, so each request evicts one. */
function clients([family, addressOf]: [string, (index: number) => string]): RequestCase {
  function at(count: number): RequestJob {
    const request = (serial: number) => ({
      path: `/r/${LOBBY}`,
      headers: { [CLIENT_HEADER]: addressOf(serial % count) },
    });
    const fill = [...new Writes().unsignedHistory(LOBBY, 50), ...times(count, request)];
    return { fill, request, settings: { CHAT_CLIENT_IP_HEADER: CLIENT_HEADER } };
  }
  return {
    id: `clients-${family.toLowerCase()}`,
    work: `a read, from many ${family} clients`,
    size: [3000, "addresses"],
    at,
  };
}

function watching(count: number): RequestJob {
  const rooms = roomNames(count);
  const path = `/watch?r=${rooms.map((room) => `${room}:0`)}`;
  return { fill: new Writes().history(rooms, 5), request: () => path };
}

interface FanOutTurn {
  url: string;
  seconds: number;
  writes: Writes;
  beforeWrite: () => void;
}

/** A job whose operation is one write that reaches many readers. Opening their connections is not counted. */
function fanOut(count: number, drive: (turn: FanOutTurn) => Promise<unknown>): CustomJob {
  const writes = new Writes();
  async function run(url: string, seconds: number, start: () => void): Promise<number> {
    let written = 0;
    function beforeWrite() {
      if (written++ === 0) start();
    }
    await drive({ url, seconds, writes, beforeWrite });
    return written;
  }
  // The slots of one turn may not be free yet when the next begins.
  return { run, fill: writes.unsignedHistory(LOBBY, 1), settings: admitWaiters(2 * count) };
}

function waking(count: number): CustomJob {
  return fanOut(count, ({ url, seconds, writes, beforeWrite }) =>
    wakingLoad(url, count, () => {
      beforeWrite();
      return nextWake(url, LOBBY, writes);
    })(seconds),
  );
}

function streaming(count: number): CustomJob {
  return fanOut(count, ({ url, seconds, writes, beforeWrite }) => {
    const stream = eventStream(LOBBY, writes);
    function nextWrite() {
      beforeWrite();
      return stream.nextWrite();
    }
    return timeStreams(url, count, { ...stream, nextWrite }, seconds);
  });
}

export const FAN_OUT_CASES: Case[] = [
  ...Object.entries(ADDRESSES).map(clients),
  ...inBothFormats({
    id: "watch",
    work: "`/watch` with news in every room",
    size: [6, "rooms"],
    at: watching,
  }),
  { id: "waiters", work: "park long polls and wake them with a write", size: [100, "waiters"], at: waking },
  { id: "streams", work: "a write to event streams", size: [100, "streams"], at: streaming },
];
