import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeReach } from "../../src/cli/start-up-lines.ts";
import { settingsFromEnvironment } from "../../src/server/settings/environment.ts";
import { resolveSettings } from "../../src/server/settings/settings.ts";
import { succeeded, userOf } from "../support/cli.ts";
import { runCli, serveProcess } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const LAN = { url: "http://lan.invalid" };

test.each([
  [{}, "open", /^Only this machine can reach it\. Anyone who does can read and write/],
  [{ CHAT_HOST: "::1", CHAT_ACCESS: "token" }, "token", /^Only this machine.*needs a token/],
  [
    { CHAT_PROFILE: "public", CHAT_PUBLIC_URL: "https://chat.example" },
    "open",
    /callers of https:\/\/chat\.example.*can read and write/,
  ],
  [
    { CHAT_HOST: "0.0.0.0", CHAT_ACCESS: "token" },
    "token",
    /^Other machines.*needs a token: CHAT_ACCESS=open/,
  ],
  [{ CHAT_PUBLIC_URL: "https://chat.example" }, "token", /callers of https:.*needs a token/],
  [{ CHAT_CLIENT_IP_HEADER: "x-real-ip" }, "token", /callers of its proxy.*needs a token/],
  [{ CHAT_HOST: "192.0.2.1" }, "token", /^Other machines.*needs a token/],
  [
    { CHAT_PROFILE: "public", CHAT_HOST: "192.0.2.1" },
    "open",
    /^Other machines.*can read and write: CHAT_ACCESS=token/,
  ],
])("a server with %j is in %s mode, and says who can reach it", (env, access, line) => {
  const settings = resolveSettings(settingsFromEnvironment(env).settings);
  expect(settings.access).toBe(access);
  expect(describeReach(settings)).toMatch(line);
});

test("a hub with a token publishes only the rooms that it is told to", async () => {
  const user = userOf(await startServer(), { TECHNOCORE_TOKEN: "secret" });
  expect(await user.run("bridge websub --port 0")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--rooms"),
  });
});

test("`serve` prints that under its address", async () => {
  const server = await serveProcess(["--port", "0", "--root", temporaryDirectory()]);
  const [, line] = await server.printed(/^.*\n(.*)\n/);
  expect(line).toMatch(/^Only this machine/);
});

test.for([
  ["read lobby", LAN, { TECHNOCORE_TOKEN: "secret" }],
  ["mcp", LAN, { TECHNOCORE_TOKEN: "secret" }],
  ["admin status", LAN, { CHAT_ADMIN_TOKEN: "secret" }],
  ["bridge websub --port 0", { url: `${LAN.url}/t/secret` }, {}],
  [`bridge matrix --rooms lobby --domain example.org --port 0 --homeserver ${LAN.url}`, undefined, {}],
])("`%s` sends no token over plain HTTP to another host", async ([command, server, variables]) => {
  const { code, stderr } = await userOf(server ?? (await startServer()), variables).run(command);
  expect(stderr).toMatch(
    /^technocore: the token was not sent.*TECHNOCORE_PLAIN_HTTP_HOSTS=lan\.invalid\.\n$/,
  );
  expect(code).toBe(1);
});

test("`mcp --http` does not open a server on loopback to the network", async () => {
  const { code, stderr } = await userOf(await startServer(), { HOST: "192.0.2.1" }).run("mcp --http");
  expect([code, stderr]).toEqual([1, expect.stringMatching(/set TECHNOCORE_MCP_TOKEN/)]);
});

test("the saved admin token goes to no other machine, and a backup does not yield it", async () => {
  const { root } = await startServer();
  const { stderr } = await userOf({ url: "https://chat.invalid" }, { CHAT_ROOT: root }).run("admin status");
  expect(stderr).toMatch(/goes only to a server on this machine/);

  const [file, copy] = [join(temporaryDirectory(), "backup"), temporaryDirectory()];
  succeeded(await runCli(["backup", file, "--root", root]));
  succeeded(await runCli(["restore", file, "--root", copy]));
  await startServer({ root: copy });
  const [original, restored] = [root, copy].map((each) => readFileSync(join(each, "admin.token"), "utf8"));
  expect(restored).not.toBe(original);
});
