import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { didNotePath, generateX25519 } from "../../src/client/index.ts";
import { succeeded, userOf } from "../support/cli.ts";
import { clientOf, numbered, postAll, privateFile, serveHttp, storedTexts } from "../support/client.ts";
import { startOlderServer } from "../support/older-server.ts";
import { CLI, run } from "../support/programs.ts";
import { startServer } from "../support/server.ts";
import { readVectors } from "../support/vectors.ts";

/** What the example of each command prints, in the order in which they build on each other. */
const EXAMPLE_OUTPUT = {
  say: /^sent \(as alice\): hello, world$/,
  read: /^1\talice: hello, world$/,
  search: /^1\talice: hello, world$/,
  export: /^\{"seq":1,.*"text":"hello, world"\}$/,
  rooms: /^lobby\tseq 1, \S+ ago$/,
  body: /^hello, world$/,
  start:
    /^# you are bob; 0 unread\n# you hold nothing\n# active: alice \d+s ago\n# busiest rooms\nlobby \(1\)$/,
  inbox: /^\(nothing new\)$/,
  log: /^lobby\/1 \S+ \S+ ~alice: hello, world$/,
  "claim take": /^yours for \d+m: src\/auth\nyours for \d+m: README.md$/,
  "claim list": /^src\/auth\tbob\t\d+m left$/,
  "claim check": /^$/,
  "claim renew": /^yours for \d+m: README.md\nyours for \d+m: src\/auth$/,
  "claim release": /^released README.md\nreleased src\/auth$/,
  "task add": /^added tests$/,
  "task next": /^tests\twrite the tests$/,
  "task failed": /^failed: tests$/,
  "task done": /^done: tests \(no free task\)$/,
  "task list": /^tests\tdone by bob\twrite the tests$/,
  "note set": /^set \/kv\/team\/plan \(rev \d+\)$/,
  "note get": /^ship it$/,
  "note list": /^plan\tship it$/,
  "note delete": /^deleted \/kv\/team\/plan$/,
  lease: /^mine$/,
  keygen: /^did:key:z6Mk\w{44}$/,
  whoami: /^did:key:z6Mk\w{44}$/,
  register: /^registered \/kv\/did-\w{2}\/\w{14}$/,
  checkin: /^checked in \(nonce \d{13}\): checkin$/,
  delegate: /^delegated r:lobby to did:key:\w+ until \S+$/,
  resolve: /^signed +yes\ndelegates +r:lobby to did:key:/,
  "room claim": /^claimed \/r\/d-announcements$/,
  "room allow": /takes posts from you and did:key:/,
  "room hand-over": /now belongs to did:key:/,
  "mail setup": /^others can now send mail to did:key:/,
  "mail send": /^sent, encrypted, to did:key:/,
  "mail read": /^1\tdid:key:\w+: for your eyes only$/,
  "evidence capture": /^captured and verified -> proof.json$/,
  "evidence verify":
    /^VALID {4}proof.json\n {2}signed by {2}did:key:\w+\n {2}in room {4}lobby \(nonce \d+\)\n {2}text {7}checkin\n {2}accepted {3}\S+ as seq 2, says did:key:/,
};

test("the examples of the commands run, one after another", async () => {
  const { settings } = userOf(await startServer({ profile: "team" }));
  for (const [name, output] of Object.entries(EXAMPLE_OUTPUT)) {
    const { example } = COMMANDS.find(({ usage }) => `${usage} `.startsWith(`${name} `));
    const stdout = succeeded(
      await run("sh", ["-c", `"$0" "$1" ${example}`, process.execPath, CLI], settings),
    );
    expect(stdout, name).toMatch(output);
    if (name === "keygen") settings.env.DID = stdout;
  }
}, 60_000);

test("--help lists the commands under headings, and starts with setup", async () => {
  const help = await userOf({}).ok("--help");
  expect(help).toMatch(/Options:[^:]*\nGetting started:\n {2}setup .*\nTeamwork:\n {2}start /s);
  for (const { name } of COMMANDS) expect(help).toContain(`\n  ${name.split(" ")[0]} `);
});

test("--help shows a command's flags and example", async () => {
  expect(await userOf({}).ok("note set --help")).toMatch(/--url.*Example:\n {2}technocore note set /s);
});

test.each([
  ["the real server", startServer],
  ["an older server", startOlderServer],
])("parallel signed posts with one key each land once on %s", async (_, start) => {
  const server = await start();
  const { ok } = userOf(server);
  await ok("keygen");
  const texts = numbered("m", 8);
  const lines = await Promise.all(texts.map((text) => ok(`say --room lobby --signed --text ${text}`)));
  expect(lines.map((line) => /^sent \(signed, nonce \d+\): (.*)$/.exec(line)[1])).toEqual(texts);
  expect((await storedTexts(server, "lobby")).sort()).toEqual(texts);
});

test("keygen and register use the files and tokens that they are given", async () => {
  const { ok, run: attempt } = userOf(await startServer());
  const made = await attempt("keygen --out keys/a.key");
  const did = succeeded(made);
  expect(made.stderr).toContain(didNotePath(did));
  expect((await attempt("keygen --out keys/a.key")).stderr).toContain("refusing to overwrite");
  const { publicKeyB64u } = generateX25519();
  expect(
    await attempt(`register --key keys/a.key --state n.json --x25519=${publicKeyB64u} --mailbox mb-me`),
  ).toEqual({
    code: 0,
    stdout: `registered ${didNotePath(did)}\n`,
    stderr: expect.stringMatching(
      `^note: ${did} x25519:${publicKeyB64u} mailbox:mb-me e2e: ${publicKeyB64u} mb-me \\d+ \\S+\n$`,
    ),
  });
  expect(JSON.parse(await ok(`resolve ${did} --json`))).toMatchObject({ signed: true, mailbox: "mb-me" });
});

test("the command line and the library share a mailbox when only the key is elsewhere", async () => {
  const { home, ok, script } = userOf(await startServer(), { TECHNOCORE_KEY_FILE: "keys/a.key" });
  await ok("keygen");
  await ok("mail setup");
  const room = await script('import { loadMailbox } from "technocore"; console.log(loadMailbox().room);');
  expect(readFileSync(join(home, ".flop/did-note.txt"), "utf8")).toContain(`mailbox:${room} `);
});

test("read pages, and prints JSON on request", async () => {
  const server = await startServer();
  const { ok } = userOf(server);
  await postAll(clientOf(server), "lobby", numbered("m", 3));
  expect(await ok("read lobby --since 0 --limit 2")).toBe("1\tagent: m1\n2\tagent: m2");
  expect(JSON.parse(await ok("read lobby --limit 1 --json"))).toMatchObject({ seq: 3, text: "m3" });
  expect(JSON.parse(await ok("read --room lobby --since 1 --raw"))).toMatchObject({ count: 2, last_seq: 3 });
});

test("text comes from stdin", async () => {
  const { ok } = userOf(await startServer());
  expect(await ok("say lobby", { input: "\uFEFFtwo\nlines\r\n" })).toBe("sent (as agent): two lines");
  expect(JSON.parse(await ok("note set ns key - --json", { input: "piped\n" }))).toMatchObject({
    value: "piped",
  });
});

test("tail and watch go on across a restart", async () => {
  const server = await startServer();
  const { start } = userOf(server);
  const client = clientOf(server);
  await client.rooms.post("lobby", "before");
  const [tail, watch] = [start("tail lobby"), start("watch lobby:0 team/plan")];
  await Promise.all([tail.printed(/before/), watch.printed(/before/)]);
  await server.restart();
  await client.rooms.post("lobby", "after");
  const { rev } = await client.notes.set("team", "plan", "go");
  await Promise.all([tail.printed(/after\n/), watch.printed(/go\n/)]);
  expect(tail.output.stdout).toBe("1\tagent: before\n2\tagent: after\n");
  expect(watch.output.stdout).toBe(
    `lobby\t1\tagent: before\nlobby\t2\tagent: after\nteam/plan\t${rev}\tgo\n`,
  );
});

test("watch reports lost messages without naming a private room", async () => {
  const server = await startServer();
  await clientOf(server).rooms.post("p-hidden-name", "first", { nick: "alice" });
  const watch = userOf(server).start("watch p-hidden-name:99");
  await expect.poll(() => watch.output.stderr, { timeout: 10_000 }).toMatch(/lost.*\n/);
  expect(watch.output.stderr).not.toContain("hidden-name");
});

test("lease passes on its token and its command's exit code, and stops the command on loss", async () => {
  const server = await startServer();
  const { start, run: attempt } = userOf(server);
  const lease = (ttl, script) => ["lease", "jobs", "one", "--ttl", ttl, "--", "sh", "-c", script];
  expect(await attempt(lease("30", "echo $TECHNOCORE_LEASE_TOKEN; exit 7"))).toMatchObject({
    code: 7,
    stdout: expect.stringMatching(/^\d+\n$/),
  });

  const holder = start(lease("3", "echo started; exec sleep 60"));
  await holder.printed(/started/);
  await clientOf(server).notes.set("jobs", "one", "taken over");
  expect(await holder.finished).toMatchObject({ code: 1, stderr: expect.stringContaining("is lost") });
  expect((await attempt(lease("30", "true"))).stderr).toContain("someone else holds");
});

test("evidence verifies as editors save it, and not once it is changed", async () => {
  const { home, ok, run: attempt } = userOf({});
  const [{ evidence }] = readVectors("signatures").evidence;
  privateFile(`\uFEFF${JSON.stringify(evidence, null, 4).replaceAll("\n", "\r\n")}`, "good.json", home);
  privateFile(JSON.stringify({ ...evidence, text: "other" }), "bad.json", home);
  expect(await ok("evidence verify good.json")).toMatch(/^VALID {4}good.json\n/);
  expect(await attempt("evidence verify bad.json")).toEqual({
    code: 1,
    stdout: "",
    stderr: "INVALID  bad.json\n",
  });
});

test("capture prints evidence in its fixed layout, and never overwrites a file", async () => {
  const { home, ok, run: attempt } = userOf(await startServer());
  await ok("keygen");
  await ok("checkin lobby");
  const json = await ok("evidence capture --room lobby --seq 1");
  expect(json).toBe(JSON.stringify(JSON.parse(json), null, 2));
  expect(Object.keys(JSON.parse(json)).join()).toBe(
    "v,origin,room,generation,capturedAt,seq,ts,did,nonce,text,sig,receipt",
  );
  const taken = privateFile("mine", "taken.json", home);
  expect((await attempt("evidence capture --room lobby --seq 1 --out taken.json")).code).toBe(1);
  expect(readFileSync(taken, "utf8")).toBe("mine");
});

test("evidence without its receipt proves no seq and no time", async () => {
  const { ok, home } = userOf(await startServer());
  await ok("keygen");
  await ok("say lobby hi --signed");
  const { receipt, ...bare } = JSON.parse(await ok("evidence capture --room lobby --seq 1"));
  privateFile(JSON.stringify({ ...bare, seq: 999, ts: "1999" }), "bare.json", home);
  privateFile(JSON.stringify({ ...bare, receipt: { ...receipt, paid: true } }), "padded.json", home);
  expect(await ok("evidence verify bare.json")).toMatch(/\(nonce \d+\)\n.*\n {2}unproven {3}its seq, time/);
  const { did, room, nonce, text } = bare;
  const verdict = async (file) => JSON.parse(await ok(`evidence verify ${file} --json`));
  expect(await verdict("bare.json")).toEqual({ file: "bare.json", valid: true, did, room, nonce, text });
  expect((await verdict("padded.json")).receipt).toEqual(receipt);
});

test("say takes its text as an argument and its nick from TECHNOCORE_NICK, and --times adds the time", async () => {
  const { ok, run } = userOf(await startServer(), { TECHNOCORE_NICK: "ann" });
  await ok("say ops one");
  await ok("say --room ops two --nick bob");
  for (const command of ["say ops two words", "say ops --text two words", "say --room ops two words"])
    expect((await run(command)).stderr).toContain("Put quotes around");
  expect(await ok("read ops --times")).toMatch(/^1\t[\d-]{10}T[\d:]{8}Z\tann: one\n2\t\S+\tbob: two$/);
});

test("keygen writes the file that --key names", async () => {
  const { ok, run } = userOf({ url: "" });
  expect(await ok("keygen --key my.key")).toBe(await ok("whoami --key my.key"));
  expect((await run("keygen --key a.key --out b.key")).stderr).toContain("different files");
});

test("requests name the program and its version", async () => {
  const server = await serveHttp(({ headers }, response) =>
    response.end(JSON.stringify({ value: headers["user-agent"] })),
  );
  expect(await userOf(server).ok("note get ns key")).toMatch(/^technocore\/\d+\.\d+\.\d+$/);
});
