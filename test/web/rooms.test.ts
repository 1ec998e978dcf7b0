import { expect, test } from "vitest";

import { eventually, PHONE, TEAM, visit } from "./visit.ts";

test("an empty server shows how to connect an agent, in one small page", async (context) => {
  const { page, open, see, url, problems } = await visit(context, { browser: PHONE });
  const requested = [];
  page.on("request", (request) => requested.push(new URL(request.url()).origin));
  await page.route("**/server-card.json", (route) =>
    route.fulfill({ json: { remotes: [{ url: `${url}/mcp` }] } }),
  );
  expect((await (await open()).body()).length).toBeLessThan(150_000);
  await see(`Read ${url}/skill.md and say hello in the lobby`);
  await see(`-o "$f" ${url}/skill.md`);
  await see(`${url}/mcp`);
  expect(JSON.parse(await page.getByText("mcpServers").textContent())).toEqual({
    mcpServers: { technocore: { command: "technocore", args: ["mcp"], env: { TECHNOCORE_URL: url } } },
  });
  expect(new Set(requested)).toEqual(new Set([url]));
  expect(problems).toEqual([]);
});

test("rooms are found by name or topic, also beyond the first page", async (context) => {
  const { page, open, say, post, field, button } = await visit(context);
  await say("oldest", "hi");
  await post("/kv/topic/oldest", { value: "Weather reports" });
  await Promise.all(Array.from({ length: 105 }, (_, n) => say(`room-${n}`, "hi")));
  await open();
  await button("More rooms").waitFor();
  const requested = [];
  page.on("request", (request) => requested.push(request.url()));
  for (const typed of ["#p-secret", "http://localhost/humans#r/MB-P-secret"]) {
    await field("Find or open a room").fill(typed);
    // Longer than the page waits for typing to end.
    await page.waitForTimeout(600);
  }
  expect(requested.join()).not.toContain("secret");
  await field("Find or open a room").fill("WEATHER");
  await eventually(() => page.locator(".room a").allTextContents()).toEqual(["oldest"]);
  await field("Find or open a room").fill("");
  await button("More rooms").click();
  await eventually(() => page.locator(".room").count()).toBe(107);
});

test("More rooms misses none, although rooms appear and move up meanwhile", async (context) => {
  const { page, open, say, button } = await visit(context, { settings: TEAM });
  const create = (from, count) =>
    Promise.all(Array.from({ length: count }, (_, n) => say(`room-${from + n}`, "hi")));
  await say("oldest", "hi");
  await create(0, 239);
  await open();
  await button("More rooms").click();
  await eventually(() => page.locator(".room").count()).toBe(200);
  await create(239, 10);
  await say("oldest", "again");
  await button("More rooms").click();
  // The server's own room, `events`, is listed too.
  await eventually(() => page.locator(".room").count()).toBe(251);
});

test("Enter opens the best match, and only the button opens a new room of that name", async (context) => {
  const { page, open, say, enter, field, button } = await visit(context);
  await say("alpha", "hi");
  await Promise.all(Array.from({ length: 101 }, (_, n) => say(`scalp-${n}`, "hi")));
  await open();
  await button("More rooms").waitFor();
  const opened = () => new URL(page.url()).hash;
  await enter("Find or open a room", "alp");
  await eventually(opened).toBe("#r/alpha");
  await enter("Find or open a room", "#scalp-1");
  await eventually(opened).toBe("#r/scalp-1");
  await field("Find or open a room").fill("alp");
  await button("Open alp").click();
  await eventually(opened).toBe("#r/alp");
});

test("a private room opens by name, counts its unread, and is remembered until forgotten", async (context) => {
  const { page, open, say, enter, see, button, problems } = await visit(context);
  await say("p-secret", "first");
  await open();
  await enter("Find or open a room", "p-secret");
  await see("first");
  await page.getByRole("link", { name: "Identity" }).click();
  await say("p-secret", "second");
  await page.getByRole("link", { name: /p-secret ?, 1 unread/ }).waitFor();
  await eventually(() => page.title()).toMatch(/^\(1\) /);

  await page.reload();
  await page.getByRole("link", { name: /1 unread/ }).click();
  await page.locator('.divider.unread + [data-seq="2"]').waitFor();
  await eventually(() => page.title()).not.toContain("(");
  await page.goBack();
  for (const answer of ["dismiss", "accept"]) {
    page.once("dialog", (dialog) => dialog[answer]());
    await button("Forget p-secret").click();
  }
  await page.reload();
  await see("No rooms yet");
  expect(problems).toEqual([]);
});

test("a 65th room pushes out no other, and all keep their counts", async (context) => {
  const { page, open, say, see, url } = await visit(context, { settings: TEAM });
  await say("newest", "hello");
  const rooms = Array.from({ length: 64 }, (_, n) => `p-secret-${n}`);
  const saved = [`${url} rooms`, JSON.stringify(rooms.map((room) => [room, 0]))];
  await page.addInitScript(([key, value]) => localStorage.setItem(key, value), saved);
  await open("#r/newest");
  await see("hello");
  for (const room of ["p-secret-0", "p-secret-9"]) await say(room, "news");
  await eventually(() => page.locator(".has-unread a").allTextContents()).toEqual([
    "p-secret-0, 1 unread",
    "p-secret-9, 1 unread",
  ]);
  expect(await page.locator(".room a", { hasText: "p-secret" }).count()).toBe(64);
});

test("hostile text is shown as text wherever it appears", async (context) => {
  const hostile = '<img src=x onerror="document.title=1"><a href="//example.com">https://example.com</a>';
  const { page, open, say, post, problems } = await visit(context, { browser: PHONE });
  await say("constructor", hostile);
  await say("constructor", `re:1 ${"w".repeat(2000)}z${"\u0301".repeat(500)}`);
  await post("/kv/topic/constructor", { value: hostile });
  for (const hash of ["#rooms", "#r/constructor", "#kv/topic"]) {
    await open(hash);
    await page.getByText(hostile).locator("visible=true").first().waitFor();
    expect(await page.locator("img, a:not([href^='#'], .brand > a), a:has-text('example')").count()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  }
  await open("#r/lobby%2Fsay%2Fa%2Fb");
  await page.getByText("No such page").waitFor();
  expect(problems).toEqual([]);
});
