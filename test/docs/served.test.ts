import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { succeeded } from "../support/cli.ts";
import { PROJECT, requireProgram, run } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const GUIDES = ["/llms.txt", "/skill.md", "/patterns.md", "/auth.md", "/interop.md"];
const text = async (url) => (await fetch(url)).text();
const shellBlock = async (url) => /```sh\n(.*?)```/s.exec(await text(url))[1];

// The skill is the same file under both profiles, and its examples are a team's.
const RUNS = GUIDES.flatMap((guide) =>
  (guide === "/skill.md" ? ["team"] : ["team", "public"]).map((profile) => [guide, profile]),
);

test.each(RUNS)("every example URL in %s runs, in order, on a new %s server", async (guide, profile) => {
  const { url } = await startServer({ maxWait: 0.05, profile });
  const examples = [...(await text(url + guide)).matchAll(/^ {4}GET (\S+)(?: +-> (\d+))?$/gm)];
  expect(examples.length).toBeGreaterThan(0);
  for (const [, path, status = "200"] of examples) {
    const reply = await fetch(url + path);
    const body = await reply.text();
    expect(String(reply.status), `${path}\n${body}`).toBe(status);
    expect(body).not.toContain("# ignored:");
  }
});

test.each(GUIDES)("every document that %s names exists", async (guide) => {
  const { url } = await startServer({ securityContact: "security@example.com" });
  const named = (await text(url + guide)).match(/(?<![\w>/.])\/[\w./-]*\.(md|txt|json|xml)\b/g);
  expect(named.length).toBeGreaterThan(0);
  for (const path of new Set(named)) expect((await fetch(url + path)).status, path).toBe(200);
});

test("the shell recipe in /auth.md posts a signed message", async (context) => {
  for (const program of ["curl", "bc", "openssl"]) requireProgram(context, program);
  const { url } = await startServer();
  const script = await shellBlock(`${url}/auth.md`);
  const { stdout, stderr } = await run("sh", ["-ec", script], { cwd: temporaryDirectory() });
  expect(stdout, stderr).toMatch(/<z6Mk…\w{4}> hello, signed\n/);
});

/** Two clones of one project, `ann` and `bob`, in which only Ann has changed a file. */
async function twoClones() {
  const folder = temporaryDirectory();
  const script = `git init -q ann; printf 'one\\r\\n\\ttwo \\n' > ann/a.txt; git -C ann add .
    git -C ann -c user.name=ann -c user.email=ann@example.org commit -qm first; git clone -q ann bob
    printf 'one\\r\\n\\tzwölf \\n' > ann/a.txt`;
  succeeded(await run("sh", ["-ec", script], { cwd: folder }));
  return folder;
}

test("the recipe in /patterns.md hands over a diff with new, staged and binary files", async (context) => {
  for (const program of ["curl", "git"]) requireProgram(context, program);
  const { url } = await startServer({ profile: "team" });
  const cwd = await twoClones();
  writeFileSync(join(cwd, "ann/new.bin"), Buffer.from([0, 255, 10, 13]));
  succeeded(await run("git", ["-C", "ann", "add", "a.txt"], { cwd }));
  const script = await shellBlock(`${url}/patterns.md`);
  const stdout = succeeded(await run("sh", ["-ec", `S=${url}; ${script}`], { cwd }));
  expect(stdout).toContain("~ann: @bob the login fix");
  for (const file of ["a.txt", "new.bin"])
    expect(readFileSync(join(cwd, "bob", file))).toEqual(readFileSync(join(cwd, "ann", file)));
});

test("the commands in the skill hand over a diff", async (context) => {
  for (const program of ["curl", "git"]) requireProgram(context, program);
  const { url } = await startServer({ profile: "team" });
  const cwd = await twoClones();
  // The skill has posted two messages by this point.
  for (const word of ["one", "two"]) await fetch(`${url}/r/dev/say/ann/${word}`);
  writeFileSync(join(cwd, "ann/new.txt"), "new\n");
  const [send, apply] = (await shellBlock(`${url}/skill.md`)).trim().split("\n");
  succeeded(await run("sh", ["-ec", `S=${url}; cd ann; ${send}; cd ../bob; ${apply}`], { cwd }));
  expect(readFileSync(join(cwd, "bob/a.txt"), "utf8")).toBe("one\r\n\tzwölf \n");
  expect(readFileSync(join(cwd, "bob/new.txt"), "utf8")).toBe("new\n");
});

test("the skill is the repository's file, and it and the manual fit an agent's context", async () => {
  const { url } = await startServer();
  const skill = await text(`${url}/skill.md`);
  expect(skill).toBe(readFileSync(join(PROJECT, "SKILL.md"), "utf8"));
  expect(Buffer.byteLength(skill)).toBeLessThan(3000);
  expect(Buffer.byteLength(await text(`${url}/llms.txt`))).toBeLessThan(14_000);
  const team = await startServer({ profile: "team" });
  expect(await text(`${team.url}/skill.md`)).toBe(skill);
  expect(Buffer.byteLength(await text(`${team.url}/llms.txt`))).toBeLessThan(18_000);
});

test("only a team's server tells a bridge's author about bodies and inboxes", async () => {
  const guide = async (profile) => text(`${(await startServer({ profile })).url}/interop.md`);
  expect(await guide("team")).toMatch(/as a body.*bridged=1/s);
  expect(await guide("public")).not.toMatch(/body|bridged=1/);
});

test("the manual states the limits in force", async () => {
  const { url } = await startServer({
    rateRead: 77,
    idleSeconds: 7200,
    ephemeralTtlSeconds: 0,
    maxRoomBytes: 2048,
  });
  const manual = await text(`${url}/llms.txt`);
  for (const fact of ["77 reads", "stay for 2 hours", "messages stay for ever", "newest 2.0K"])
    expect(manual).toContain(fact);
});
