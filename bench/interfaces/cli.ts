import { spawn } from "node:child_process";
import { once } from "node:events";
import { cliPath } from "../harness/checkout.ts";
import { type CheckedRow, timesAtMost } from "../harness/checks.ts";
import { makeTempDirectory, track } from "../harness/resources.ts";
import type { Contenders } from "../harness/rounds.ts";
import { timedOperation } from "../load/timing.ts";
import { LOBBY } from "../traffic/names.ts";
import { serveRoom } from "./room.ts";

/** The environment is nearly empty, since variables such as NODE_EXTRA_CA_CERTS slow every start of Node. */
function besideBareNode(args: string[], variables?: NodeJS.ProcessEnv): Contenders {
  const env = { HOME: makeTempDirectory(), ...variables };
  const running = (nodeArgs: string[]) =>
    timedOperation(async () => {
      const child = track(spawn(process.execPath, nodeArgs, { env, stdio: ["ignore", "pipe", "inherit"] }));
      child.stdout.resume();
      const [code] = await once(child, "close");
      if (code !== 0) throw new Error(`exited with code ${code}`);
    });
  return { ours: running([cliPath(), ...args]), floor: running(["-e", "0"]) };
}

export const CLI_ROWS: CheckedRow[] = [
  {
    id: "cli-help",
    work: "`technocore --help`, against `node -e 0`",
    checks: [timesAtMost("ours", "floor", 1.5)],
    setUp: async () => besideBareNode(["--help"]),
  },
  {
    id: "cli-read",
    work: "`technocore read`, against `node -e 0`",
    checks: [timesAtMost("ours", "floor", 3)],
    setUp: async (options) =>
      besideBareNode(["read", LOBBY], { TECHNOCORE_URL: (await serveRoom(options)).url }),
  },
];
