import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { userOf } from "../support/cli.ts";
import { clientOf, privateFile, until } from "../support/client.ts";
import { CLI, launch, requireProgram } from "../support/programs.ts";
import { startProxy } from "../support/proxy.ts";
import { startServer } from "../support/server.ts";

/** Writes its process id to the file `pids`, and runs for a minute. */
const WORKER = `[ "$1" = stubborn ] && trap "" TERM INT HUP; echo $$ >> pids; exec sleep 60`;
/** A plain child, an orphan in a session of its own, and a child with no environment. */
const CHILDREN = "sh worker.sh $1 & (setsid sh worker.sh $1 &) ; env -i /bin/sh worker.sh $1 &";
/** Prints every worker that is still running. A zombie is not. */
const SURVIVORS = `for pid in $(cat pids); do grep -s "^State:.[^Z]" /proc/$pid/status; done; echo checked`;

async function setUp(context) {
  if (process.platform !== "linux") context.skip("it reads /proc");
  const [server, network] = [await startServer(), {}];
  const user = userOf(server);
  const { url } = await startProxy(server, () => network.fault);
  privateFile(WORKER, "worker.sh", user.home);
  const file = join(user.home, "pids");
  const pids = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  return {
    user,
    network,
    notes: clientOf(server).notes,
    working: (count) => until(() => pids().length === count),
    hold: (ttl, script, mood = "") =>
      user.start(["lease", "jobs", "a", "--url", url, "--ttl", ttl, "--", "sh", "-c", script, "sh", mood]),
    /** What the next holder sees of the workers at the moment when it starts. */
    next: (...flags) => user.ok(["lease", "jobs", "a", ...flags, "--", "sh", "-c", SURVIVORS]),
  };
}

const DISTURBANCES = {
  ...Object.fromEntries(
    ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGSTOP"].map((signal) => [
      `the wrapper gets ${signal}`,
      ({ holder }) => holder.child.kill(signal),
    ]),
  ),
  "the note is deleted": ({ notes }) => notes.delete("jobs", "a"),
  "the note is overwritten": ({ notes }) => notes.set("jobs", "a", "theirs", { ttlSeconds: 0.05 }),
  "the server is out of reach": ({ network }) => Object.assign(network, { fault: "drop request" }),
  "the note is deleted while the server is out of reach": ({ network, notes }) => {
    network.fault = "drop request";
    return notes.delete("jobs", "a");
  },
};

test.for(Object.keys(DISTURBANCES))(
  "workers that ignore signals end before the next holder starts when %s",
  async (name, context) => {
    const scene = await setUp(context);
    const holder = scene.hold("2", `${CHILDREN} wait`, "stubborn");
    await scene.working(3);
    await DISTURBANCES[name]({ ...scene, holder });
    expect(await scene.next("--wait")).toBe("checked");
  },
);

test("a deleted note stops a long lease at once, and the next holder needs no --wait", async (context) => {
  const { hold, working, notes, next } = await setUp(context);
  const holder = hold("3000", `${CHILDREN} wait`);
  await working(3);
  await notes.delete("jobs", "a");
  expect(await next()).toBe("checked");
  expect(await holder.finished).toMatchObject({ code: 1, stderr: expect.stringContaining("is lost") });
});

test("what a command leaves behind ends before the release", async (context) => {
  const { hold, next } = await setUp(context);
  const script = `touch pids; (setsid sh worker.sh &); sh worker.sh & until [ $(wc -l < pids) = 2 ]; do sleep 0.02; done; exit 7`;
  const { child } = hold("3000", script);
  await until(() => child.exitCode !== null);
  expect([child.exitCode, await next()]).toEqual([7, "checked"]);
});

test("the note and a refusal name the holder", async (context) => {
  const { user, working } = await setUp(context);
  const { child } = user.start("lease jobs a --nick ann -- sh worker.sh");
  await working(1);
  expect((await user.run("lease jobs a true")).stderr).toContain(`"ann (sh, pid ${child.pid}) `);
});

/** An interactive shell on a terminal, in which `$LEASE` takes the lease. */
function startShell(context, { settings }) {
  const env = { ...settings.env, LEASE: `${process.execPath} ${CLI} lease jobs a --ttl 2 --` };
  const options = { ...settings, env, input: null };
  requireProgram(context, "bash");
  const shell = launch(requireProgram(context, "script"), ["-qec", "bash --norc -i", "/dev/null"], options);
  onTestFinished(() => void shell.child.stdin.end());
  return { ...shell, type: (keys) => shell.child.stdin.write(keys) };
}

test("the command reads the terminal, by stdin and by /dev/tty", async (context) => {
  const { type, printed } = startShell(context, (await setUp(context)).user);
  type(`$LEASE sh -c 'echo ready$((1+1)); read a; read b < /dev/tty; echo got-$a-$b'\n`);
  await printed(/ready2/);
  type("one\ntwo\n");
  expect((await printed(/got-\w+-\w+/))[0]).toBe("got-one-two");
});

test.for([
  ["Ctrl-Z", "\x1a"],
  ["Ctrl-C", "\x03"],
])("after %s, the workers end before the next holder starts", async ([, key], context) => {
  const { user, working, next } = await setUp(context);
  const { type } = startShell(context, user);
  type(`$LEASE sh -c 'sh worker.sh & (setsid sh worker.sh &); wait'\n`);
  await working(2);
  type(key);
  expect(await next("--wait")).toBe("checked");
});
