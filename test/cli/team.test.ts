import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { succeeded, userOf } from "../support/cli.ts";
import { clientOf, numbered, postAll, privateFile, until } from "../support/client.ts";
import { CLI, requireProgram, run } from "../support/programs.ts";
import { startServer } from "../support/server.ts";

async function startTeam(settings = {}) {
  const server = await startServer({ profile: "team", ...settings });
  const user = (nick) => userOf(server, { TECHNOCORE_NICK: nick });
  return { server, ann: user("ann"), bob: user("bob"), client: clientOf(server, { nick: "cy" }) };
}

/** Runs a script in which `technocore` is a command. */
function shell({ settings }, script) {
  const env = { ...settings.env, NODE: process.execPath, CLI };
  return run("sh", ["-ec", `technocore() { "$NODE" "$CLI" "$@"; }\n${script}`], { ...settings, env });
}

const NEW_REPOSITORY = "git init -q . && git config user.name a && git config user.email a@example.org\n";

test("a diff goes from git to git apply", async (context) => {
  requireProgram(context, "git");
  const { ann, bob } = await startTeam();
  const changed = "one\r\n\ttwo \u200b\n\n/** @param x */\nno newline";
  for (const { home } of [ann, bob]) writeFileSync(join(home, "a.txt"), "one\r\n");
  privateFile(changed, "new.txt", ann.home);
  const sent = await shell(
    ann,
    `${NEW_REPOSITORY}git add a.txt; cp new.txt a.txt
    git diff | technocore say dev "@bob the fix" --file -
    git diff | technocore say dev
    git diff | technocore say dev "the pipe is not read"`,
  );
  expect(succeeded(sent)).toMatch(/^sent \(as ann\): @bob the fix \[body \d+B: technocore body dev\/1\]\n/);
  expect(sent.stderr).toMatch(/new room.*never seen here: @bob.*piped input was not sent/s);

  expect(await bob.ok("inbox")).toMatch(
    /^dev\/1 .* ~ann: @bob the fix\n# body: \d+B, technocore body dev\/1\n/,
  );
  succeeded(
    await shell(bob, "technocore body dev/1 | git apply; technocore body dev 2 | git apply -R --check"),
  );
  expect(readFileSync(join(bob.home, "a.txt"), "utf8")).toBe(changed);
  expect(await bob.ok("body /r/dev/1/body --reveal")).toContain("two \\u{200b}");
  const firstRecord = async (command) => JSON.parse((await bob.ok(command)).split("\n")[0]);
  expect((await firstRecord("export dev")).body.text).toContain("+no newline");
  expect((await firstRecord("export dev --summaries")).body.text).toBeUndefined();
}, 30_000);

test.each([
  ["a byte-order mark and CRLF", "\uFEFFone\r\n\r\ntwo\r\n"],
  ["one indented line", "  indented\n"],
  ["one line without a newline", "<!doctype html><p>hi"],
])("a file with %s comes back byte for byte", async (_, text) => {
  const { ann } = await startTeam();
  const file = privateFile(text);
  await Promise.all([
    ann.ok(["say", "dev", "--file", file]),
    ann.ok(["note", "set", "a", "b", "--file", file]),
  ]);
  for (const { stdout } of await Promise.all([ann.run("body dev/1"), ann.run("note get a b")]))
    expect(stdout).toBe(text);
});

test("a piped line is stored as that line, in a message and in a signed note", async () => {
  const { ann } = await startTeam();
  const did = await ann.ok("keygen");
  await ann.ok("say dev", { input: "      5\n" });
  await ann.ok("say dev --signed", { input: "\uFEFFdone\r\n" });
  expect(await ann.ok("read dev")).toBe(`1\tann: 5\n2\t${did}: done`);

  await ann.ok("room claim d-news");
  await ann.ok("note set topic d-news --signed", { input: "News\r\n" });
  expect(await ann.ok("note list topic --values")).toBe("d-news\tNews");
}, 30_000);

test("on a public server, lines are joined with a notice, and the team's commands say what is missing", async () => {
  const ann = userOf(await startServer(), { TECHNOCORE_NICK: "ann" });
  expect(await ann.run("say dev", { input: "one\ntwo\n" })).toEqual({
    code: 0,
    stdout: "sent (as ann): one two\n",
    stderr: expect.stringContaining("lines were joined"),
  });
  const commands = ["inbox", "claim take a", "task add x", ["say", "dev", "x", "--file", privateFile("a")]];
  for (const result of await Promise.all(commands.map((command) => ann.run(command))))
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("A team server has it") });
});

test("an inbox keeps its messages until they are acknowledged", async () => {
  const { bob, client } = await startTeam();
  const waiting = bob.start("inbox --wait");
  await client.rooms.post("dev", "@bob one");
  const [, cursor] = /one\n# when dealt with: technocore inbox --done (\w+)$/.exec(
    succeeded(await waiting.finished),
  );
  await postAll(client, "dev", ["@bob two", "@bob three"]);
  expect(JSON.parse(await bob.ok("inbox --limit 1 --json"))).toMatchObject({ text: "@bob one", cursor });
  expect(await bob.ok(`inbox --done ${cursor} --limit 1 --ack`)).toMatch(/two\n# 1 more; run this again$/);

  const following = bob.start("inbox --follow");
  await following.printed(/three/);
  await client.rooms.post("ops", "@bob four");
  await following.printed(/ops\/1 .*four/);
  await until(async () => (await client.inbox.read({ nick: "bob" })).unread === 0);
  expect(following.output.stdout).not.toMatch(/one|two/);
}, 30_000);

test("ask prints the whole reply, or says that none came", async () => {
  const { ann, client } = await startTeam();
  const asking = ann.start(["ask", "dev", "@cy which?"]);
  const [{ seq }] = (await client.inbox.read({ waitSeconds: 20 })).messages;
  await client.rooms.post("dev", "this one:\n  b", { re: seq });
  expect(succeeded(await asking.finished)).toBe("2\tcy: \nthis one:\n  b");
  expect(await ann.run("ask dev anyone? --timeout 0.1")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no reply to dev/3"),
  });
});

test("log pages through all rooms, and searches bodies", async () => {
  const { ann, client } = await startTeam();
  await Promise.all(["dev", "ops"].map((room) => postAll(client, room, numbered("m", 110))));
  await client.rooms.post("ops", "the log", { body: "a needle" });
  const [all, newest, found] = await Promise.all(
    ["log --since 12h --json", "log --limit 2 --json", "log --q needle"].map((command) => ann.ok(command)),
  );
  expect(new Set(all.split("\n")).size).toBe(221);
  expect(newest.split("\n")).toEqual(all.split("\n").slice(-2));
  expect(found).toMatch(/^ops\/111 .*the log\n# body: 8B/);
});

test("claims name files from the worktree's root, and check stops a commit", async (context) => {
  requireProgram(context, "git");
  const { ann, bob } = await startTeam();
  for (const { home } of [ann, bob]) mkdirSync(join(home, "src/auth"), { recursive: true });
  symlinkSync(ann.home, join(bob.home, "link"));
  const taken = await shell(
    ann,
    `${NEW_REPOSITORY}cd src; technocore claim take auth "${bob.home}/link/é.md"`,
  );
  expect(succeeded(taken)).toMatch(/: src\/auth\n.*: é.md$/);
  expect((await ann.run("claim take ..")).stderr).toContain("is outside");
  expect((await bob.run("claim take SRC")).stderr).toMatch(/ann holds 'src\/auth'/);

  const check = `cd src; technocore claim check`;
  succeeded(await shell(bob, `${NEW_REPOSITORY}echo x > src/authz; git add src; ${check}`));
  expect(await shell(bob, `echo x > 'src/auth/a?.ts'; echo x > é.md; git add src é.md; ${check}`)).toEqual({
    code: 1,
    stdout: expect.stringMatching(/^é.md\tann\t\d+m left\nsrc\/auth\tann\t\d+m left\n$/),
    stderr: expect.stringContaining("others hold these paths"),
  });
  const waiting = bob.start("claim take src --wait");
  await ann.ok("claim release");
  expect(succeeded(await waiting.finished)).toMatch(/: src$/);
}, 30_000);

test("tasks come in the order in which they were added, and one command finishes one and takes the next", async () => {
  const { ann, bob, server } = await startTeam();
  await ann.ok("task add", { input: "first\n" });
  await ann.ok("task add", { input: "second:\n- a\n" });
  const [, first] = /^(\w+)\tfirst$/.exec(await bob.ok("task next"));
  expect(await bob.ok("start")).toContain(`task ${first} in todo`);
  expect(await bob.ok(`task done ${first} --next`)).toMatch(/^\w+\t\nsecond:\n- a$/);
  expect(await ann.run("task next")).toMatchObject({ code: 1, stdout: "" });
  expect((await userOf(server).run("task next")).stderr).toContain("Set TECHNOCORE_NICK");
}, 30_000);

test("a token's name is the nick, and it outlives a new secret", async () => {
  const { server } = await startTeam();
  const operator = userOf(server, { CHAT_ROOT: server.root });
  const old = await operator.ok("admin token create dee");
  expect(await operator.ok("admin token list")).toMatch(/never used$/);
  const [stale, fresh] = [old, await operator.ok("admin token rotate dee")].map((token) =>
    userOf(server, { TECHNOCORE_TOKEN: token }),
  );
  expect((await stale.run("say dev hi")).code).toBe(1);
  expect(await fresh.ok("say dev hi")).toBe("sent (as dee): hi");
  expect(await operator.ok("admin token list")).toMatch(/last used \d{4}-\S+Z$/);
}, 30_000);
