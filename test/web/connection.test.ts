import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { connect } from "../support/api.ts";
import { backupOf, goBack } from "../support/restore.ts";
import { launchServer, manualClock, temporaryDirectory } from "../support/server.ts";
import { eventually, holdRequests, setHidden, TEAM, visit } from "./visit.ts";

test("the page reconnects after a restart, and misses nothing", async (context) => {
  const { page, server, open, say, see, texts } = await visit(context);
  await say("lobby", "before");
  await open("#r/lobby");
  await see("before");
  await server.restart({}, () => see("Reconnecting"));
  // The first request may meet a kept-alive connection to the old server.
  await eventually(() =>
    fetch(`${server.url}/r/lobby/say/agent/after?id=once`).then(({ ok }) => ok, String),
  ).toBe(true);
  await say("lobby", "later");
  await eventually(texts).toEqual(["before", "after", "later"]);
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
});

test("a restore is reported, and the page shows what the server has now", async (context) => {
  const { server, open, say, see, texts } = await visit(context);
  await say("lobby", "kept");
  const file = await backupOf(server);
  await say("lobby", "undone");
  await open("#r/lobby");
  await see("undone");
  await goBack(server, file, async (restored) => {
    for (const text of ["one", "two"]) await connect(restored).say("lobby", text);
  });
  await see("restored or replaced");
  await eventually(texts).toEqual(["kept", "one", "two"]);
});

test("a disk snapshot that was put back is reported, although the timeline is the same", async (context) => {
  const { server, open, say, see, texts } = await visit(context);
  const { root } = server;
  const snapshot = temporaryDirectory();
  const writeOffline = async (...lines) => {
    const hidden = await launchServer({ root });
    for (const text of lines) await connect(hidden).say("lobby", text);
    await hidden.stop();
  };
  await say("lobby", "kept");
  await server.restart({}, async () => {
    cpSync(root, snapshot, { recursive: true });
    await writeOffline("undone");
  });
  await open("#r/lobby");
  await see("undone");
  await server.restart({}, async () => {
    rmSync(root, { recursive: true });
    cpSync(snapshot, root, { recursive: true });
    await writeOffline("one", "two");
  });
  await see("restored or replaced");
  await eventually(texts).toEqual(["kept", "one", "two"]);
});

test("history that was dropped unread is reported", async (context) => {
  const { page, server, open, say, see, read } = await visit(context, { settings: { maxRoomBytes: 2000 } });
  await say("lobby", "first");
  let isCutOff = true;
  await page.route(/since=/, (route) => (isCutOff ? route.abort() : route.continue()));
  await open("#r/lobby");
  await see("first");
  for (let n = 0; n < 10; n++) await say("lobby", `${n} ${"x ".repeat(200)}`);
  await server.upkeep();
  const { oldest_seq } = await read("/r/lobby");
  isCutOff = false;
  await see(`${oldest_seq - 2} messages left the server`);
  await open("#r/lobby/2");
  await see("Message #2 is no longer stored");
  await see(`no longer has the first ${oldest_seq - 1} messages`);
});

test("a room that is reaped and made again is not taken for a restore", async (context) => {
  const clock = manualClock();
  const settings = { maxWait: 0 };
  const { page, server, open, say, see, read, texts } = await visit(context, { settings, hooks: { clock } });
  await say("idle", "first life");
  await open("#r/idle");
  await see("first life");
  clock.advance(8 * 86_400);
  await server.upkeep();
  expect((await read("/r/idle")).exists).toBe(false);
  await page.waitForResponse(
    async (reply) => /r\/idle/.test(reply.url()) && (await reply.json()).exists === false,
  );
  await say("idle", "second life");
  await eventually(texts).toEqual(["second life"]);
  expect(await page.getByText("restored or replaced").count()).toBe(0);
});

test("a link that hangs is reported before any request has timed out", async (context) => {
  const { page, open, say, see } = await visit(context, { settings: TEAM });
  await say("lobby", "first");
  await open("#r/lobby");
  await see("first");
  const release = await holdRequests(page, /format=json/);
  await see("slow to answer");
  expect(await page.getByText("cannot be reached").count()).toBe(0);
  release();
  await page.getByText("slow to answer").waitFor({ state: "detached" });
});

test.for([
  { portal: "a page", reply: { contentType: "text/html", body: "<!doctype html><h1>Sign in</h1>" } },
  { portal: "a bare form", reply: { contentType: "text/html", body: "<form>Sign in</form>" } },
  { portal: "a 401", reply: { status: 401, contentType: "text/html", body: "<html>Sign in</html>" } },
  { portal: "a redirect", reply: { status: 302, headers: { location: "/login" } } },
])("a sign-in portal that answers with $portal is named", async ({ reply }, context) => {
  const { page, open, say, see } = await visit(context);
  await say("lobby", "behind the portal");
  await page.route(/format=json/, (route) => route.fulfill(reply));
  await open("#r/lobby");
  await see("A sign-in page or a proxy answered");
  await page.unrouteAll();
  await see("behind the portal");
});

test("a spent read budget is waited out", async (context) => {
  const clock = manualClock();
  const { open, say, see, read } = await visit(context, { settings: { rateRead: 60 }, hooks: { clock } });
  await say("lobby", "worth the wait");
  await Promise.all(Array.from({ length: 60 }, () => read("/r/lobby")));
  await open("#r/lobby");
  await see("Waiting for read budget");
  clock.advance(60);
  await see("worth the wait");
});

test.for([
  { tab: "visible", most: 33, burst: 11 },
  { tab: "hidden", most: 7, burst: 5 },
])("a busy room costs a $tab tab at most $most reads a minute", async ({ tab, most, burst }, context) => {
  const { page, open, say, see } = await visit(context);
  await say("lobby", "first");
  await page.clock.install();
  await open("#r/lobby");
  await see("first");
  await page.clock.pauseAt(Date.now() + 600_000);
  await setHidden(page, tab === "hidden");
  const reads = [];
  page.on("request", (request) => reads.push(request.url()));
  for (let second = 0; second < 60; second++) {
    await say("lobby", `second ${second}`);
    await page.clock.runFor(1000);
  }
  expect(reads.length).toBeGreaterThan(0);
  expect(reads.length).toBeLessThanOrEqual(most + burst);
  if (tab === "hidden") expect(reads.slice(burst).filter((url) => /wait=[1-9]/.test(url))).toEqual([]);
});

test("on a server with no budget, a busy room is read more often than a public server would allow", async (context) => {
  const { page, open, say, see } = await visit(context, { settings: { profile: "team", rateRead: 0 } });
  await say("lobby", "first");
  await page.clock.install();
  const asked = page.waitForResponse(/agent\.json/);
  await open("#r/lobby");
  await (await asked).finished();
  await see("first");
  await page.clock.pauseAt(Date.now() + 600_000);
  const startedAt = await page.evaluate(() => Date.now());
  // At a public server's pace, each read after the first six would come 2.5 seconds later.
  for (let count = 1; count <= 12; count++) {
    await say("lobby", `message ${count}.`);
    await page.clock.runFor(250);
    await eventually(async () => {
      await page.clock.runFor(20);
      return page.getByText(`message ${count}.`).count();
    }).toBeGreaterThan(0);
  }
  expect((await page.evaluate(() => Date.now())) - startedAt).toBeLessThan(12_000);
});
