import { itemAt } from "../harness/lookup.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import type { Contender } from "../harness/rounds.ts";
import type { SetUp } from "../harness/row.ts";
import { type Server, startTechnocore } from "../harness/servers.ts";
import { cpuMicroseconds } from "../harness/usage.ts";
import { sendAll } from "../load/send.ts";
import { advancingLoad } from "../load/wrk.ts";
import { inTurn } from "../traffic/sequences.ts";
import { Writes } from "../traffic/writes.ts";
import { startNodes } from "./nodes.ts";

/**
 * The same requests to SQLite, to one node and to two.
 * @param depth How many messages each holds at first.
 */
export function engineRates(
  rooms: string[],
  depth: number,
  request: (room: string, writes: Writes) => string,
): SetUp {
  async function loadOn(name: string, servers: Server[]): Promise<Contender> {
    const writes = new Writes();
    await sendAll(itemAt(servers, 0).url, writes.history(rooms, depth));
    // Each node gets its own share of the keys, or one key's nonces would overtake each other.
    const loads = servers.map(({ url }, index) =>
      advancingLoad(
        url,
        inTurn(rooms, (room) => {
          const paths = servers.map(() => request(room, writes));
          return itemAt(paths, index);
        }),
      ),
    );
    const cpu = () => servers.reduce((sum, { pid }) => sum + cpuMicroseconds(pid), 0);
    return async (seconds) => {
      const before = cpu();
      const samples = await Promise.all(loads.map((load) => load(seconds)));
      const value = samples.reduce((sum, sample) => sum + sample.value, 0);
      const details = { [`${name} µs each`]: (cpu() - before) / (value * seconds) };
      return { value, details, fault: samples.find(({ fault }) => fault)?.fault };
    };
  }
  return async ({ profileDir }) => ({
    SQLite: await loadOn("SQLite", [await startTechnocore({ root: makeTempDirectory() })]),
    "one node": await loadOn("one node", await startNodes(1, profileDir)),
    "two nodes": await loadOn("two nodes", await startNodes(2)),
  });
}
