import { type CheckedRow, longerByAtMost } from "../harness/checks.ts";
import { timedOperation } from "../load/timing.ts";
import { LOBBY } from "../traffic/names.ts";
import type { Writes } from "../traffic/writes.ts";
import { startTools } from "./programs.ts";
import { bareFetch, serveRoom } from "./room.ts";

function toolRow(
  name: string,
  argumentsOf: (writes: Writes) => Record<string, unknown>,
  pathOf: (writes: Writes) => string,
): CheckedRow {
  return {
    id: `mcp-${name.replace("_", "-")}`,
    work: `MCP tool \`${name}\` over stdio, against its request`,
    checks: [longerByAtMost("ours", "floor", 1)],
    async setUp(options) {
      const { url, writes } = await serveRoom(options);
      const tools = await startTools(url);
      return {
        ours: timedOperation(() => tools.call(name, argumentsOf(writes))),
        floor: timedOperation(() => bareFetch(url + pathOf(writes))),
      };
    },
  };
}

export const MCP_ROWS: CheckedRow[] = [
  toolRow(
    "read_room",
    () => ({ room: LOBBY }),
    () => `/r/${LOBBY}?format=json`,
  ),
  toolRow(
    "say",
    (writes) => ({ room: LOBBY, text: writes.text() }),
    (writes) => `${writes.say(LOBBY)}?ack=1&format=json`,
  ),
];
