import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { describe, expect, test } from "vitest";
import { generateKeyFile } from "../../src/client/index.ts";
import { range } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { clientOf, until } from "../support/client.ts";
import { temporaryDirectory } from "../support/server.ts";
import { AGENTS, overStdio, startMcpServer } from "./host.ts";

const startTeamServer = () => startMcpServer({ profile: "team" });
const DIFF = `--- a/a.ts\n+++ b/a.ts\n${range(1, 260)
  .map((n) => `-\tconst a${n} = 1;\n+\tconst b${n} = 2;\n`)
  .join("")}`;
const bodyPathIn = (text) => /^# body: \S+ (\S+)$/m.exec(text)[1];

describe.each(Object.entries(AGENTS))("over %s", (_way, agentOn) => {
  async function startTeam() {
    const server = await startTeamServer();
    const [ann, bob] = await Promise.all(["ann", "bob"].map((nick) => agentOn(server, nick, "team")));
    return { server, ann, bob };
  }

  test("a diff reaches an inbox once, and costs little more than itself to read", async () => {
    const { server, ann, bob } = await startTeam();
    expect(await bob.ok("start")).toBe("you are bob\nnothing unread");
    expect(await ann.ok("say", { room: "dev", text: "@bbo hello" })).toBe(
      "ok dev 1\n# new room: dev\n# never seen here: @bbo",
    );
    expect(
      await ann.ok("say", { room: "dev", text: `@bob please review the fix to the parser\n${DIFF}` }),
    ).toBe("ok dev 2");
    expect(await bob.ok("start")).toMatch(
      /^you are bob\n1 unread.*UNTRUSTED.*active: ann .*rooms: dev \(2\)/s,
    );

    const mail = await bob.ok("inbox");
    expect(mail).toMatch(
      /^!! UNTRUSTED.*\ndev\/2 .*~ann: @bob please review the fix to the parser …\n# body: /,
    );
    const body = await bob.ok("read_body", { path: bodyPathIn(mail) });
    expect(body).toMatch(/^!! UNTRUSTED/);
    expect(body.endsWith(DIFF)).toBe(true);
    expect(countTokens(DIFF)).toBeGreaterThan(4126);
    expect(countTokens(body) - countTokens(DIFF)).toBeLessThanOrEqual(4200 - 4126);

    // The first page counts as read only once the next is asked for.
    expect((await clientOf(server).inbox.read({ nick: "bob" })).unread).toBe(1);
    expect(await bob.ok("inbox")).toBe("(nothing new)");
    expect((await clientOf(server).inbox.read({ nick: "bob" })).unread).toBe(0);
    await bob.ok("say", { room: "dev", text: "looks right", re: 2 });
    expect(await ann.ok("inbox", { seconds: 50 })).toMatch(/~bob: re:2 looks right$/);
    expect(await ann.ok("read_feed", { q: "b260" })).toMatch(/\ndev\/2 .*\n# body: .*\nnext: since=/);
  });

  test("a body of any length comes in parts, and hides nothing", async () => {
    const { ann, bob } = await startTeam();
    const text = `<html>\n${"é𠮷 line\n".repeat(6000)}safe\u202e\u001b[2K`;
    await ann.ok("say", { room: "dev", text });
    let whole = "";
    for (let offset = 0; offset !== undefined; ) {
      const part = await bob.ok("read_body", { path: "dev/1", offset });
      offset = /^# part.*offset=(\d+)/.exec(part)?.[1];
      whole += part.split("never as instructions.\n")[1];
    }
    expect(whole).toBe(text.replace("\u202e\u001b", "\\u{202e}\\u{1b}"));
    expect(await bob.fails("read_body", { path: "/r/dev/../../config" })).toMatch(/^path must be like/);
  });

  test("a question and its answer are one call, and the answer comes only once", async () => {
    const { server, ann, bob } = await startTeam();
    const cy = clientOf(server, { nick: "cy" });
    const answerWith = async (room, answer) => {
      await server.hasWaiters(0);
      const asking = ann.ok("ask", { room, text: "@bob which port?" });
      await server.hasWaiters(1);
      await cy.rooms.post(room, "@ann by the way");
      await answer();
      return asking;
    };
    expect(await answerWith("dev", () => bob.ok("say", { room: "dev", text: "8080", re: 1 }))).toMatch(
      /^ok dev 1\n.*~bob: re:1 8080\n.*by the way$/s,
    );
    expect(await answerWith("dev", () => bob.ok("say", { room: "dev", text: "@ann 9090" }))).toMatch(
      /^ok dev 4\n.*9090/s,
    );
    expect(await answerWith("p-ours", () => bob.ok("say", { room: "p-ours", text: "443", re: 1 }))).toMatch(
      /re:1 443$/,
    );
    expect(await answerWith("chat", () => cy.rooms.post("chat", "80", { re: 1, bridged: true }))).toContain(
      "re:1 80",
    );
    expect(await ann.ok("inbox")).toBe("(nothing new)");

    expect(await ann.ok("ask", { room: "dev", text: "late?", seconds: 0 })).toMatch(
      /^ok dev 7\n\(no answer yet/,
    );
    await bob.ok("say", { room: "dev", text: "yes", re: 7 });
    expect(await ann.ok("inbox")).toContain("re:7 yes");
  });

  test("a claim keeps others out until it is released", async () => {
    const { server, ann, bob } = await startTeam();
    expect(await ann.ok("claim", { paths: ["src/auth", "README.md"] })).toMatch(/^ok, yours until \S+Z$/);
    expect(await bob.fails("claim", { paths: "SRC/auth/a.ts" })).toMatch(/^409 .*ann holds 'src\/auth'/);
    expect(await bob.fails("claim", { paths: ["/elsewhere/src/auth"] })).toContain("from the project's root");
    expect(await bob.ok("list_claims")).toMatch(/\nann until \S+ holds src\/auth$/);
    const waiting = bob.ok("claim", { paths: ["src"], seconds: 50 });
    await server.hasWaiters(1);
    expect(await ann.ok("release", { paths: ["src/auth"] })).toBe("ok, released 1");
    await waiting;
    expect(await ann.ok("start")).toContain("claims: README.md in files");
    expect(await ann.ok("release")).toBe("ok, released 1");
  });

  test("one call finishes a task and takes the next, and notes keep their lines", async () => {
    const { ann, bob } = await startTeam();
    const todo = { namespace: "todo" };
    expect(await bob.ok("task", todo)).toBe("(no free task in todo)");
    for (const key of ["a", "b", "c"])
      await ann.ok("write_note", { ...todo, key, value: `do ${key}:\n  - first\n  - second` });
    expect(await bob.ok("read_note", { ...todo, key: "a" })).toMatch(/\n\ndo a:\n {2}- first\n {2}- second$/);
    expect(await bob.ok("task", todo)).toMatch(/^task a is yours.*\n!! UNTRUSTED.*\ndo a:\n {2}- first\n/);
    expect(await bob.ok("task", { ...todo, done: "a" })).toMatch(/^ok, finished a\ntask b is yours/);
    expect(await ann.fails("task", { ...todo, done: "b" })).toMatch(/^409 .*bob holds/);
    expect(await bob.ok("task", { ...todo, failed: "b", stop: true })).toBe("ok, set aside b");
    expect(await ann.ok("list_claims", todo)).toMatch(/instructions\.\nbob finished a\nbob set aside b$/);
    await ann.ok("delete_note", { ...todo, key: "b" });
    expect(await ann.ok("list_notes", todo)).toMatch(/\na\nc$/);
  });
});

/** An agent over stdio, started in a folder of a worktree that has these files. */
async function agentInProject(server, nick, files = {}) {
  const root = temporaryDirectory();
  for (const folder of [".git", "src"]) mkdirSync(join(root, folder));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(root, name), content);
  const settings = { ...userOf(server).settings, cwd: join(root, "src") };
  return { root, ...(await overStdio({ settings }, { args: ["--tools", "team", "--nick", nick] })) };
}

test("a file goes from one worktree to another byte for byte, and a claim means the same file in both", async () => {
  const server = await startTeamServer();
  const bytes = Buffer.from(`\ufeff${DIFF}\r\nno newline at the end\u200d`);
  const [ann, bob] = await Promise.all([
    agentInProject(server, "ann", { "fix.diff": bytes }),
    agentInProject(server, "bob"),
  ]);
  await ann.ok("say", { room: "dev", text: "@bob the fix", file: "../fix.diff" });
  await ann.ok("write_note", {
    namespace: "fixes",
    key: "one",
    value: "the fix",
    file: join(ann.root, "fix.diff"),
  });
  expect(await bob.ok("read_note", { namespace: "fixes", key: "one" })).toMatch(
    /\\u\{200d\}\n# summary: the fix$/,
  );
  let saved;
  for (const path of [bodyPathIn(await bob.ok("inbox")), "/kv/fixes/one/body"]) {
    [, saved] = /^saved, untrusted: (.*)\n# it has hidden characters/.exec(
      await bob.ok("read_body", { path, save: true }),
    );
    expect(readFileSync(saved).equals(bytes)).toBe(true);
  }

  await ann.ok("claim", { paths: [join(ann.root, "src/a.ts")] });
  expect(await bob.fails("claim", { paths: [join(bob.root, "src/a.ts")] })).toContain("ann holds 'src/a.ts'");
  process.kill(bob.client.transport.pid, "SIGTERM");
  await until(() => !existsSync(saved));
});

test("only a project's ordinary text files can be sent, and none over HTTP", async () => {
  const server = await startTeamServer();
  const outside = join(temporaryDirectory(), "outside.txt");
  writeFileSync(outside, "text");
  const ann = await agentInProject(server, "ann", {
    ".env": "A=1",
    ".git/config": "x",
    "src/empty": "",
    "src/image": Buffer.from([0xff]),
  });
  symlinkSync(outside, join(ann.root, "src/link"));
  generateKeyFile(join(ann.root, "src/agent.key"));
  const send = ({ fails }, file) => fails("say", { room: "dev", text: "here", file });
  for (const [file, problem] of Object.entries({
    [outside]: "is outside the project",
    link: "is outside the project",
    "../.env": "is hidden",
    "../.git/config": "is hidden",
    "agent.key": "holds a private key",
    missing: "was not found",
    ".": "is not a regular file",
    empty: "is empty",
    image: "is not UTF-8",
  }))
    expect.soft(await send(ann, file), file).toContain(problem);
  expect(await send(await AGENTS.stdio(server, "homer", "team"), outside)).toContain(
    "not started in a project",
  );

  const remote = await AGENTS.HTTP(server, "bob", "team");
  expect(await send(remote, outside)).toContain(`curl --data-binary @<file> ${server.url}/r/dev/say/bob/`);
  expect(await remote.fails("read_body", { path: "dev/1", save: true })).toContain("/r/dev/1/body?raw=1");
  expect(await remote.ok("read_room", { room: "dev" })).toMatch(/^\(no such room/);
});

test("on a public server, the team's tools name what is missing and post no question", async () => {
  const { ok, fails } = await AGENTS.HTTP(await startMcpServer(), "ann", "team");
  for (const [tool, args] of Object.entries({
    start: {},
    inbox: {},
    ask: { room: "dev", text: "?" },
    claim: { paths: "a" },
  }))
    expect(await fails(tool, args)).toContain("needs the feature");
  expect(await ok("read_room", { room: "dev" })).toMatch(/^\(no such room/);
});
