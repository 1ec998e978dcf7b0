import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { HOSTS } from "../../src/hosts/formats.ts";
import { stopServer } from "../../src/hosts/own-server.ts";
import { succeeded } from "./cli.ts";
import { CLI, launch, launchCli, PROJECT } from "./programs.ts";
import { temporaryDirectory } from "./server.ts";

const wordsOf = (command) => (typeof command === "string" ? command.split(" ") : command);
let sessions = 0;

/** A git repository whose owner, pat, has an empty home. Agents run in it under stand-ins for their hosts. */
export function newRepository(variables = {}) {
  const home = realpathSync(temporaryDirectory());
  const root = join(home, "my project");
  // A loaded machine must not look like a server that hangs.
  const env = { HOME: home, USER: "pat", TECHNOCORE_HOOK_TIMEOUT_MS: "30000", ...variables };
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=p", "-c", "user.email=p@example.org", ...args], {
      cwd: root,
      env: { PATH: process.env.PATH, HOME: home },
      stdio: "pipe",
    });
  const projects = join(home, ".flop/projects");
  for (const folder of [root, projects]) mkdirSync(folder, { recursive: true });
  git("init");
  const directories = () => readdirSync(projects).map((name) => join(projects, name));
  onTestFinished(() => Promise.all(directories().map((directory) => stopServer({ directory }))));

  const start = (command, options) =>
    launchCli(wordsOf(command), { cwd: root, ...options, env: { ...env, ...options?.env } });
  const ok = async (command, options) => succeeded(await start(command, options).finished);
  return {
    home,
    root,
    git,
    start,
    ok,
    directories,
    file: (name) => join(directories()[0], name),
    server: () => JSON.parse(readFileSync(join(directories()[0], "server.json"), "utf8")),
    tell: (text) => ok(["say", "dev", text]),
    agent: (host, options = {}) =>
      startAgent(host, { cwd: root, home, ...options, env: { ...env, ...options.env } }),
  };
}

/** @param options `transcript` makes the host keep one. `hostArgs` go on the host's own command line. */
function startAgent(host, { cwd, home, env, flags = [], hostArgs = [], transcript = false, session }) {
  const program = join(PROJECT, "test/support/agent-host.mjs");
  const stdio = ["ignore", "ignore", "inherit", "ipc"];
  const { child, finished } = launch(process.execPath, [program, ...hostArgs], { cwd, env, stdio });
  const session_id = session ?? `session-${++sessions}`;
  const transcript_path = join(home, `${session_id}.jsonl`);
  if (transcript) writeFileSync(transcript_path, "", { flag: "a" });
  const waiting = new Map();
  child.on("message", ({ id, ...result }) => waiting.get(id)(result));
  const run = (command, { input = {}, ...options } = {}) =>
    new Promise((resolve) => {
      const id = waiting.size;
      waiting.set(id, resolve);
      child.send({ id, args: [process.execPath, CLI, ...wordsOf(command)], input, ...options });
    });
  const eventText = (moment, more) => {
    const [hook_event_name] = Object.entries(HOSTS[host].events).find(([, each]) => each === moment);
    return JSON.stringify({ hook_event_name, session_id, transcript_path, cwd, ...more });
  };

  const record = (text) => appendFileSync(transcript_path, `${text}\n`);
  /** Runs a hook. With `isDropped`, the host does not record its output. */
  const hook = async (moment, more = {}, { isDropped = false, closeOutput = false, env } = {}) => {
    const input = { text: eventText(moment, more), closeOutput };
    const stdout = succeeded(await run(["hook", host, ...flags], { input, env }));
    if (transcript && !isDropped) record(stdout);
    return stdout ? JSON.parse(stdout) : undefined;
  };
  /** What the model is told at that moment. */
  const told = async (...args) => {
    const output = await hook(...args);
    expect(output?.systemMessage).toBeUndefined();
    const { additionalContext, permissionDecisionReason } = output?.hookSpecificOutput ?? {};
    return additionalContext ?? permissionDecisionReason ?? output?.reason ?? "";
  };
  return {
    session: session_id,
    run,
    hook,
    record,
    /** Calls one tool, in an MCP process of its own. */
    async tool(name, args = {}, _meta = undefined) {
      const hello = {
        protocolVersion: "2025-06-18",
        capabilities: {},
        clientInfo: { name: host, version: "1" },
      };
      const text = [
        { id: 1, method: "initialize", params: hello },
        { method: "notifications/initialized" },
        { id: 2, method: "tools/call", params: { name, arguments: args, _meta } },
      ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
      const input = { text: text.join(""), keepOpenUntil: '"id":2' };
      const { stdout } = await run(["mcp", "--tools", "team", "--agent", host], { input });
      return JSON.parse(stdout.trim().split("\n").at(-1)).result.content[0].text;
    },
    told,
    ok: async (command, options) => succeeded(await run(command, options)),
    /** Starts a conversation, and gives the agent's name. */
    begin: async (more) => /you are ([\w-]+)/.exec(await told("start", { source: "startup", ...more }))?.[1],
    wait: (env = { CLAUDE_CODE_SESSION_ATTENDED: "1" }) =>
      run(["hook", host, "--wait"], { input: { text: eventText("stop") }, env }),
    async quit() {
      child.kill("SIGKILL");
      await finished;
    },
  };
}
