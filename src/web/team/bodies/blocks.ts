// Splits a body into prose, code and diffs. Nothing is left out, not even a fence, so no text can hide in the layout.

export type LineKind = "plain" | "added" | "removed" | "hunk" | "heading";

export interface Block {
  kind: "prose" | "code";
  /** Consecutive lines of one kind, with their line ends. */
  runs: { kind: LineKind; text: string }[];
}

const FENCE = /^ {0,3}(`{3,}(?!.*`)|~{3,})\s*(\w*)/;
const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const FILE_HEADING = /^(diff --git |index [\da-f]+\.\.|--- |\+\+\+ )/;
const INDENTED = /^(\t| {2})/m;

export const isDiff = (text: string): boolean => /^(@@ -\d.* @@|diff --git )/m.test(text);

/** Inside a hunk, `--- x` is a removed line and not a heading, so the lines that a hunk announces are counted. */
function diffColours(): (line: string) => LineKind {
  let linesLeft = 0;
  return (line) => {
    const hunk = HUNK.exec(line);
    if (hunk) linesLeft = Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1);
    if (line.startsWith("@@")) return "hunk";
    if (line.startsWith("diff ")) linesLeft = 0;
    if (linesLeft <= 0 && FILE_HEADING.test(line)) return "heading";
    const kind = line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "plain";
    if (line[0] !== "\\") linesLeft -= kind === "plain" ? 2 : 1;
    return kind;
  };
}

function toBlock(kind: Block["kind"], lines: string[], hasDiff = isDiff(lines.join(""))): Block {
  const colour = hasDiff ? diffColours() : (): LineKind => "plain";
  const runs: Block["runs"] = [];
  for (const text of lines) {
    const run = { kind: colour(text), text };
    const last = runs.at(-1);
    if (last?.kind === run.kind) last.text += text;
    else runs.push(run);
  }
  return { kind: hasDiff ? "code" : kind, runs };
}

/** @param isAttached an attached file is shown as code throughout. */
export function toBlocks(text: string, isAttached: boolean): Block[] {
  const lines = text.split(/(?<=\n)/);
  // A fence in a diff belongs to the file that is changed.
  const beforeFence = text.split(/^ {0,3}(?:```|~~~)/m, 1)[0] ?? "";
  if (isDiff(beforeFence) || (beforeFence === text && (isAttached || INDENTED.test(text))))
    return [toBlock("code", lines)];

  const blocks: Block[] = [];
  while (lines.length > 0) {
    const [, fence, language] = FENCE.exec(lines[0] ?? "") ?? [];
    const end = fence
      ? lines.findIndex((line, index) => index > 0 && line.trim().startsWith(fence)) + 1 || lines.length
      : lines.findIndex((line) => FENCE.test(line));
    const part = lines.splice(0, end === -1 ? lines.length : end);
    blocks.push(toBlock(fence ? "code" : "prose", part, language === "diff" || undefined));
  }
  return blocks;
}
