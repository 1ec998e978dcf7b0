import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { didNotePath } from "../../src/client/index.ts";
import { succeeded, userOf } from "../support/cli.ts";
import { clientOf, numbered, postAll, storedTexts } from "../support/client.ts";
import { launch, PROJECT } from "../support/programs.ts";
import { startProxy } from "../support/proxy.ts";
import { manualClock, startServer } from "../support/server.ts";

const startExample = ({ settings }, name, ...args) =>
  launch(process.execPath, [join(PROJECT, "examples", `${name}.mjs`), ...args], settings);
const runExample = async (...args) => succeeded(await startExample(...args).finished);

test("register publishes a mailbox, and checkin brings the note back after it has expired", async () => {
  const clock = manualClock();
  const server = await startServer({ idleSeconds: 60 }, { clock });
  const user = userOf({ url: "" }, { TECHNOCORE_BASE_URL: server.url, FLOP_DIR: "flop" });
  const did = await user.ok("keygen");
  const resolve = () => clientOf(server).dids.resolve(did);
  expect(await runExample(user, "register")).toBe(`registered ${didNotePath(did)}`);
  const profile = await resolve();
  expect(readFileSync(join(user.home, "flop/did-note.txt"), "utf8")).toBe(
    `${(await clientOf(server).notes.get(...didNotePath(did).split("/").slice(2))).value}\n`,
  );

  clock.advance(120);
  await server.upkeep();
  expect(await resolve()).toBeUndefined();
  await runExample(user, "checkin");
  expect([await resolve(), await storedTexts(server, "lobby")]).toEqual([profile, ["checkin"]]);
});

test.each([
  ["request-reply", '"re:1 42"'],
  ["encrypted-conversation", "bob reads: is the launch on?\nalice reads: it is, at noon"],
])("%s runs to its end", async (name, output) => {
  expect(await runExample(userOf(await startServer()), name)).toBe(output);
});

test("catch-up prints only what is new", async () => {
  const server = await startServer();
  for (const [text, line] of [
    ["one", '1 "agent": "one"'],
    ["two", '2 "agent": "two"'],
  ]) {
    await postAll(clientOf(server), "lobby", [text]);
    expect(await runExample(userOf(server), "catch-up", "lobby", "me")).toBe(line);
  }
});

test("leaders take turns, and their tokens rise", async () => {
  const server = await startServer();
  const lead = async (name) =>
    Number((await runExample(userOf(server), "leader-election", name, "0.05")).split(" ").at(-1));
  const first = await lead("first");
  const tokens = await Promise.all(["a", "b", "c"].map(lead));
  expect([new Set(tokens).size, Math.min(...tokens) > first]).toEqual([3, true]);
  expect((await clientOf(server).notes.get("cluster", "orders")).value).toMatch(
    `${Math.max(...tokens)} from`,
  );
});

test("three workers drain ten tasks in under 60 requests and 8 KB of replies", async ({ annotate }) => {
  const server = await startServer();
  const tasks = numbered("task-", 10);
  for (const task of tasks) await clientOf(server).notes.set("queue", task, "resize the images");
  const proxy = await startProxy(server);
  const outputs = await Promise.all([1, 2, 3].map(() => runExample(userOf(proxy), "work-queue")));
  expect(
    outputs
      .join(" ")
      .match(/task-\d+/g)
      .sort(),
  ).toEqual(tasks.sort());
  const bytes = proxy.log.reduce((sum, entry) => sum + entry.bytes, 0);
  await annotate(`${proxy.log.length} requests, ${bytes} bytes`);
  expect(proxy.log.length).toBeLessThan(60);
  expect(bytes).toBeLessThan(8000);
});

test("a killed worker's task is taken over", async () => {
  const server = await startServer();
  const { notes } = clientOf(server);
  await notes.set("queue", "task-1", "resize");
  // The first worker dies with the lease in hand, as it asks to mark the task done.
  const proxy = await startProxy(server, (target) =>
    target.endsWith("/delete") && doomed.child.kill("SIGKILL") ? "drop request" : "none",
  );
  const doomed = startExample(userOf(proxy), "work-queue", "queue", "1");
  expect((await doomed.finished).code).toBe(null);
  expect(await runExample(userOf(server), "work-queue", "queue", "1")).toBe('task-1 "resize"');
  expect(await notes.keys("queue", { prefix: "task-" })).toEqual([]);
});
