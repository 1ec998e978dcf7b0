import { itemAt } from "./lookup.ts";
import type { Cells } from "./row.ts";

/**
 * Lays out a table that also reads well in a terminal: the first column to the left, the figures to
 * the right. A line may leave out columns that others have.
 * @param order Headings that come first, if a line has them.
 */
export function markdownTable(lines: Cells[], order: string[] = []): string {
  const used = lines.flatMap((line) => Object.keys(line));
  const headings = [...new Set([...order.filter((heading) => used.includes(heading)), ...used])];
  const columns = headings.map((heading, index) => {
    const cells = [heading, ...lines.map((line) => line[heading] ?? "")];
    const width = Math.max(...cells.map((cell) => cell.length));
    const isLabel = index === 0;
    const rule = (isLabel ? "" : ":").padStart(width, "-");
    return cells.map((cell) => (isLabel ? cell.padEnd(width) : cell.padStart(width))).toSpliced(1, 0, rule);
  });
  return itemAt(columns, 0)
    .map((_, line) => `| ${columns.map((column) => column[line]).join(" | ")} |`)
    .join("\n");
}
