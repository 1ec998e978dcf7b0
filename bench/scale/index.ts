import { type CheckedRow, checkedCells } from "../harness/checks.ts";
import type { Group } from "../harness/row.ts";
import { FOOTPRINT_ROWS } from "./footprint.ts";
import { FULL_ROOM_ROWS } from "./full-room.ts";
import { LATENCY_ROWS } from "./latency.ts";
import { MIXED_ROW } from "./mixed.ts";
import { SECOND_CORE_ROW } from "./second-core.ts";
import { STALL_ROWS } from "./stalls.ts";

/** What a large store and many waiters do to the server. */
export const scale: Group<CheckedRow> = {
  name: "scale",
  rows: [...LATENCY_ROWS, ...FOOTPRINT_ROWS, MIXED_ROW, SECOND_CORE_ROW, ...FULL_ROOM_ROWS, ...STALL_ROWS],
  cells: checkedCells,
};
