import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { Database } from "../../src/sqlite/database.ts";
import { CLI, launch, PROJECT, run, runCli, serveProcess } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const text = async (url) => (await fetch(url)).text();
const ANY_PORT = { CHAT_PORT: "0" };

test("it makes a private ./data and prints a first command that works", async () => {
  const cwd = temporaryDirectory();
  const server = await serveProcess([], { cwd, env: ANY_PORT });
  const [, url] = await server.printed(/curl (\S+)/);
  expect(await text(url)).toContain("<~me> hello");
  const data = join(cwd, "data");
  expect(statSync(data).mode & 0o777).toBe(0o700);
  for (const file of readdirSync(data)) expect(statSync(join(data, file)).mode & 0o777, file).toBe(0o600);
});

test.each([
  ["SIGTERM", 0],
  ["SIGKILL", null],
])("every acknowledged write outlives %s under load", async (signal, exitCode) => {
  const root = temporaryDirectory();
  const server = await serveProcess(["--root", root], { env: ANY_PORT });
  const acknowledged = [];
  const writer = async (nick) => {
    for (let count = 0; count < 1000; count++) {
      const reply = await fetch(`${server.url}/r/load/say/${nick}/${count}?format=json`)
        .then(
          (r) => r.json(),
          () => {},
        )
        .catch(() => {});
      if (!reply) return;
      if (acknowledged.push(reply.posted) === 200) server.child.kill(signal);
    }
  };
  await Promise.all(["a", "b", "c", "d", "e", "f"].map(writer));
  expect((await server.finished).code).toBe(exitCode);

  const restarted = await startServer({ root });
  const stored = (await text(`${restarted.url}/r/load/export`))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(acknowledged.length).toBeGreaterThanOrEqual(200);
  for (const record of acknowledged) expect(stored[record.seq - 1]).toEqual(record);
});

test("its log holds no text, token or private name, even at the highest level", async () => {
  const env = {
    CHAT_PORT: "0",
    CHAT_DEBUG: "3",
    CHAT_RATE_WRITE: "2",
    CHAT_STATS_TOKEN: "secret-token",
    CHAT_MODEL: "secret",
  };
  const server = await serveProcess(["--root", temporaryDirectory()], { env });
  for (const path of [
    "/r/p-secret/say/a/secret",
    "/kv/p-secret/p-secret/set/secret",
    "/r/p-secret/say/a/secret",
  ]) {
    await text(server.url + path);
  }
  server.child.kill("SIGINT");
  const { stderr } = await server.finished;
  const messages = stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).msg);
  expect(messages).toEqual(
    expect.arrayContaining(["message stored", "note stored", "asked a caller to wait", "stopped"]),
  );
  expect(stderr).toContain("'CHAT_MODEL' is not a setting");
  expect(stderr).not.toContain("secret");
});

test("a private server prints a command that makes its first token, and stays private", async () => {
  const root = join(temporaryDirectory(), "it's here");
  const first = await serveProcess(["--root", root], { env: { ...ANY_PORT, CHAT_ACCESS: "token" } });
  const [, makeToken, say] = await first.printed(/first token: +(.*)\n.*(curl \S+)/);
  const script = `technocore() { '${process.execPath}' '${CLI}' "$@"; }; ${makeToken}; ${say}`;
  expect((await run("sh", ["-c", script])).stdout).toContain("<~me> hello");
  first.child.kill("SIGTERM");
  await first.finished;

  const [file, copy] = [join(temporaryDirectory(), "backup"), temporaryDirectory()];
  await runCli(["backup", file, "--root", root]);
  await runCli(["restore", file, "--root", copy]);
  const restored = await serveProcess(["--root", copy], { env: ANY_PORT });
  expect((await fetch(`${restored.url}/r/lobby/say/eve/hi`)).status).toBe(401);
});

test("a start that would drop messages needs --yes", async () => {
  const server = await startServer({ profile: "team", root: temporaryDirectory() });
  for (let count = 0; count < 10; count++) await text(`${server.url}/r/lobby/say/ann/message`);
  await server.stop();
  const options = { env: { ...ANY_PORT, CHAT_MAX_ROOM_BYTES: "200" } };
  expect(await runCli(["serve", "--root", server.root], options)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/CHAT_MAX_ROOM_BYTES=200 would drop about 8 stored messages.*--yes/),
  });
  const agreed = await serveProcess(["--root", server.root, "--yes"], options);
  await agreed.printed(/profile is team: .*a room keeps 200B/);
});

const withDatabase = (prepare) => async (root) => {
  await (await startServer({ root })).stop();
  prepare(join(root, "technocore.db"));
  return ["--root", root];
};
const withPragma = (pragma) =>
  withDatabase((path) => {
    const db = new Database(path);
    db.pragma(pragma);
    db.close();
  });

test.each([
  [
    "a port in use",
    /port \d+ .* is in use.*--port/,
    async () => ["--port", new URL((await startServer()).url).port],
  ],
  ["a bad port", /--port must be a port/, () => ["--port", "http"]],
  [
    "a data directory in use",
    /is in use by another Technocore server/,
    async () => ["--root", (await startServer()).root],
  ],
  [
    "a data directory that cannot be made",
    /cannot write to the data directory/,
    () => ["--root", "/dev/null/data"],
  ],
  ["a newer format", /from a newer version.*format 999/, withPragma("user_version = 999")],
  ["another program's database", /another program's database/, withPragma("application_id = 7")],
  [
    "a damaged database",
    /is damaged/,
    withDatabase((path) => writeFileSync(path, "not a database".repeat(100))),
  ],
])("%s is one line and exit 1", async (_, message, arrange) => {
  const cwd = temporaryDirectory();
  const args = await arrange(cwd);
  const snapshot = () =>
    readdirSync(cwd).flatMap((file) => (file.endsWith(".db") ? [readFileSync(join(cwd, file))] : []));
  const before = snapshot();
  const { code, stdout, stderr } = await runCli(["serve", ...args], { cwd, env: { CHAT_PORT: "0" } });
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(/^technocore: [^\n]+\n$/);
  expect(stderr).toMatch(message);
  expect(snapshot()).toEqual(before);
});

test("the packed files serve with nothing but the declared dependencies", async () => {
  const project = temporaryDirectory();
  const installed = join(project, "node_modules/technocore");
  const packed = await run("npm", ["pack", "--dry-run", "--json", "--ignore-scripts"], {
    cwd: PROJECT,
    env: process.env,
  });
  for (const { path } of JSON.parse(packed.stdout)[0].files)
    cpSync(join(PROJECT, path), join(installed, path));
  for (const name of Object.keys(
    JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).dependencies,
  )) {
    mkdirSync(dirname(join(project, "node_modules", name)), { recursive: true });
    symlinkSync(join(PROJECT, "node_modules", name), join(project, "node_modules", name));
  }
  const program = `
    import { createServer } from "technocore/server";
    const server = await createServer({ port: 0 });
    for (const path of ["/r/a/say/b/c", "/skill.md", "/humans"]) console.log((await fetch(server.url + path)).status);
    await server.close();`;
  const embedded = launch(process.execPath, ["--input-type=module", "-e", program], { cwd: project });
  expect(await embedded.finished).toEqual({ code: 0, stdout: "200\n200\n200\n", stderr: "" });
});
