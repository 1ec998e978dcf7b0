import { execFileSync } from "node:child_process";
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import { getStaticTOMLValue, parseTOML } from "toml-eslint-parser";
import { expect, test } from "vitest";
import { ownServerUrl } from "../../src/hosts/own-server.ts";
import { succeeded } from "../support/cli.ts";
import { CLI, PROJECT, runCli } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const ALL = ["claude", "codex", "gemini"];
const SKILL = ".agents/skills/technocore/SKILL.md";
const TEAM_TOOLS = ["mcp", "--tools", "team", "--agent"];

/** A repository with the given files, whose user has only `technocore` on the PATH. */
function projectWith(files = {}) {
  const top = temporaryDirectory();
  const [root, home, bin] = ["my project", "home", "bin"].map((name) => join(top, name));
  for (const folder of [join(root, ".git"), home, bin]) mkdirSync(folder, { recursive: true });
  symlinkSync(CLI, join(bin, "technocore"));
  const write = (file, text) => {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  };
  for (const [file, text] of Object.entries(files)) write(file, text);
  const read = (file) => readFileSync(join(root, file), "utf8");
  const run = (args, env, cwd = root) =>
    runCli(["setup", ...args], { cwd, env: { HOME: home, PATH: bin, ...env } });
  return {
    root,
    home,
    write,
    read,
    run,
    ok: async (...args) => succeeded(await run(args)),
    json: (file) => parse(read(file).replace(/^\uFEFF/, "")),
    /** Every folder, and every file with its text. */
    tree: () =>
      Object.fromEntries(
        readdirSync(root, { recursive: true }).map((name) => [
          name,
          statSync(join(root, name)).isFile() ? read(name) : "folder",
        ]),
      ),
  };
}

const USERS_FILES = {
  ".mcp.json": '{"mcpServers":{"other":{"command":"other"}}}',
  ".claude/settings.local.json": `{
\t"permissions": { "allow": ["Bash(ls)", "Read"] },
\t"hooks": {
\t\t"Stop": [{ "hooks": [{ "type": "command", "command": "say done" }] }],
\t\t"PreToolUse": []
\t}
}
`,
  ".codex/hooks.json": "{ }",
  ".codex/config.toml": `# mine
note = """
[mcp_servers.technocore]
"""

[mcp_servers.other]
command = "other" # keep

# the end`,
  ".gemini/settings.json": `// mine
{
    "mcpServers": {
        // none yet
    },
    "ui": { "theme": "a // b" } // the last
    /* the end */
}
`,
};
const mapTexts = (change) =>
  Object.fromEntries(Object.entries(USERS_FILES).map(([file, text]) => [file, change(text)]));

test.each([
  ["no settings", {}],
  ["empty files", mapTexts(() => "")],
  ["the user's settings", USERS_FILES],
  ["CRLF", mapTexts((text) => text.replaceAll("\n", "\r\n"))],
])("with %s, setup adds once, and --remove restores every byte", async (_, files) => {
  const project = projectWith(files);
  mkdirSync(join(project.root, ".agents"));
  const before = project.tree();
  await project.ok(...ALL);

  const installed = project.tree();
  expect(project.json(".mcp.json").mcpServers.technocore).toEqual({
    command: "technocore",
    args: [...TEAM_TOOLS, "claude"],
  });
  expect(
    getStaticTOMLValue(parseTOML(project.read(".codex/config.toml"))).mcp_servers.technocore.args,
  ).toEqual([...TEAM_TOOLS, "codex"]);
  expect(project.json(".gemini/settings.json").hooks.AfterTool).toEqual([
    { hooks: [{ type: "command", command: "technocore hook gemini", timeout: 30_000 }] },
  ]);
  for (const [file, text] of Object.entries(files)) {
    if (text.includes("\r\n")) expect(installed[file]).not.toMatch(/(?<!\r)\n/);
    for (const comment of text.match(/(\/\/|\/\*|#) (mine|none yet|the last|the end|keep)/g) ?? [])
      expect(installed[file]).toContain(comment);
  }
  expect(Object.values(installed).join()).not.toMatch(
    /enabledMcp|trust"|approval|"allow": \[[^\]]*technocore/,
  );

  expect(await project.ok(...ALL)).not.toContain("added");
  expect(project.tree()).toEqual(installed);
  await project.ok("--remove");
  expect(project.tree()).toEqual(before);
});

test("a byte-order mark stays, except where it would make the host ignore the file", async () => {
  const project = projectWith(mapTexts((text) => `\uFEFF${text}`));
  await project.ok(...ALL);
  await project.ok("--remove");
  for (const [file, text] of Object.entries(USERS_FILES)) {
    const mark = [".codex/hooks.json", ".gemini/settings.json"].includes(file) ? "" : "\uFEFF";
    expect(project.read(file)).toBe(mark + text);
  }
});

test("what the user adds later outlives an update and a removal", async () => {
  const project = projectWith();
  await project.ok(...ALL);
  const settings = project.json(".gemini/settings.json");
  const mine = { type: "command", command: "lint" };
  settings.hooks.AfterTool[0].hooks.push(mine);
  settings.mcpServers.technocore.trust = true;
  settings.mcpServers.technocore.args.push("--key", "k");
  project.write(".gemini/settings.json", JSON.stringify(settings));
  const approval = '\n[mcp_servers.technocore.tools.say]\napproval_mode = "approve"\n';
  project.write(".codex/config.toml", `${project.read(".codex/config.toml")}\n[tui]\nx = 1\n${approval}`);

  // Off the PATH, the program is named by its full path.
  succeeded(await project.run(ALL, { PATH: "" }));
  const { hooks, mcpServers } = project.json(".gemini/settings.json");
  expect(hooks.AfterTool.flatMap((group) => group.hooks)).toEqual([
    mine,
    expect.objectContaining({ command: expect.stringMatching(/technocore\.cjs'? hook gemini$/) }),
  ]);
  expect(mcpServers.technocore).toMatchObject({
    trust: true,
    args: [CLI, ...TEAM_TOOLS, "gemini", "--key", "k"],
  });
  expect(project.read(".codex/config.toml")).toContain(approval);

  await project.ok("--remove");
  expect(project.json(".gemini/settings.json")).toEqual({ hooks: { AfterTool: [{ hooks: [mine] }] } });
  expect(project.read(".codex/config.toml").trim()).toBe("[tui]\nx = 1");
});

test.each([
  [".claude/settings.local.json", '{\n"hooks": {},\n}', "line 3 is not valid JSON"],
  [".claude/settings.local.json", '{"hooks": {"Stop": {}}}', '"hooks.Stop" is not an array'],
  [".mcp.json", "[]", "not a JSON object"],
  [".mcp.json", '{"mcpServers": {"technocore": {"args": ["mcp"]}}}', "that setup did not write"],
  [".mcp.json", Buffer.from("\uFEFF{}", "utf16le"), "not UTF-8"],
  [".codex/config.toml", "a = 1\na = 2\n", "line 2 is not valid TOML"],
  [".codex/config.toml", "mcp_servers = {}\n", "written inline"],
])("a damaged %s is named, and its host is left alone: %s", async (file, text, problem) => {
  const project = projectWith({ [file]: text });
  const host = file.startsWith(".codex") ? "codex" : "claude";
  const before = project.tree();
  const { code, stderr } = await project.run([host, "gemini"]);
  expect(code).toBe(1);
  expect(stderr).toContain(file);
  expect(stderr).toContain(problem);
  expect(project.json(".gemini/settings.json").mcpServers).toHaveProperty("technocore");
  await project.ok("gemini", "--remove");
  expect(project.tree()).toEqual(before);
});

test("a linked file stays linked, and a private one private", async () => {
  const project = projectWith({ "shared.json": "{}\n" });
  chmodSync(join(project.root, "shared.json"), 0o600);
  symlinkSync("shared.json", join(project.root, ".mcp.json"));
  await project.ok("claude");
  expect(lstatSync(join(project.root, ".mcp.json")).isSymbolicLink()).toBe(true);
  expect(project.read("shared.json")).toContain("technocore");
  expect(statSync(join(project.root, "shared.json")).mode & 0o777).toBe(0o600);
});

test("a skill stays while another host needs it, or once the user has made it their own", async () => {
  const project = projectWith();
  await project.ok("codex", "gemini");
  await project.ok("codex", "--remove");
  const own = project.read(SKILL).replace(/<!--.*\n/, "");
  project.write(SKILL, own);
  await project.ok("gemini");
  await project.ok("--remove");
  expect(project.read(SKILL)).toBe(own);
});

test("the skill names the server, and the token stays out of the project", async () => {
  const server = await startServer({ profile: "team" });
  const project = projectWith();
  await project.ok("claude");
  const output = await project.ok(
    "codex",
    "gemini",
    "--url",
    `${server.url}/t/very-secret`,
    "--nick",
    "carol",
  );
  for (const file of [SKILL, ".claude/skills/technocore/SKILL.md"])
    expect(project.read(file)).toContain(server.url);
  expect(output + Object.values(project.tree())).not.toMatch(/very-secret|carol/);

  await project.ok("claude");
  const [folder] = readdirSync(join(project.home, ".flop/projects"));
  const config = join(project.home, ".flop/projects", folder, "config.json");
  const nicks = { codex: "carol", gemini: "carol" };
  expect(JSON.parse(readFileSync(config, "utf8"))).toEqual({ url: server.url, token: "very-secret", nicks });
  expect(statSync(config).mode & 0o777).toBe(0o600);
  await project.ok("--url", "");
  expect(JSON.parse(readFileSync(config, "utf8"))).toEqual({ nicks });
});

test("the address of the project's own server is not saved as another's", async () => {
  const project = projectWith();
  await project.ok("claude");
  const [folder] = readdirSync(join(project.home, ".flop/projects"));
  const url = ownServerUrl({ directory: join(project.home, ".flop/projects", folder) });
  expect(await project.ok("claude", "--url", `${url}/t/secret`)).toContain("this project's own");
});

test("the server's settings stay until the last worktree is cleared", async () => {
  const project = projectWith();
  const env = { HOME: project.home, PATH: process.env.PATH };
  const other = join(project.home, "other");
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@b", ...args], {
      cwd: project.root,
      env,
      stdio: "pipe",
    });
  git("init");
  git("commit", "--allow-empty", "-m", "First");
  git("worktree", "add", other);
  const hasConfig = () =>
    readdirSync(project.home, { recursive: true }).some((file) => file.endsWith("config.json"));
  for (const cwd of [project.root, other]) succeeded(await project.run(["codex"], env, cwd));
  succeeded(await project.run(["--remove"], env, other));
  expect(hasConfig()).toBe(true);
  succeeded(await project.run(["--remove"], env));
  expect(hasConfig()).toBe(false);
});

test("--check says what is wrong and what to do, and changes nothing", async () => {
  const [team, open] = await Promise.all([
    startServer({ profile: "team" }),
    startServer({ profile: "public" }),
  ]);
  const project = projectWith();
  const failure = async (env) => {
    const before = project.tree();
    const { code, stderr } = await project.run(["--check"], env);
    expect([code, project.tree()]).toEqual([1, before]);
    return stderr;
  };
  expect(await failure()).toContain('Run "technocore setup"');
  await project.ok("codex", "--url", team.url);
  expect(await project.ok("--check")).toMatch(/Codex: set up; no hook has run yet.*\/hooks/);
  expect(await failure({ TECHNOCORE_URL: open.url })).toContain("not a team server");
  project.write(".codex/hooks.json", `// mine\n${project.read(".codex/hooks.json")}`);
  expect(await failure()).toContain("Codex ignores .codex/hooks.json");
  rmSync(join(project.root, ".codex/hooks.json"));
  expect(await failure()).toContain('hooks in .codex/hooks.json. Run "technocore setup codex"');
});

test("with no host named, it sets up those that it finds, at the repository's root", async () => {
  const project = projectWith({ "src/a.ts": "" });
  expect((await project.run([])).stderr).toContain("no agent host was found");
  mkdirSync(join(project.home, ".gemini"));
  const output = succeeded(await project.run([], {}, join(project.root, "src")));
  expect(readdirSync(project.root).sort()).toEqual([".agents", ".gemini", ".git", "src"]);
  const [cursor, vsCode] = output.match(/\{.*\}/g).map((text) => JSON.parse(text));
  expect(cursor.mcpServers.technocore.args).toEqual([...TEAM_TOOLS, "cursor"]);
  expect(vsCode.servers.technocore.command).toBe("technocore");
});

test("bad input is refused before anything is written", async () => {
  const project = projectWith();
  for (const [args, problem, cwd] of [
    [["clod"], "Choose from claude, codex"],
    [["claude", "--nick", "A B"], "must match"],
    [["claude", "--url", "ftp://localhost"], "must look like"],
    [["--check", "--remove"], "no other flag"],
    [["claude"], "home folder", project.home],
  ]) {
    expect(await project.run(args, {}, cwd)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(problem),
    });
  }
  expect([project.tree(), readdirSync(project.home)]).toEqual([{ ".git": "folder" }, []]);
});

test("the Claude Code plugin carries what setup writes", async () => {
  const project = projectWith();
  await project.ok("claude");
  const plugin = (file) => readFileSync(join(PROJECT, ".claude-plugin/team", file), "utf8");
  expect(JSON.parse(plugin("hooks/hooks.json"))).toEqual(project.json(".claude/settings.local.json"));
  expect(JSON.parse(plugin(".mcp.json"))).toEqual(project.json(".mcp.json"));
  expect(plugin("skills/technocore/SKILL.md")).toBe(
    project.read(".claude/skills/technocore/SKILL.md").replace(/<!--.*\n/, ""),
  );
});
