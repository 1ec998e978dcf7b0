import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { succeeded, userOf } from "../support/cli.ts";
import { serveHttp } from "../support/client.ts";
import { expectOk } from "../support/expectations.ts";
import { CLI, launch, requireProgram, run } from "../support/programs.ts";
import { createSigner } from "../support/signer.ts";
import { expectFailure, operate } from "./operator.ts";

async function atShell(settings) {
  const world = await operate(settings);
  return { ...world, ...userOf(world.server, { CHAT_ROOT: world.server.root, DID: createSigner().did }) };
}

/** Runs the CLI on a terminal, with util-linux's `script`. */
function onTerminal(context, { env, cwd }, command) {
  if (process.platform !== "linux") context.skip("script takes other flags here");
  const options = { cwd, env: { ...env, NODE: process.execPath, CLI }, input: null };
  return launch(
    requireProgram(context, "script"),
    ["-qec", `exec "$NODE" "$CLI" ${command}`, "/dev/null"],
    options,
  );
}

const EXAMPLE_OUTPUT = {
  "admin token create": /^tc_[\w-]{32}$/,
  "admin token list": /^ci\t\S+\tread-write, 600 writes\/min\tnever used$/,
  "admin token rotate": /^tc_[\w-]{32}$/,
  "admin token revoke": /^revoked ci$/,
  "admin redact": /^redacted \/r\/lobby\/1$/,
  "admin freeze": /^froze \/r\/lobby$/,
  "admin unfreeze": /^unfroze \/r\/lobby$/,
  "admin ban": /^banned 203.0.113.0\/24$/,
  "admin unban": /^unbanned 203.0.113.0\/24$/,
  "admin owner": /^the owner of \/r\/d-news is now did:key:\w+$/,
  "admin retention": /^\/r\/lobby stays for ever$/,
  "admin status": /^\/r\/lobby\tstays for ever$/,
  "admin delete-room": /^deleted \/r\/lobby$/,
  "admin delete-note": /^deleted \/kv\/team\/plan$/,
  "admin audit": /^1\t\S+\tcreate-token\t.*(\n.*){10}\n12\t\S+\tdelete-note\t\{"ns":"team","key":"plan"\}$/,
  backup: /^backed up \S+ to chat.backup$/,
  restore: /^restored chat.backup to \S+restored$/,
};

test("the example of every operator's command runs, one after another", async () => {
  const { api, settings } = await atShell();
  expectOk(await api.say("lobby", "hello"));
  expectOk(await api.set("team", "plan", "ship it"));
  for (const { usage, example } of COMMANDS.filter((each) => /^(admin|backup|restore) /.test(each.usage))) {
    const stdout = succeeded(
      await run("sh", ["-c", `"$0" "$1" ${example}`, process.execPath, CLI], settings),
    );
    expect(stdout, usage).toMatch(EXAMPLE_OUTPUT[usage.replace(/ <.*/, "")]);
  }
});

test("the command line works with a token", async () => {
  const { server, ok, run: attempt } = await atShell({ access: "token" });
  const token = await ok("admin token create me");
  expectFailure(await attempt("read lobby"), /401.*set TECHNOCORE_TOKEN/);
  await userOf(server, { TECHNOCORE_TOKEN: token }).ok("say lobby --text hi");
  expect(await userOf({ url: `${server.url}/t/${token}` }).ok("read lobby")).toBe("1\tme: hi");
});

test("confirmations hide a private name, and show a ban as it is stored", async () => {
  const { api, ok } = await atShell();
  expectOk(await api.set("ns", "p-hidden", "value"));
  expect(
    await Promise.all(
      ["freeze p-hidden", "delete-note ns p-hidden", "ban 2001:db8::5"].map((words) => ok(`admin ${words}`)),
    ),
  ).toEqual(["froze /r/<private>", "deleted /kv/ns/<private>", "banned 2001:db8::/64"]);
});

test("the admin token is private, goes only to its own server, and can be replaced", async () => {
  const { server, attempt, ok, run: command } = await atShell();
  const path = join(server.root, "admin.token");
  expect(statSync(path).mode & 0o777).toBe(0o600);
  const heard = [];
  const other = await serveHttp(({ headers }, response) =>
    response.end(heard.push(headers.authorization) && "{}"),
  );
  expectFailure(await command(`admin status --url ${other.url}`), /was not sent/);
  expect(heard).toEqual([undefined]);
  expectFailure(await userOf(server).run("admin status"), /Set CHAT_ROOT/);
  expectFailure(await userOf(server, { CHAT_ADMIN_TOKEN: "guess" }).run("admin status"), /did not accept/);
  expectFailure(await command("admin unfreeze lobby"), /frozen room/);
  expectFailure(await command("admin retention lobby soon"), /like 90d/);

  await server.restart({}, () => writeFileSync(path, "a-new-token\n"));
  expect((await attempt("audit")).status).toBe(404);
  await ok("admin status");

  await server.restart({}, () => rmSync(path));
  expect((await attempt("audit")).status).toBe(404);
  await ok("admin status");
});

test.for([
  ["token revoke ci", "n\r"],
  ["redact lobby 1", "\r"],
  ["delete-room lobby", "\x04"],
  ["delete-note team plan", "\x03"],
  // This also takes back any larger size that the room was given.
  ["retention lobby forever", "no\r"],
])("on a terminal, '%s' asks first, and %j declines", async ([command, refusal], context) => {
  const { api, admin, newToken, settings } = await atShell();
  await Promise.all([newToken("ci"), api.say("lobby", "hello"), api.set("team", "plan", "ship it")]);
  for (const [keys, code, entries] of [
    [refusal, 1, 1],
    ["y\r", 0, 2],
  ]) {
    const session = onTerminal(context, settings, `admin ${command}`);
    await session.printed(/\? This cannot be undone\. \[y\/N\]/);
    session.child.stdin.write(keys);
    expect((await session.finished).code).toBe(code);
    expect((await admin("audit")).entries).toHaveLength(entries);
  }
});

test("only a terminal sees progress", async (context) => {
  const { settings, run: attempt } = await atShell();
  expect((await onTerminal(context, settings, "backup one").finished).stdout).toMatch(
    /copying: \d+%.*backed up/s,
  );
  expect(await attempt("backup two")).toMatchObject({ code: 0, stderr: "" });
});
