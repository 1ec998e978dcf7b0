import { type CheckedRow, checkedCells } from "../harness/checks.ts";
import type { Group } from "../harness/row.ts";
import { CLI_ROWS } from "./cli.ts";
import { CLIENT_ROWS } from "./client.ts";
import { MCP_ROWS } from "./mcp.ts";

/** What each way of calling the server adds to the request itself. */
export const interfaces: Group<CheckedRow> = {
  name: "interfaces",
  rows: [...CLI_ROWS, ...CLIENT_ROWS, ...MCP_ROWS],
  cells: checkedCells,
};
