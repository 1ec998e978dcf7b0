import { expect, test } from "vitest";
import { freePort } from "../bridges/support.ts";
import { userOf } from "../support/cli.ts";
import { clientOf, privateFile, serveHttp } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { CLI, launch, requireProgram } from "../support/programs.ts";
import { startServer } from "../support/server.ts";
import { readVectors } from "../support/vectors.ts";

const answering = (status, body, headers) => () =>
  serveHttp((_, response) => response.writeHead(status, headers).end(body));

/** The client retries for seconds, in which another test could be handed a port that was merely freed. */
const stoppedServer = async () => ({ url: `http://127.0.0.1:${await freePort()}` });

function expectOneLine({ code, stdout, stderr }, fragment) {
  expect({ code, stdout, stderr }).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^technocore: .*\n$/),
  });
  expect(stderr).toContain(fragment);
}

test.each([
  ["no server", stoppedServer, '"technocore serve", or name one with TECHNOCORE_URL'],
  ["a URL without a scheme", () => ({ url: "localhost:1" }), "must look like http://"],
  ["a URL with a wrong path", async () => ({ url: `${(await startServer()).url}/humans` }), "HTTP 404"],
  ["a proxy's error page", answering(403, "<!DOCTYPE html>\n<h1>Forbidden</h1>"), "a web page"],
  ["a web site", answering(200, "<html>\n<body>Welcome</body></html>"), "a web page"],
  ["a redirect", answering(301, "", { location: "/login" }), "a redirect"],
])("%s is one clear line", async (_, start, fragment) => {
  const { run } = userOf(await start());
  for (const result of await Promise.all([run("read lobby"), run("say lobby --text hi")]))
    expectOneLine(result, fragment);
});

test.each([
  ["say --text hi", "--room"],
  ["say --room lobby", "--text"],
  ["say --room lobby --text hi --loud", "--loud"],
  ["read lobby --since soon", "must be a number"],
  ["checkin lobby", "technocore keygen"],
  ["note get ns absent", "there is no note"],
  ["evidence capture --room lobby", "at least one"],
  ["evidence verify absent.json", "there is no file"],
  ["lease jobs one no-such-program", "cannot run no-such-program"],
])("'%s' fails with one line about %s", async (command, fragment) => {
  expectOneLine(await userOf(await startServer()).run(command), fragment);
});

test("usage goes to stderr, with exit 0 for no command and 2 for an unknown one", async () => {
  const { run } = userOf({});
  const usage = { stdout: "", stderr: expect.stringContaining("Usage: technocore") };
  expect([await run([]), await run("shout")]).toEqual([
    { code: 0, ...usage },
    { code: 2, ...usage },
  ]);
});

test("neither results nor failures show a key, a signature or a private name", async () => {
  const { text: seed } = readVectors("did").keyFormats.find(({ format }) => format === "hex-seed");
  const { run } = userOf(await startServer(), { TECHNOCORE_KEY_FILE: privateFile(seed) });
  for (const [command, code] of [
    ["room claim d-p-secret", 0],
    ["say d-p-secret --signed --text hi", 0],
    ["say d-p-secret --text hi", 1],
    ["say P-secret --text hi", 1],
    ["note set p-secret p-secret value", 0],
    ["note set p-secret p-secret value --if-absent", 1],
    ["note delete p-secret p-secret", 0],
    ["whoami --json", 0],
  ]) {
    const result = await run(command);
    expect(result.code, command).toBe(code);
    expect(result.stdout + result.stderr).not.toMatch(new RegExp(`secret|${seed}|[\\w-]{86}`));
  }
});

test.each(["read lobby", "read lobby --json", "read lobby --raw", "export lobby"])(
  "'%s' escapes control characters",
  async (command) => {
    const server = await startOlderServer();
    const text = "a\x1b[2J\x9b\u202e\r\n2\tforged";
    server.append("lobby", "eve\x07", text);
    const line = await userOf(server).ok(command);
    expect(line.replace("1\t", "")).toMatch(/^[ -~]+$/);
    if (line.startsWith("{")) expect((JSON.parse(line).messages?.[0] ?? JSON.parse(line)).text).toBe(text);
  },
);

test("a closed pipe is quiet", async () => {
  const server = await startServer();
  await clientOf(server).rooms.post("lobby", "hi");
  const tail = userOf(server).start("tail lobby");
  await tail.printed(/hi/);
  tail.child.stdout.destroy();
  await clientOf(server).rooms.post("lobby", "unheard");
  expect(await tail.finished).toMatchObject({ code: 0, stderr: "" });
});

/** Runs the CLI on a terminal, with util-linux's `script`. */
function onTerminal(context, { settings }, command, variables) {
  if (process.platform !== "linux") context.skip("script takes other flags here");
  const env = { ...settings.env, TERM: "xterm-256color", NODE: process.execPath, CLI, ...variables };
  return launch(requireProgram(context, "script"), ["-qec", `"$NODE" "$CLI" ${command}`, "/dev/null"], {
    env,
    input: null,
  });
}

test("a terminal gets colour, unless NO_COLOR is set", async (context) => {
  const server = await startServer();
  await clientOf(server).rooms.post("lobby", "hi");
  const read = async (variables) =>
    (await onTerminal(context, userOf(server), "read lobby", variables).finished).stdout;
  expect(await read()).toContain("\x1b[33magent\x1b[0m");
  expect(await read({ NO_COLOR: "1" })).toMatch(/^1\t[\d-]{10}T[\d:]{8}Z\tagent: hi\r\n$/);
});

test("a terminal is asked for a key's passphrase, and does not show it", async (context) => {
  const { text, passphrase, did } = readVectors("did").keyFormats.find((row) => row.passphrase);
  const user = userOf({ url: "" }, { TECHNOCORE_KEY_FILE: privateFile(text) });
  expectOneLine(await user.run("whoami"), "TECHNOCORE_PASSPHRASE");
  const whoami = onTerminal(context, user, "whoami");
  await whoami.printed(/Passphrase/);
  whoami.child.stdin.write(`${passphrase}\r`);
  expect(await whoami.finished).toMatchObject({
    code: 0,
    stdout: `Passphrase for the key file: \r\n${did}\r\n`,
  });
});

test("a terminal gets a body with nothing hidden, unless --raw asks for its bytes", async (context) => {
  const server = await startServer({ profile: "team" });
  await clientOf(server).rooms.post("dev", "a\x1b[2Jb\nc");
  const read = async (command) => (await onTerminal(context, userOf(server), command).finished).stdout;
  expect(await read("body dev/1")).toBe("a\\u{1b}[2Jb\r\nc\r\n");
  expect(await read("body dev/1 --raw")).toBe("a\x1b[2Jb\r\nc");
});
