import { join } from "node:path";
import { expect, test } from "vitest";
import { factsFromPs } from "../../src/hosts/processes.ts";
import { operatorOf } from "../operations/operator.ts";
import { newRepository } from "../support/agents.ts";
import { CLI, launch, requireProgram } from "../support/programs.ts";
import { startServer } from "../support/server.ts";

const lastRecord = async (ok) => JSON.parse((await ok("export dev")).split("\n").at(-1));

test("two agents in one folder have their own names and inboxes, also in their shells", async () => {
  const { agent, ok, tell } = newRepository({ TECHNOCORE_NICK: "" });
  const env = { TECHNOCORE_NICK: "carol" };
  const [first, second] = [agent("claude", { env }), agent("gemini", { env })];
  expect([await first.begin(), await second.begin()]).toEqual(["carol", "carol-2"]);
  await second.ok("say dev mine");
  expect(await lastRecord(ok)).toMatchObject({ from: "carol-2", by: "carol" });
  await tell("@carol-2 for you");
  expect(await first.told("tool")).toBe("");
  expect(await second.told("tool")).toContain("for you");
  const posing = await second.run("say dev hello --nick pat");
  expect(posing).toMatchObject({ code: 1, stderr: expect.stringContaining("403") });
});

test("a tool call starts the server, and shares its name and its place in the inbox with the hooks", async () => {
  const { agent, tell, ok } = newRepository();
  const [first, second] = [agent("claude"), agent("claude")];
  await first.tool("say", { room: "dev", text: "hello" });
  expect(await lastRecord(ok)).toMatchObject({ from: "claude", by: "claude" });
  expect([await second.begin(), await first.begin()]).toEqual(["claude-2", "claude"]);
  await tell("@claude-2 by hook");
  expect(await second.told("tool")).toContain("by hook");
  await tell("@claude-2 by tool");
  const result = await second.tool("inbox");
  expect(result).toContain("by tool");
  expect(result).not.toContain("by hook");
  expect(await second.told("tool")).toBe("");
  expect(await ok("inbox --nick claude-2")).toBe("(nothing new)");
});

test("a resume gets its own name back, and a restart the one last used in its worktree", async () => {
  const { agent, git, home } = newRepository();
  git("commit", "--allow-empty", "-m", "first");
  git("worktree", "add", "../other");
  const cwd = join(home, "other");
  const agents = [agent("claude"), agent("claude"), agent("claude", { cwd })];
  for (const each of agents) await each.begin();
  for (const each of agents) await each.quit();

  expect(await agent("claude", { session: agents[1].session }).begin({ source: "resume" })).toBe("claude-2");
  expect(await agent("claude", { cwd }).begin()).toBe("claude-3");
  const restarted = agent("claude");
  expect(await restarted.begin()).toBe("claude");
  await restarted.hook("end", { reason: "clear" });
  expect(await restarted.begin({ source: "clear", session_id: "another" })).toBe("claude");
  expect(await agent("claude", { session: agents[1].session }).begin({ source: "resume" })).toBe("claude-4");
});

test("the conversations of one Codex daemon are separate agents", async () => {
  const { agent, ok } = newRepository();
  const daemon = agent("codex", { hostArgs: ["app-server"] });
  expect(await daemon.begin({ session_id: "a" })).toBe("codex");
  expect(await daemon.begin({ session_id: "b" })).toBe("codex-2");
  await daemon.ok("say dev hello", { env: { CODEX_SESSION_ID: "b" } });
  expect((await lastRecord(ok)).from).toBe("codex-2");
  expect(await daemon.tool("start", {}, { sessionId: "b" })).toContain("codex-2");
  await daemon.hook("end", { session_id: "a" });
  expect(await daemon.begin({ session_id: "c" })).toBe("codex");
});

test("on a shared server, the token names the agent, and other repositories and machines count", async () => {
  const server = await startServer({ profile: "team", access: "token" });
  const token = await operatorOf(server).newToken("ann");
  const variables = { TECHNOCORE_URL: server.url, TECHNOCORE_TOKEN: token };
  const [one, other] = [newRepository(variables), newRepository(variables)];
  const elsewhere = (name, at) =>
    one.ok(["note", "set", "p-agent-names", name, JSON.stringify({ machine: "far", pid: 1, at })]);
  await elsewhere("ann-2", Date.now());
  await elsewhere("ann-3", Date.now() - 3_600_000);
  expect(await one.agent("claude").begin()).toBe("ann");
  expect(await other.agent("codex").begin()).toBe("ann-3");
  expect(await other.agent("codex", { flags: ["--nick", "bo"] }).begin()).toBe("bo");
});

test("a hook that is tried by hand takes over only the shell in which it was typed", async () => {
  const { root, home, ok } = newRepository();
  const env = { HOME: home, NODE: process.execPath, CLI, TECHNOCORE_HOOK_TIMEOUT_MS: "30000" };
  const input = `echo '{"hook_event_name":"SessionStart"}' | "$NODE" "$CLI" hook claude\n`;
  expect((await launch("sh", [], { cwd: root, env, input }).finished).stdout).toContain("you are claude");
  await ok("say dev hello");
  expect((await lastRecord(ok)).from).toBe("pat");
});

test("a hook with wrong arguments or input says so, with a code that blocks nothing", async () => {
  const { start } = newRepository();
  for (const [command, problem] of [
    ["hook claude", /JSON object/],
    ["hook emacs", /no host/],
    ["hook claude --x", /unknown option/],
  ])
    expect(await start(command, { input: "[" }).finished).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(problem),
    });
});

test("ps, which macOS needs, gives a process's parent, command and a steady start", async (context) => {
  requireProgram(context, "ps");
  const { child, finished } = launch("sleep", ["60"]);
  const facts = factsFromPs(child.pid);
  expect(facts).toMatchObject({
    parent: process.pid,
    command: "sleep 60",
    started: expect.stringMatching(/^\w+$/),
  });
  child.kill();
  await finished;
  expect(factsFromPs(child.pid)).toBeUndefined();
});
