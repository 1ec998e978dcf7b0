import { mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mcpHook } from "../../../src/cli/actions/mcp.ts";
import { overHttp, overStdio } from "../../mcp/host.ts";
import { newRepository } from "../../support/agents.ts";
import { succeeded } from "../../support/cli.ts";
import { CLI, requireProgram, run } from "../../support/programs.ts";
import { visitTeam } from "./team.ts";

test.for([
  { server: "an open server", access: "open" },
  { server: "a private server, with the person's token", access: "token" },
  { server: "a private server, with a token for the agents", access: "token", agentsToken: "bots" },
  { server: "a private server with the public profile", access: "token", settings: { profile: "public" } },
])("each set-up works as pasted on $server", async ({ access, agentsToken, settings }, context) => {
  requireProgram(context, "curl");
  const { page, arrive, ask, tell, tokenOf, button, field, see } = await visitTeam(context, {
    access,
    settings,
    hooks: { mcp: mcpHook() },
    browser: { permissions: ["clipboard-read", "clipboard-write"] },
  });
  const copied = async (what) => {
    await button(`Copy ${what}`).click();
    await see(`Copied ${what}.`);
    return page.evaluate(() => navigator.clipboard.readText());
  };
  const { home, root, agent } = newRepository();
  const bin = join(home, "bin");
  // Setup takes a project with this folder for one that uses Claude Code.
  for (const folder of [bin, join(root, ".claude")]) mkdirSync(folder);
  symlinkSync(CLI, join(bin, "technocore"));
  const env = { HOME: home, PATH: `${bin}:${process.env.PATH}` };
  const paste = async (command) => succeeded(await run("sh", ["-c", command], { cwd: root, env }));
  const sayThrough = (url, text) => paste(`curl -fsS '${url}/r/lobby/say/newcomer/${text}'`);

  await arrive("#connect");
  if (agentsToken) await field("Token for the agents").fill(await tokenOf(agentsToken));
  const isTeam = !settings;
  if (isTeam) {
    await paste(await copied("the setup command"));
    const claude = agent("claude");
    const name = await claude.begin();
    expect(name).not.toBe("dana");
    await tell("dana", `@${name} welcome`);
    expect(await claude.told("stop")).toContain("welcome");
  }

  const [, base] = /^Read (\S+)\/skill\.md /.exec(await copied("the line"));
  expect(await paste(`curl -fsS '${base}/skill.md'`)).toContain("name: technocore-chat");
  await sayThrough(base, "line");

  await paste(await copied("the skill command"));
  const skill = join(home, ".claude/skills/technocore-chat/SKILL.md");
  await sayThrough(/^---\nname: .*\nYour server is (\S+)\n$/s.exec(readFileSync(skill, "utf8"))[1], "skill");
  if (access === "token") expect(statSync(skill).mode & 0o077).toBe(0);

  await (await overHttp(await copied("the MCP URL"))).ok("say", { room: "lobby", text: "url" });
  const { technocore } = JSON.parse(await copied("the MCP settings")).mcpServers;
  const host = await overStdio({
    settings: { ...technocore, cwd: home, env: { ...env, ...technocore.env } },
  });
  await host.ok("say", { room: "lobby", text: "command" });

  const { messages } = await ask("dana", "/r/lobby");
  expect(messages.map(({ text }) => text)).toEqual(["line", "skill", "url", "command"]);
  for (const { from, by } of messages) {
    expect(by).toBe(access === "token" ? (agentsToken ?? "dana") : undefined);
    expect(from).not.toBe("dana");
  }
});
