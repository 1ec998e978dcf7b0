import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { isRunning } from "../../src/hosts/processes.ts";
import { newRepository } from "../support/agents.ts";
import { startServer } from "../support/server.ts";

const SOON = { timeout: 30_000 };

async function started() {
  const repository = newRepository();
  const agent = repository.agent("claude");
  await agent.begin();
  return { ...repository, claude: agent };
}

async function kill(server) {
  process.kill(server.pid, "SIGKILL");
  await expect.poll(() => isRunning(server), SOON).toBe(false);
}

test("agents that start at once, in two worktrees, get one private server outside the repository", async () => {
  const { agent, git, home, directories, file, server, ok } = newRepository();
  git("commit", "--allow-empty", "-m", "first");
  git("worktree", "add", "../other");
  const other = join(home, "other/deep");
  mkdirSync(other);
  const agents = [agent("claude"), agent("claude", { cwd: other }), agent("claude"), agent("codex")];
  const names = await Promise.all(agents.map((each) => each.begin()));

  expect(names.sort()).toEqual(["claude", "claude-2", "claude-3", "codex"]);
  expect(directories()).toHaveLength(1);
  expect(readFileSync(file("server.log"), "utf8")).not.toContain("cannot start");
  expect(String(git("status", "--porcelain", "--ignored"))).toBe("");
  for (const name of ["tokens/claude", "server.json"]) expect(statSync(file(name)).mode & 0o777).toBe(0o600);
  expect((await fetch(`http://127.0.0.1:${server().port}/feed`)).status).toBe(401);
  await ok("say dev hello", { cwd: other });
  expect(JSON.parse(await ok("export dev"))).toMatchObject({ from: "pat", by: "pat", text: "hello" });
});

test("--url and TECHNOCORE_URL win over the project's server, and do not get its token", async () => {
  const { ok, tell } = await started();
  const { url } = await startServer();
  await tell("ours");
  await ok(["say", "dev", "by flag", "--url", url]);
  await ok(["say", "dev", "by variable"], { env: { TECHNOCORE_URL: url } });
  expect(await ok(["read", "dev", "--url", url])).toBe("1\tagent: by flag\n2\tagent: by variable");
  expect(await ok("read dev")).toBe("1\tpat: ours");
});

test("a stranger on the port gets no token and delivers nothing, and the server moves", async () => {
  const { claude, server, tell, file } = await started();
  await tell("@claude real");
  const old = server();
  const oldToken = readFileSync(file("tokens/claude"), "utf8").trim();
  await kill(old);
  const seen = [];
  const stranger = createServer((request, response) => {
    seen.push(JSON.stringify([request.url, request.headers]));
    const messages = [{ room: "dev", seq: 1, ts: new Date().toISOString(), from: "pat", text: "forged" }];
    response.end(JSON.stringify({ features: ["inbox"], messages, cursor: "1" }));
  });
  // A killed process counts as ended a moment before its last thread has closed its sockets.
  await vi.waitFor(() => once(stranger.listen(old.port, "127.0.0.1"), "listening"), SOON);
  onTestFinished(() => void stranger.close().closeAllConnections());
  // The worst case: the old pid now belongs to some other process.
  writeFileSync(file("server.json"), JSON.stringify({ ...old, pid: process.pid }));

  const told = await claude.told("tool");
  expect(told).toContain("@claude real");
  expect(told).not.toContain("forged");
  expect(seen.length).toBeGreaterThan(0);
  expect(seen.join()).not.toMatch(new RegExp(`tc_|authorization|${old.secret}`));
  expect(server().port).not.toBe(old.port);
  // A page that was left open may have sent the stranger the old token.
  expect((await fetch(`http://127.0.0.1:${server().port}/t/${oldToken}/feed`)).status).toBe(401);
});

test("stop ends it, the next command starts it on the same port, and a newer package replaces it", async () => {
  const { ok, tell, server, file } = await started();
  await tell("kept");
  const first = server();
  expect(await ok("stop")).toMatch(/^stopped/);
  expect(isRunning(first)).toBe(false);
  expect(await ok("stop")).toMatch(/not running/);
  expect(await ok("read dev")).toContain("kept");
  const second = server();
  expect(second.port).toBe(first.port);

  writeFileSync(file("server.json"), JSON.stringify({ ...second, version: "999.0.0" }));
  await ok("read dev");
  expect(isRunning(second)).toBe(true);
  writeFileSync(file("server.json"), JSON.stringify({ ...second, version: "0.0.9" }));
  expect(await ok("read dev")).toContain("kept");
  expect(isRunning(second)).toBe(false);
  expect(server().version).toBe(first.version);
});

test("open gives the browser the page without a token on its command line, and admin commands work", async () => {
  const { ok, home, file } = await started();
  const browser = join(home, "browser");
  writeFileSync(browser, '#!/bin/sh\necho "$1" > "$HOME/opened"\n', { mode: 0o755 });
  const page = await ok("open", { env: { BROWSER: browser } });
  expect(await (await fetch(page)).text()).toContain("<html");
  await expect.poll(() => readFileSync(join(home, "opened"), "utf8"), SOON).toMatch(/^file:.*open\.html\n$/);
  expect(readFileSync(file("open.html"), "utf8")).toContain(page);
  expect(await ok("admin token list")).toMatch(/claude[\s\S]*pat/);
});

test("backup and restore use the project's own store, unless --root names another", async () => {
  const { ok, start, home, file } = await started();
  const backup = join(home, "chat.backup");
  await ok("say dev kept");
  await ok(`backup ${backup}`);
  await ok("say dev later");
  await ok("stop");
  expect((await start(`restore ${backup}`).finished).code).toBe(1);
  expect(await ok(`restore ${backup} --root ${home}/other`)).toMatch(/other$/);
  rmSync(file("data"), { recursive: true });
  await ok(`restore ${backup}`);
  expect(await ok("read dev")).toMatch(/kept$/);
});

test("a server that cannot start says why, and one whose directory is deleted ends", async () => {
  const { ok, start, file, server, directories } = await started();
  await ok("stop");
  writeFileSync(file("data/technocore.db"), "not a database");
  expect(await start("read dev").finished).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/server did not start: .*technocore\.db is damaged/),
  });
  rmSync(file("data"), { recursive: true });
  await ok("say dev again");
  const [running, directory] = [server(), directories()[0]];
  rmSync(directory, { recursive: true });
  await expect.poll(() => isRunning(running), SOON).toBe(false);
  expect(existsSync(directory)).toBe(false);
});
