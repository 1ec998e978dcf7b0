import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { atMost, type Check, type CheckedRow, checkedCells, figure, worstOf } from "../harness/checks.ts";
import { medianOf } from "../harness/rounds.ts";
import type { Group } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { residentBytes } from "../harness/usage.ts";
import { copyDirectory } from "../stores/copies.ts";
import { KEEP_EVERYTHING, ROOM_CAP } from "../stores/shape.ts";

const LONGEST_UPGRADE_MS = 3_600_000;
/** What the mix allows a server on the same store. */
const SERVING_MEGABYTES = 300;

/** Only the release can write its own format, so its own benchmark generates the store. */
async function releasedStore(released: string | undefined, scale: number): Promise<string> {
  if (!released) throw new Error("give a built checkout of 0.1.0 with --released");
  const { cachedStore } = await import(pathToFileURL(resolve(released, "bench/stores/cache.mjs")).href);
  return cachedStore(scale);
}

const timeAndMemory: Check = (rounds) => {
  const verdict = atMost("megabytes", SERVING_MEGABYTES, "MB resident", worstOf)(rounds);
  return { ...verdict, measured: `${figure(medianOf(rounds, "ours"))} s; ${verdict.measured}` };
};

function upgrading(profile: string): CheckedRow {
  return {
    id: `upgrade-${profile}`,
    work: `the first start on a large store of 0.1.0, as \`${profile}\``,
    checks: [timeAndMemory],
    async setUp({ released, scale, profileDir }) {
      const original = await releasedStore(released, scale);
      const settings = { ...ROOM_CAP, ...KEEP_EVERYTHING, CHAT_PROFILE: profile };
      async function ours() {
        const root = await copyDirectory(original);
        const start = performance.now();
        const server = await startTechnocore({
          root,
          settings,
          profileDir,
          startTimeoutMs: LONGEST_UPGRADE_MS,
        });
        const value = (performance.now() - start) / 1000;
        const megabytes = residentBytes(server.pid).peak / 1e6;
        await server.stop();
        await rm(root, { recursive: true });
        return { value, details: { megabytes } };
      }
      return { ours };
    },
  };
}

/** A team's server also puts every stored message into its feed. */
export const upgrade: Group<CheckedRow> = {
  name: "upgrade",
  isOptional: true,
  rows: ["public", "team"].map(upgrading),
  cells: checkedCells,
};
