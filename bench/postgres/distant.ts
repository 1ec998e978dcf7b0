import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { atLeast, type CheckedRow } from "../harness/checks.ts";
import { makeTempDirectory, onRelease } from "../harness/resources.ts";
import { type Contender, medianRatio } from "../harness/rounds.ts";
import { type Server, startTechnocore } from "../harness/servers.ts";
import { withConnections } from "../load/connection.ts";
import { repeatFor } from "../load/timing.ts";
import { Writes } from "../traffic/writes.ts";
import { startCluster } from "./cluster.ts";

const ONE_WAY_MS = 2;
const WRITERS_PER_NODE = 4;

/** A proxy that delays all bytes in both directions. @returns the database's URL through it. */
async function delayed(databaseUrl: string): Promise<string> {
  const url = new URL(databaseUrl);
  const port = Number(url.port);
  const forward = (from: Socket, to: Socket): void => {
    from.on("data", (bytes) => setTimeout(() => to.write(bytes), ONE_WAY_MS));
    from.on("error", () => {}).on("close", () => setTimeout(() => to.destroy(), ONE_WAY_MS));
  };
  const proxy = createServer({ noDelay: true }, (node) => {
    const database = connect({ host: url.hostname, port, noDelay: true });
    forward(node, database);
    forward(database, node);
  }).unref();
  await once(proxy.listen(0, url.hostname), "listening");
  url.port = String((proxy.address() as AddressInfo).port);
  return url.href;
}

/** Writes a second, from writers that each have a room and wait for each reply. */
async function writingThrough(nodeCount: number, profile: string): Promise<Contender> {
  const cluster = await startCluster();
  const nodes: Server[] = [];
  onRelease(() => Promise.all(nodes.map((node) => node.stop())).finally(cluster.remove));
  const settings = { CHAT_PROFILE: profile, CHAT_DATABASE_URL: await delayed(`${cluster.url}/postgres`) };
  while (nodes.length < nodeCount)
    nodes.push(await startTechnocore({ root: makeTempDirectory(), settings, core: "both" }));
  const writes = new Writes();
  const countWrites = ({ url }: Server, node: number, seconds: number): Promise<unknown[][]> =>
    withConnections(url, WRITERS_PER_NODE, (writers) =>
      Promise.all(
        writers.map((writer, index) =>
          repeatFor(seconds, () => writer.send(writes.say(`room-${node}-${index}`))),
        ),
      ),
    );
  return async (seconds) => {
    const replies = await Promise.all(nodes.map((server, node) => countWrites(server, node, seconds)));
    return { value: replies.flat(2).length / seconds };
  };
}

export const DISTANT_ROWS: CheckedRow[] = Object.entries({ public: 3, team: 2.5 }).map(
  ([profile, target]) => ({
    id: `pg-distant-${profile}`,
    work: `the database 4 ms away, four writers on each node, \`${profile}\``,
    checks: [
      atLeast("four nodes", target, "times one node", (rounds, name) =>
        medianRatio(rounds, name, "one node"),
      ),
    ],
    setUp: async () => ({
      "one node": await writingThrough(1, profile),
      "four nodes": await writingThrough(4, profile),
    }),
  }),
);
