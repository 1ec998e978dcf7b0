import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { cliPath } from "../harness/checkout.ts";
import { type CheckedRow, longerByAtMost } from "../harness/checks.ts";
import { makeTempDirectory, onRelease } from "../harness/resources.ts";
import { timedOperation } from "../load/timing.ts";
import { LOBBY } from "../traffic/names.ts";
import type { Writes } from "../traffic/writes.ts";
import { bareFetch, serveRoom } from "./room.ts";

/** Starts `technocore mcp` as a host would, with no key to sign with. */
async function connect(url: string): Promise<Client> {
  const env = { HOME: makeTempDirectory(), TECHNOCORE_URL: url };
  const client = new Client({ name: "benchmark", version: "1" });
  onRelease(() => client.close());
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [cliPath(), "mcp"], env }),
  );
  return client;
}

function toolRow(
  name: string,
  argumentsOf: (writes: Writes) => Record<string, unknown>,
  pathOf: (writes: Writes) => string,
): CheckedRow {
  return {
    id: `mcp-${name.replace("_", "-")}`,
    work: `MCP tool \`${name}\` over stdio, against its request`,
    checks: [longerByAtMost("ours", "floor", 2)],
    async setUp(options) {
      const { url, writes } = await serveRoom(options);
      const client = await connect(url);
      async function call() {
        const { isError, content } = await client.callTool({ name, arguments: argumentsOf(writes) });
        if (isError) throw new Error(JSON.stringify(content));
      }
      return { ours: timedOperation(call), floor: timedOperation(() => bareFetch(url + pathOf(writes))) };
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
