import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { succeeded } from "../support/cli.ts";
import { PROJECT, requireProgram, run } from "../support/programs.ts";
import { temporaryDirectory } from "../support/server.ts";
import { isLong } from "../support/soak.ts";

// A test that cannot fail proves nothing. Each fault goes into a scratch copy, whose quick tests must catch it.

const NOT_COPIED = /^(\.|node_modules$|dist$|data$)/;

const FAULTS = [
  {
    name: "answering before the sync",
    file: "src/store/sqlite/data-directory.ts",
    change: ["synchronous = FULL", "synchronous = NORMAL"],
    caughtBy: { "test/proof/sync-order.test.ts": /sent before it was synced/ },
  },
  {
    name: "a new directory that is not synced",
    file: "src/store/sqlite/data-directory.ts",
    change: ["fsyncSync(parent);", "void fsyncSync;"],
    caughtBy: { "test/proof/sync-order.test.ts": /the name of \S+ is synced/ },
  },
  {
    name: "a step of the clock that is taken for idle time",
    file: "src/store/clock-jumps.ts",
    change: ["lead - lastLead", "0 * lastLead"],
    caughtBy: { "test/store/model.test.ts": /seed 1, step \d+/ },
  },
  {
    name: "shorter retention that gives no grace",
    file: "src/rules/retention/remembered-settings.ts",
    change: ["if (isShortened)", "if (isShortened && now < 0)"],
    caughtBy: { "test/store/model.test.ts": /seed 1, step \d+/ },
  },
  {
    name: "a full team store that drops messages",
    file: "src/rules/retention/upkeep.ts",
    change: ["trimsWhenFull(draft.limits) &&", "trimsWhenFull({ profile: 'public' }) &&"],
    caughtBy: { "test/store/model.test.ts": /seed 1, step \d+/ },
  },
  {
    name: "forgetting spent nonces",
    file: "src/rules/rooms/say.ts",
    change: ["if (signature) spendNonce(", "if (signature && isNew && !isFresh) spendNonce("],
    caughtBy: { "test/store/model.test.ts": /to be 'stale-nonce'/, "test/proof/crashes.test.ts": /a replay/ },
  },
  {
    name: "a cursor that skips a record",
    file: "src/rules/rooms/range.ts",
    change: ["Math.min(since, head) + 1", "Math.min(since, head) + 2"],
    caughtBy: { "test/store/model.test.ts": /"since":\d+/ },
  },
  {
    name: "a counter that misses deletions",
    file: "src/rules/notes/lifecycle.ts",
    change: ["draft.totals.notes += added", "draft.totals.notes += Math.max(0, added)"],
    caughtBy: { "test/proof/crashes.test.ts": /- +"notes": \d/ },
  },
  {
    name: "a claim that overlooks the paths above it",
    file: "src/rules/team/claims.ts",
    change: ["[...keysAbove(ns, path), ...below]", "[...keysAbove(ns, path).slice(0, 0), ...below]"],
    caughtBy: {
      "test/store/model.test.ts": /to be 'path-held'/,
      "test/cluster/team.test.ts": /FAIL .* no two names hold/,
    },
  },
  {
    name: "a finished task that stays open",
    file: "src/rules/team/tasks.ts",
    change: ["task: as,", "task: as === 'done' ? 'open' : as,"],
    caughtBy: {
      "test/cluster/team.test.ts": /was given t\d/,
      "test/proof/crashes.test.ts": /expected 't1' to be 't2'/,
    },
  },
  {
    name: "an acknowledgement that takes an unread message along",
    file: "src/rules/team/names.ts",
    change: ["acknowledged: through }", "acknowledged: draft.totals.feedHead }"],
    caughtBy: { "test/store/model.test.ts": /\(readInbox\)/, "test/proof/crashes.test.ts": /the last read/ },
  },
  {
    name: "a private room in the feed",
    file: "src/rules/team/feed.ts",
    change: ["!isPrivate(room)", "!isPrivate(room.slice(1))"],
    caughtBy: { "test/cluster/team.test.ts": /to have a length of/, "test/proof/privacy.test.ts": /\/feed/ },
  },
];

test.for(FAULTS)("$name is caught", { timeout: 600_000 }, async ({ file, change, caughtBy }, context) => {
  const cwd = temporaryDirectory();
  const source = readFileSync(join(PROJECT, file), "utf8");
  expect(source).toContain(change[0]);
  if (!isLong) context.skip("it builds a copy of the project, so only the long form goes on");
  requireProgram(context, "strace");
  for (const path of readdirSync(PROJECT).filter((name) => !NOT_COPIED.test(name)))
    cpSync(join(PROJECT, path), join(cwd, path), { recursive: true });
  symlinkSync(join(PROJECT, "node_modules"), join(cwd, "node_modules"));
  writeFileSync(join(cwd, file), source.replace(...change));
  const settings = { cwd, env: { NO_COLOR: "1", HOME: cwd } };
  succeeded(await run("npm", ["run", "build", "--no-update-notifier"], settings));
  for (const [testFile, complaint] of Object.entries(caughtBy)) {
    const vitest = ["node_modules/vitest/vitest.mjs", "run", "--project", "sqlite", testFile];
    const { code, stderr } = await run(process.execPath, vitest, settings);
    expect(stderr, stderr).toMatch(complaint);
    expect(code).toBe(1);
  }
});
