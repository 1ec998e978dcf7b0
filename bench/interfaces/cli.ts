import { type CheckedRow, timesAtMost } from "../harness/checks.ts";
import { makeTempDirectory } from "../harness/resources.ts";
import type { Contenders } from "../harness/rounds.ts";
import type { RowOptions } from "../harness/row.ts";
import { startTechnocore } from "../harness/servers.ts";
import { timedOperation } from "../load/timing.ts";
import { TEAM_PROFILE } from "../team/store.ts";
import { LOBBY } from "../traffic/names.ts";
import { cliRunner, hookEvent, nodeRunner } from "./programs.ts";
import { serveRoom } from "./room.ts";

function besideBareNode(operation: () => Promise<unknown>): Contenders {
  const node = nodeRunner();
  return { ours: timedOperation(operation), floor: timedOperation(() => node(["-e", "0"])) };
}

function running(args: string[], variables?: NodeJS.ProcessEnv): Contenders {
  const technocore = cliRunner(variables);
  return besideBareNode(() => technocore(args));
}

/** The hook that follows each tool call, which has asked the server and found no message. */
async function quietHook({ profileDir }: RowOptions): Promise<Contenders> {
  const { url } = await startTechnocore({ root: makeTempDirectory(), settings: TEAM_PROFILE, profileDir });
  const technocore = cliRunner({ TECHNOCORE_URL: url });
  await technocore(["hook", "claude"], hookEvent("SessionStart"));
  // A hook that cannot reach its server soon falls silent too, so this proves that it can.
  await technocore(["say", LOBBY, "@claude ping", "--nick", "ann"]);
  const afterTool = () => technocore(["hook", "claude"], hookEvent("PostToolBatch"));
  if (!(await afterTool()).includes("ping")) throw new Error("the hook delivers no messages");
  return besideBareNode(async () => {
    const output = await afterTool();
    if (output !== "") throw new Error(`the hook said ${output}`);
  });
}

export const CLI_ROWS: CheckedRow[] = [
  {
    id: "cli-help",
    work: "`technocore --help`, against `node -e 0`",
    checks: [timesAtMost("ours", "floor", 1.5)],
    setUp: async () => running(["--help"]),
  },
  {
    id: "cli-read",
    work: "`technocore read`, against `node -e 0`",
    checks: [timesAtMost("ours", "floor", 3)],
    setUp: async (options) => running(["read", LOBBY], { TECHNOCORE_URL: (await serveRoom(options)).url }),
  },
  {
    id: "cli-hook",
    work: "a hook with nothing to say, against `node -e 0`",
    checks: [timesAtMost("ours", "floor", 2.5)],
    setUp: quietHook,
  },
];
