import { makeTempDirectory, onRelease } from "../harness/resources.ts";
import { type Server, startTechnocore } from "../harness/servers.ts";
import { startCluster } from "./cluster.ts";

/** Starts servers on a cluster of their own, which goes with the row. */
export async function startNodes(count: number, profileDir?: string): Promise<Server[]> {
  const cluster = await startCluster();
  const nodes: Server[] = [];
  onRelease(() => Promise.all(nodes.map((node) => node.stop())).finally(cluster.remove));
  const settings = { CHAT_DATABASE_URL: `${cluster.url}/postgres` };
  while (nodes.length < count)
    nodes.push(await startTechnocore({ root: makeTempDirectory(), settings, profileDir }));
  return nodes;
}
