import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { cliPath } from "../harness/checkout.ts";
import { atMost, type CheckedRow, checkedCells } from "../harness/checks.ts";
import { urlOf } from "../harness/ports.ts";
import { makeTempDirectory, onRelease } from "../harness/resources.ts";
import type { Group } from "../harness/row.ts";
import { startNodeServer } from "../harness/servers.ts";
import { bareFetch, serveRoom } from "../interfaces/room.ts";
import { timedOperation } from "../load/timing.ts";
import { LOBBY } from "../traffic/names.ts";

/** Starts a hub with one subscriber. The result emits the method of each request that the subscriber gets. */
async function subscribe(url: string): Promise<EventEmitter> {
  const flags = ["--port", "0", "--allow-private-targets", "--url", url];
  const hub = await startNodeServer(
    [cliPath(), "bridge", "websub", ...flags, "--dir", makeTempDirectory()],
    {},
  );
  const requests = new EventEmitter();
  const subscriber = createServer(({ url: path = "", method = "" }, response) => {
    response.end(new URL(path, url).searchParams.get("hub.challenge"));
    requests.emit(method);
  });
  await once(subscriber.listen(0, "127.0.0.1"), "listening");
  onRelease(() => subscriber.close().closeAllConnections());
  const callback = `${urlOf(subscriber)}/`;
  const form = { "hub.mode": "subscribe", "hub.topic": `${url}/r/${LOBBY}`, "hub.callback": callback };
  await Promise.all([
    once(requests, "GET"),
    fetch(hub.url, { method: "POST", body: new URLSearchParams(form) }),
  ]);
  return requests;
}

/**
 * The clock starts before the write is sent, so the figure is an upper bound on the time from its commit.
 */
export const bridges: Group<CheckedRow> = {
  name: "bridges",
  rows: [
    {
      id: "bridge-websub",
      work: "from a write to the WebSub hub's outbound request",
      checks: [atMost("ours", 50, "ms")],
      async setUp(options) {
        const { url, writes } = await serveRoom(options);
        const requests = await subscribe(url);
        const write = () => bareFetch(`${url}${writes.say(LOBBY)}?ack=1&format=json`);
        return { ours: timedOperation(() => Promise.all([once(requests, "POST"), write()])) };
      },
    },
  ],
  cells: checkedCells,
};
