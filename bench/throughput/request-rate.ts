import { httpFloor, type TrafficSample } from "../floors/http.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import type { Contender } from "../harness/rounds.ts";
import type { SetUp } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { sendAll } from "../load/send.ts";
import { advancingLoad } from "../load/wrk.ts";
import { type Peer, startPeers } from "../peers/index.ts";
import { inTurn, take } from "../traffic/sequences.ts";
import { Writes } from "../traffic/writes.ts";

/** How many real replies the size of the floor's body is averaged over. */
const SAMPLE_SIZE = 1000;

export interface Workload {
  /** The rooms or notes that the row goes round, in order. */
  names: string[];
  /** The writes that fill the store before the row starts. */
  fill: (writes: Writes, names: string[]) => string[];
  /** The path of one measured request. */
  request: (name: string, writes: Writes) => string;
  floor?: (sample: TrafficSample) => Contender | Promise<Contender>;
  /** The same work for a peer, if peers have anything like it. */
  peer?: (peer: Peer, work: { names: string[]; meanBodyBytes: number }) => Promise<Contender>;
}

/** The set-up of a row that wrk drives. */
export function requestRate({ names, fill, request, floor = httpFloor, peer }: Workload): SetUp {
  return async ({ profileDir }) => {
    const root = makeTempDirectory();
    const writes = new Writes();

    // Another process does the filling, so the measured one has none of it in its caches or profile.
    const filler = await startTechnocore({ root });
    await sendAll(filler.url, fill(writes, names));
    await filler.stop();

    const { url } = await startTechnocore({ root, profileDir });
    const endless = inTurn(names, (name) => request(name, writes));
    const paths = take(endless, SAMPLE_SIZE);
    const { meanBodyBytes } = await sendAll(url, paths);
    return {
      ours: advancingLoad(url, endless),
      floor: await floor({ paths, meanBodyBytes }),
      ...(peer && (await startPeers((each) => peer(each, { names, meanBodyBytes })))),
    };
  };
}
