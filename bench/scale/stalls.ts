import { setTimeout as sleep } from "node:timers/promises";
import { atMost, type CheckedRow, worstOf } from "../harness/checks.ts";
import type { Contender } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { type Server, startTechnocore } from "../harness/servers.ts";
import { type Connection, HEALTH_PATH, withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { repeatFor, time } from "../load/timing.ts";
import { copyStore, serveStore } from "../stores/copies.ts";
import { ROOM_CAP } from "../stores/shape.ts";
import { LOBBY } from "../traffic/names.ts";
import { Writes } from "../traffic/writes.ts";
import { exportFullRoom, SEARCHES_WITHOUT_MATCH } from "./full-room.ts";

/** One piece of the work that might stall the server. */
type Step = () => Promise<unknown>;

const HALF_TURN = 0.5;
const PROBE_PAUSE_MS = 1;
const TRIMMING_WRITERS = 8;

/** The slowest answer to a request that needs only the event loop, while `step` runs again and again. */
function longestStall(url: string, step: Step): Contender {
  async function probeOnce(probe: Connection): Promise<number> {
    await sleep(PROBE_PAUSE_MS);
    return time(() => probe.send(HEALTH_PATH));
  }
  return (seconds) =>
    withConnections(url, 1, async ([probe]) => {
      const [timesMs] = await Promise.all([
        repeatFor(seconds * HALF_TURN, () => probeOnce(probe)),
        repeatFor(seconds * HALF_TURN, step),
      ]);
      return { value: Math.max(...timesMs) };
    });
}

function stallRow(
  id: string,
  during: string,
  start: (options: RowOptions) => Promise<Server>,
  stepOn: (url: string) => Step,
): CheckedRow {
  return {
    id: `stall-${id}`,
    work: `longest stall ${during}`,
    checks: [atMost("ours", 50, "ms", worstOf)],
    async setUp(options) {
      const { url } = await start(options);
      return { ours: longestStall(url, stepOn(url)) };
    },
  };
}

/** With the default retention, everything in a generated store is overdue. */
async function serveOverdueStore({ scale, profileDir }: RowOptions): Promise<Server> {
  const { root } = await copyStore(scale);
  return startTechnocore({ root, settings: ROOM_CAP, profileDir });
}

/** Long messages go round the ring within a turn. */
function trimming(url: string): Step {
  const writes = new Writes({ length: 4000 });
  return () => sendAll(url, writes.unsignedHistory(LOBBY, TRIMMING_WRITERS));
}

const searching =
  (url: string): Step =>
  () =>
    sendAll(
      url,
      SEARCHES_WITHOUT_MATCH.map(({ path }) => path),
    );
const exporting =
  (url: string): Step =>
  () =>
    exportFullRoom(url);

export const STALL_ROWS: CheckedRow[] = [
  stallRow("search", "during four searches of full rooms", serveStore, searching),
  stallRow("export", "during exports", serveStore, exporting),
  stallRow("trims", "while a ring trims", serveStore, trimming),
  stallRow("expiry", "while the whole large store expires", serveOverdueStore, () => () => sleep(100)),
];
