import { expect, test } from "vitest";
import { toBlocks } from "../../src/web/team/bodies/blocks.ts";

const kindsOf = (text) =>
  toBlocks(text, false).map(({ kind, runs }) => [kind, ...runs.map((run) => run.kind)].join(" "));

test.for([
  ["one\n- a list\n+ more", ["prose plain"]],
  ["if (a) {\n  b();\n}", ["code plain"]],
  ["see\n```diff\n-a\n+b\n```\nthanks", ["prose plain", "code plain removed added plain", "prose plain"]],
  ["see\n~~~\nnever closed", ["prose plain", "code plain"]],
  ["@@ -1 +1,2 @@\n ```\n+b\n", ["code hunk plain added"]],
  ["@@ -1 +1 @@\n--- a comment\n+++ b\n--- a/next\n", ["code hunk removed added heading"]],
])("%j is split into its kinds and loses nothing, with either line end", ([text, kinds]) => {
  for (const variant of [text, text.replaceAll("\n", "\r\n")]) {
    expect(kindsOf(variant)).toEqual(kinds);
    const runs = toBlocks(variant, false).flatMap((block) => block.runs);
    expect(runs.map((run) => run.text).join("")).toBe(variant);
  }
});
