import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT } from "../support/programs.ts";
import { HOSTS } from "./hosts.ts";
import { newProject } from "./project.ts";

/** Checks that two running agents have their own names, inboxes and claims. */
async function expectSeparate(project, host, first, second) {
  expect([first.name(), second.name()].sort()).toEqual([host, `${host}-2`]);
  for (const agent of [first, second]) await agent.findTools();
  expect(await first.call("claim", { paths: ["shared.txt"] })).toContain("ok, yours");
  await first.call("say", { room: "dev", text: `@${second.name()} only-for-the-second` });
  await project.technocore("say", "dev", `@${first.name()} only-for-the-first`);

  expect(await second.write("shared.txt", "second\n")).toMatch(new RegExp(`${first.name()}(?!-)`));
  expect(existsSync(join(project.folder, "shared.txt"))).toBe(false);
  await first.write("shared.txt", "first\n");
  expect(readFileSync(join(project.folder, "shared.txt"), "utf8")).toBe("first\n");

  await second.call("say", { room: "dev", text: "written-by-the-second" });
  expect(await project.technocore("read", "dev")).toMatch(
    new RegExp(`\t${second.name()}: written-by-the-second`),
  );
  expect([first.timesSeen("only-for-the-first"), second.timesSeen("only-for-the-first")]).toEqual([1, 0]);
  expect(second.timesSeen("only-for-the-second")).toBe(1);
}

test.each(Object.keys(HOSTS))("two of %s that start at once in one folder stay apart", async (host) => {
  const project = await newProject();
  await project.technocore("setup", host);
  const agents = await Promise.all([project.start(host), project.start(host)]);
  await expectSeparate(project, host, ...agents);
  // A command in an agent's shell speaks under that agent's name.
  for (const agent of agents) {
    await agent.shell("technocore say shell hello");
    expect((await project.technocore("read", "shell")).split("\n").at(-1)).toContain(
      `\t${agent.name()}: hello`,
    );
    await agent.finish();
  }
});

test("two Codex terminals stay apart, though one daemon runs both", async () => {
  const project = await newProject();
  await project.technocore("setup", "codex");
  const args = ["--dangerously-bypass-approvals-and-sandbox", "Begin."];
  const first = await project.open("codex", args);
  await first.choose("Trust all and continue");
  await first.nextRequest();
  const second = await project.open("codex", args, first.model);
  await second.nextRequest();
  await expectSeparate(project, "codex", first, second);
});

test("Claude Code hands a patch to Codex, with nothing but setup before it", async () => {
  const project = await newProject();
  const file = join(project.folder, "greet.py");
  const [original, fixed] = ['def greet():\n\treturn "helo"\n', 'def greet():\n\treturn "héllo"  \n\n'];
  writeFileSync(file, original);
  await project.exec("git", "add", ".");
  await project.technocore("setup", "claude", "codex");
  const [claude, codex] = await Promise.all([project.start("claude"), project.start("codex")]);

  for (const agent of [claude, codex]) await agent.findTools();
  writeFileSync(file, fixed);
  await claude.shell("git diff > fix.diff && git checkout greet.py");
  await claude.call("say", { room: "dev", text: "@codex please apply this", file: "fix.diff" });
  expect(readFileSync(file, "utf8")).toBe(original);

  const delivered = await codex.tryToStop();
  expect(delivered).toContain("please apply this");
  expect(delivered).not.toContain("héllo");
  const [path] = /\/r\/dev\/\d+\/body/.exec(delivered);
  const [, saved] = /saved, untrusted: (.+)/.exec(await codex.call("read_body", { path, save: true }));
  await codex.shell(`git apply '${saved}'`);
  expect(readFileSync(file, "utf8")).toBe(fixed);
  await codex.call("say", { room: "dev", text: "applied-it", re: 1 });
  await codex.finish();

  expect(await claude.tryToStop()).toContain("applied-it");
  await claude.finish();
});

test("a message wakes an idle Claude Code in a terminal, time after time", async () => {
  const project = await newProject();
  await project.technocore("setup", "claude");
  const agent = await project.open("claude");
  await agent.choose("Use this MCP server");
  await expect.poll(() => project.technocore("setup", "--check")).toContain("a hook last ran");

  const texts = ["before-any-prompt", "after-a-turn", "after-another"];
  for (const [turns, text] of texts.entries()) {
    await project.technocore("say", "dev", `@claude ${text}`);
    await agent.nextRequest();
    expect(texts.map(agent.timesSeen)).toEqual(texts.map((_, index) => Number(index <= turns)));
    agent.endTurn();
    await agent.shows(new RegExp(`(Finished\\.[^]*?· done[^]*?){${turns + 1}}`));
  }
});

test.each([
  ["alone", []],
  ["beside setup", ["setup", "claude"]],
])("the Claude Code plugin works %s", async (_, setup) => {
  const project = await newProject();
  if (setup.length > 0) await project.technocore(...setup);
  await project.exec(HOSTS.claude.program, "plugin", "marketplace", "add", PROJECT);
  await project.exec(HOSTS.claude.program, "plugin", "install", "technocore@technocore");

  const agent = await project.start("claude");
  expect(agent.wholeRequest()).toContain("technocore:technocore");
  const says = await agent.findTools();
  expect(says).toHaveLength(1);
  await project.technocore("say", "dev", "@claude through-the-plugin");
  expect(await agent.step({ name: says[0], args: { room: "dev", text: "hello" } })).toContain("ok dev 2");
  expect(agent.timesSeen("through-the-plugin")).toBe(1);
  await agent.finish();
});
