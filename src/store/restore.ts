import type { Restore } from "../rules/rows.ts";

/** Starts a new generation of every room in a restored store. Both engines understand it. */
export function newGenerationSql(schema: string, { at }: Restore): string {
  const raised = `generation = CASE WHEN generation < ${at} THEN ${at} ELSE generation + 1 END`;
  return `UPDATE ${schema}.rooms SET ${raised}, restored_head = head;
    UPDATE ${schema}.reaped_rooms SET ${raised};`;
}
