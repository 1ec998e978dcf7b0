import { startBareServer } from "../floors/http.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import type { SetUp } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { type Stream, streamingLoad, wakingLoad } from "../load/waiters.ts";
import { startPeers } from "../peers/index.ts";
import { LOBBY } from "../traffic/names.ts";
import { admitWaiters, eventStream, nextWake, wakeAfter } from "../traffic/waits.ts";
import { Writes } from "../traffic/writes.ts";

/** How many real replies the size of the floor's body is averaged over. */
const SAMPLE_SIZE = 100;
/** What the floor's bodies are made of. */
const FILLER = "x";

/** A woken waiter gets a view of one record, and so does a reader who asks for the newest. */
async function sampleBodyBytes(url: string, writes: Writes): Promise<number> {
  let total = 0;
  for (let written = 0; written < SAMPLE_SIZE; written++) {
    await sendAll(url, [writes.say(LOBBY)]);
    total += (await sendAll(url, [`/r/${LOBBY}?limit=1`])).meanBodyBytes;
  }
  return Math.round(total / SAMPLE_SIZE);
}

function sampleEventBytes(url: string, { request, opened, nextWrite }: Stream): Promise<number> {
  return withConnections(url, 1, async ([reader]) => {
    await reader.send(request, opened);
    let total = 0;
    for (let written = 0; written < SAMPLE_SIZE; written++) {
      const { write, expected } = nextWrite();
      const [chunk] = await Promise.all([reader.receive(expected), sendAll(url, [write])]);
      // A chunk starts with its size.
      total += Number.parseInt(chunk, 16);
    }
    return Math.round(total / SAMPLE_SIZE);
  });
}

/** The set-up of a row in which one write answers `waiterCount` long polls on one room. */
export function wakeRate(waiterCount: number): SetUp {
  return async ({ profileDir }) => {
    const writes = new Writes();
    const settings = admitWaiters(waiterCount);
    const ours = await startTechnocore({ root: makeTempDirectory(), settings, profileDir });
    const floor = await startBareServer("park", await sampleBodyBytes(ours.url, writes));

    return {
      ours: wakingLoad(ours.url, waiterCount, () => nextWake(ours.url, LOBBY, writes)),
      floor: wakingLoad(floor.url, waiterCount, async () => wakeAfter(LOBBY, 0, writes)),
      ...(await startPeers((peer) => peer.wake({ room: LOBBY, waiterCount }))),
    };
  };
}

/** The set-up of a row in which one write reaches `streamCount` event streams of one room. */
export function streamRate(streamCount: number): SetUp {
  return async ({ profileDir }) => {
    // The slots of one turn may not be free yet when the next begins.
    const settings = admitWaiters(2 * streamCount);
    const ours = await startTechnocore({ root: makeTempDirectory(), settings, profileDir });
    const stream = eventStream(LOBBY, new Writes());
    const floor = await startBareServer("stream", await sampleEventBytes(ours.url, stream));

    return {
      ours: streamingLoad(ours.url, streamCount, stream),
      floor: streamingLoad(floor.url, streamCount, {
        ...stream,
        opened: FILLER,
        nextWrite: () => ({ ...stream.nextWrite(), expected: FILLER }),
      }),
      ...(await startPeers((peer) => peer.stream({ room: LOBBY, waiterCount: streamCount }))),
    };
  };
}
