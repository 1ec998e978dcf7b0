import { type CheckedRow, checkedCells } from "../harness/checks.ts";
import type { Group } from "../harness/row.ts";
import { BACKUP_ROW } from "./backup.ts";
import { IMPORT_ROWS } from "./import.ts";

/** The operator's long commands. */
export const operations: Group<CheckedRow> = {
  name: "operations",
  rows: [BACKUP_ROW, ...IMPORT_ROWS],
  cells: checkedCells,
};
