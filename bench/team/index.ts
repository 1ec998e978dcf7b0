import { type CheckedRow, checkedCells } from "../harness/checks.ts";
import type { Group } from "../harness/row.ts";
import { SPEED_ROWS } from "./speed.ts";
import { TOKEN_ROWS } from "./tokens.ts";

/** What a team's jobs cost an agent's context. */
export const tokens: Group<CheckedRow> = { name: "tokens", rows: TOKEN_ROWS, cells: checkedCells };

/** The routes of a team, on a store that has been in use for a long time. */
export const team: Group<CheckedRow> = { name: "team", rows: SPEED_ROWS, cells: checkedCells };
