import { Cell } from "../state/cell.ts";

/** What is wrong with the connection, by the request or loop that has noticed. */
export const warnings = new Cell<ReadonlyMap<symbol, string>>(new Map());

export function setWarning(source: symbol, warning?: string): void {
  if (warnings.value.get(source) === warning) return;
  const all = new Map(warnings.value);
  if (warning) all.set(source, warning);
  else all.delete(source);
  warnings.set(all);
}
