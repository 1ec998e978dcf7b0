import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFailed, onTestFinished, vi } from "vitest";
import { succeeded } from "../support/cli.ts";
import { launch, run } from "../support/programs.ts";
import { HOSTS } from "./hosts.ts";
import { startModel } from "./model.ts";

const { TEST_FOLDER } = process.env;
const KEY_WAIT = { timeout: 3000, interval: 300 };
const SYSTEM_PATH = [dirname(process.execPath), "/usr/bin", "/bin"];

/** The copies that run.sh has installed. Only the first is on the PATH. */
export const INSTALLS = {
  tarball: { command: "technocore", path: [join(TEST_FOLDER, "from a tarball/bin"), ...SYSTEM_PATH] },
  git: { command: join(TEST_FOLDER, "from git's URL/node_modules/.bin/technocore"), path: SYSTEM_PATH },
};

const textsIn = (value) =>
  typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap((inner) => textsIn(inner));

/** A new repository whose user has an empty home. */
export async function newProject({ command, path } = INSTALLS.tarball) {
  const top = mkdtempSync(join(TEST_FOLDER, "t"));
  const [home, folder] = [join(top, "home"), join(top, "my project")];
  for (const each of [home, folder]) mkdirSync(each);
  const env = {
    HOME: home,
    PATH: path.join(delimiter),
    USER: "pat",
    LANG: "C.UTF-8",
    TERM: "xterm-256color",
  };
  const exec = async (program, ...args) => succeeded(await run(program, args, { cwd: folder, env }));
  const technocore = (...args) => exec(command, ...args);
  await exec("git", "init", "--quiet");

  /** Writes a host's own settings, and returns the environment that leads it to `model`. */
  function prepare(host, model) {
    for (const [name, text] of Object.entries(host.homeFiles(folder, model.url))) {
      mkdirSync(dirname(join(home, name)), { recursive: true });
      if (!existsSync(join(home, name))) writeFileSync(join(home, name), text);
    }
    // By default a hook gives up on a slow server and delivers later, as it may on a loaded machine.
    return { ...env, TECHNOCORE_HOOK_TIMEOUT_MS: "20000", ...host.variables(model.url) };
  }

  return {
    folder,
    home,
    exec,
    technocore,

    /** Runs a host without a terminal, up to its first request to the model. */
    async start(name, { prompt = "Begin.", args = [] } = {}) {
      const host = HOSTS[name];
      const model = await startModel(host.api);
      const options = { cwd: folder, env: prepare(host, model), detached: true };
      const { child, finished, output } = launch(
        host.program,
        [...host.headless(prompt, model.url), ...args],
        options,
      );
      // Two of the hosts run in a child of the process that is started.
      onTestFinished(() => void (child.exitCode ?? process.kill(-child.pid, "SIGKILL")));
      onTestFailed(() => console.error(`${name} printed:\n${output.stdout}${output.stderr}`));
      const agent = agentOf(host, folder, model, finished);
      await agent.nextRequest();
      return agent;
    },

    /** Opens a host in a terminal. Terminals of one host share their settings, and so must share a `model`. */
    async open(name, args = [], model = undefined) {
      const host = HOSTS[name];
      model ??= await startModel(host.api);
      const env = prepare(host, model);
      const socket = join(mkdtempSync(join(top, "tmux")), "s");
      const tmux = async (...words) =>
        succeeded(await run("tmux", ["-S", socket, ...words], { cwd: folder, env }));
      await tmux("new-session", "-d", "-x", "150", "-y", "50", "env", host.program, ...args);
      const screen = () => tmux("capture-pane", "-p");
      const shows = (text) => expect.poll(screen).toMatch(text);
      onTestFinished(async ({ task }) => {
        if (task.result.state === "fail") console.error(`${name} showed:\n${await screen()}`);
        await tmux("kill-server");
      });
      return Object.assign(agentOf(host, folder, model, new Promise(() => {})), {
        model,
        shows,
        /** A host may drop keys just after it shows a question, so they are pressed until the question goes. */
        async choose(choice) {
          await shows(choice);
          const selected = new RegExp(`[❯›] (\\d\\. )?${choice}$`, "m");
          for (let before = await screen(); before.includes(choice); before = await screen()) {
            await tmux("send-keys", selected.test(before) ? "Enter" : "Down");
            await vi.waitUntil(async () => (await screen()) !== before, KEY_WAIT).catch(() => {});
          }
        },
      });
    },
  };
}

/** The test plays the model. Between calls, the host is waiting for the reply to `request`. */
function agentOf(host, folder, model, finished) {
  let request;
  const conversation = () => textsIn(host.conversation(request.body)).join("\n");
  const exit = finished.then(({ code }) => ({ code }));

  async function nextRequest() {
    const next = await Promise.race([model.nextRequest(), exit]);
    expect(next, "the host ended instead of asking the model").toHaveProperty("body");
    request = next;
  }

  /** Replies, and returns what is new in the next request. */
  async function step(call) {
    const before = host.conversation(request.body).length;
    request.reply(call);
    await nextRequest();
    return textsIn(host.conversation(request.body).slice(before + 1)).join("\n");
  }

  return {
    nextRequest,
    conversation,
    wholeRequest: () => textsIn(request.body).join("\n"),
    name: () => /Technocore: you are ([\w-]+)/.exec(conversation())?.[1],
    timesSeen: (text) => conversation().split(text).length - 1,
    /** Our tools that post. Some hosts load tools on demand, and ask the model before the MCP server is up. */
    async findTools() {
      const offered = () => host.offered(request.body).filter((name) => /technocore_+say$/.test(name));
      for (let tries = 0; host.findTools && offered().length === 0 && tries < 60; tries++) {
        await setTimeout(tries && 1000);
        await step(host.findTools);
      }
      return offered();
    },
    step,
    call: (name, args = {}) => step(host.tool(name, args)),
    shell: (command) => step(host.shell(command)),
    write: (file, content) => step(host.write(folder, file, content)),
    /** Ends the turn, where a hook is expected to make it go on. */
    tryToStop: () => step(undefined),
    endTurn: () => request.reply(undefined),
    /** Ends the turn, after which the host must exit without another request. */
    async finish(lastStep = undefined) {
      request.reply(lastStep);
      const next = await Promise.race([model.nextRequest(), exit]);
      expect(next.body ? textsIn(host.conversation(next.body).at(-1)) : next).toEqual({ code: 0 });
    },
  };
}
