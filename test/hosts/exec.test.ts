import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { requireProgram } from "../support/programs.ts";
import { startServer } from "../support/server.ts";
import { teamOf } from "../support/team.ts";

const SOON = { timeout: 50_000 };

async function newTeam() {
  const server = await startServer({ profile: "team" });
  const team = teamOf(connect(server));
  const user = userOf(server, { TECHNOCORE_NICK: "bob" });
  return {
    server,
    home: user.home,
    send: (text) => team.tell("ann", `@bob ${text}`),
    unread: async () => (await team.inbox("bob")).unread,
    exec: (command) => user.start(["inbox", "--exec", command]),
  };
}

test("each message goes to the command as JSON, in order, and is acknowledged, also across a restart", async () => {
  const { server, home, send, unread, exec } = await newTeam();
  await send("$(touch ran) `touch ran`");
  const running = exec("cat");
  await expect.poll(unread, SOON).toBe(0);
  await server.restart();
  await send("second");
  await running.printed(/second.*\n/);
  expect(running.output.stdout.trim().split("\n").map(JSON.parse)).toMatchObject([
    { room: "dev", seq: 1, from: "ann", text: "@bob $(touch ran) `touch ran`" },
    { seq: 2 },
  ]);
  expect(existsSync(join(home, "ran"))).toBe(false);
});

test("a message that keeps failing is tried with growing pauses, then reported and skipped", async () => {
  const { home, send, unread, exec } = await newTeam();
  await send("bad");
  await send("good");
  const running = exec("grep good >> handled");
  await running.printed(/again in 2 s/, "stderr");
  expect(await unread()).toBe(2);
  await expect.poll(unread, SOON).toBe(0);
  expect(running.output.stderr).toMatch(/ 1 s.*\n.* 2 s.*\n.* 4 s.*\n.* 8 s.*\n.*dev\/1.*skipped/);
  expect(readFileSync(join(home, "handled"), "utf8").trim().split("\n")).toHaveLength(1);
});

test("a command that does not exist skips nothing", async () => {
  const { send, unread, exec } = await newTeam();
  await send("hello");
  expect(await exec("no-such-program").finished).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("dev/1 stays unread"),
  });
  expect(await unread()).toBe(1);
});

test("commands that answer each other are stopped, and one that only listens is not", async (context) => {
  requireProgram(context, "curl");
  const { server, send, unread, exec } = await newTeam();
  const post = (from, text) => `curl -s "${server.url}/r/dev/say/${from}/${text}" > /dev/null`;
  await send("ping");
  const answering = await exec(`${post("bob", "pong")}; ${post("ann", "@bob")}`).finished;
  expect(answering).toMatchObject({ code: 1, stderr: expect.stringContaining("endless exchange") });
  expect(await unread()).toBe(1);
  await exec(`cat; ${post("ann", "@bob")}`).printed(/"seq":160,/);
});
