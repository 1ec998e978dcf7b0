import { setTimeout as sleep } from "node:timers/promises";
import type { DirectoryJson } from "../../src/protocol/wire.ts";
import { atLeast, atMost, type CheckedRow, worstOf } from "../harness/checks.ts";
import type { Contender } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { type Server, startTechnocore } from "../harness/servers.ts";
import { bareFetch } from "../interfaces/room.ts";
import { type Connection, HEALTH_PATH, withConnections } from "../load/connection.ts";
import { sendAll } from "../load/send.ts";
import { repeatFor, time } from "../load/timing.ts";
import { copyStore, serveStore } from "../stores/copies.ts";
import { KEEP_EVERYTHING, ROOM_CAP } from "../stores/shape.ts";
import { LOBBY } from "../traffic/names.ts";
import { Writes } from "../traffic/writes.ts";
import { exportFullRoom, SEARCHES_WITHOUT_MATCH } from "./full-room.ts";

/** One piece of the work that might stall the server. */
type Step = () => Promise<unknown>;

const NO_STALL = atMost("ours", 50, "ms", worstOf);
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
    checks: [NO_STALL],
    async setUp(options) {
      const { url } = await start(options);
      return { ours: longestStall(url, stepOn(url)) };
    },
  };
}

/**
 * A shorter retention or a long stop makes every idle time start again. With a second of it, the whole store is
 * overdue a second after the start.
 */
async function serveOverdueStore({ scale, profileDir }: RowOptions): Promise<Server> {
  const { root } = await copyStore(scale);
  const retention = Object.fromEntries(Object.keys(KEEP_EVERYTHING).map((name) => [name, "1"]));
  return startTechnocore({ root, settings: { ...ROOM_CAP, ...retention }, profileDir });
}

async function countListed(url: string): Promise<number> {
  const { total, notes } = (await bareFetch(`${url}/rooms?limit=1&format=json`)) as DirectoryJson;
  return total + notes.total;
}

const EXPIRY_ROW: CheckedRow = {
  id: "stall-expiry",
  work: "longest stall while the whole large store expires",
  checks: [NO_STALL, atLeast("expired", 1000, "rooms and notes gone", worstOf)],
  async setUp(options) {
    const { url } = await serveOverdueStore(options);
    const atStart = await countListed(url);
    const probing = longestStall(url, () => sleep(100));
    return {
      ours: async (seconds) => ({
        ...(await probing(seconds)),
        details: { expired: atStart - (await countListed(url)) },
      }),
    };
  },
};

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
  EXPIRY_ROW,
];
