import { expect, test } from "vitest";
import { eventually, setHidden, visit } from "../visit.ts";
import { ACCESS, loseNextAnswer, visitTeam } from "./team.ts";

test.for(ACCESS)(
  "%s access: a question is counted, answered in place once, and acknowledged in order",
  async (access, context) => {
    const { page, arrive, tell, ask, link, message, enter, see, texts } = await visitTeam(context, {
      access,
    });
    const unread = async () => (await ask("dana", "/inbox/dana")).unread;
    await arrive("#team");
    await tell("ann", "@dana first");
    await tell("ann", "not for her");
    await tell("bob", "@dana may I deploy?", "ops");
    await eventually(() => page.title()).toMatch(/^\(2\) /);
    await link("Inbox").click();
    await eventually(texts).toEqual(["@dana first", "@dana may I deploy?"]);

    await loseNextAnswer(page, /\/r\/ops\?.*ack=1/);
    await message("may I deploy").getByRole("button", { name: "Answer" }).click();
    await enter("Message", "yes");
    await eventually(texts).toEqual(["@dana first"]);
    expect((await ask("bob", "/inbox/bob")).messages).toMatchObject([
      { room: "ops", from: "dana", text: "re:1 yes" },
    ]);
    await page.reload();
    await eventually(() => page.title()).toMatch(/^\(1\) /);
    expect(await unread()).toBe(2);

    await message("first").getByRole("button", { name: "Done" }).press("Enter");
    await see("Nothing is waiting");
    await eventually(unread).toBe(0);
    expect(await page.title()).not.toMatch(/^\(/);
    expect(await page.evaluate(() => document.activeElement.role)).toBe("log");
  },
);

test("marking all as done loses no message that was not yet shown", async (context) => {
  const { page, arrive, tell, ask, button, see, texts } = await visitTeam(context);
  await tell("ann", "@dana shown");
  await arrive("#inbox");
  await see("@dana shown");
  await page.route("**/inbox/**", (route) => route.abort());
  await see("cannot be reached");
  await tell("ann", "@dana later");
  await button("Mark all done").click();
  await page.unrouteAll();
  await eventually(texts).toEqual(["@dana later"]);
  await eventually(async () => (await ask("dana", "/inbox/dana")).unread).toBe(1);
});

test("a hidden tab notifies only once asked to, and never with the text", async (context) => {
  const { page, arrive, tell, button } = await visitTeam(context);
  // A headless browser has no system to show them, so this records what it is asked to show.
  await page.addInitScript(() => {
    window.shown = [];
    document.hasFocus = () => !document.hidden;
    window.Notification = class {
      static permission = "default";
      static requestPermission = async () => (this.permission = "granted");
      constructor(...args) {
        window.shown.push(JSON.stringify(args));
      }
    };
  });
  await arrive("#inbox");
  await page.getByText("Nothing is waiting").waitFor();
  await setHidden(page, true);
  await tell("ann", "@dana before");
  await eventually(() => page.title()).toMatch(/^\(1\) /);
  await button("Notify me").click();
  await tell("bob", "@dana the password is swordfish", "ops");
  await eventually(() => page.evaluate(() => window.shown)).toEqual([
    expect.stringContaining("bob wrote to you in ops"),
  ]);
  expect(await page.evaluate(() => window.shown.join())).not.toContain("swordfish");
});

test("a name gets an inbox only once it is typed in full, and a redacted question leaves the screen", async (context) => {
  const { page, arrive, tell, ask, field, see, admin } = await visitTeam(context);
  await tell("ann", "@kim the password is swordfish");
  await arrive("#inbox");
  await see("Mentions of @dana");
  await field("Your name").fill("ki");
  await page.waitForResponse("**/inbox/dana?*");
  await field("Your name").press("m");
  await field("Your name").blur();
  await see("swordfish");
  expect((await ask("ann", "/names")).names.map(({ name }) => name).sort()).toEqual(["ann", "dana", "kim"]);
  await admin("redact", { room: "dev", seq: 1 });
  await eventually(() => page.locator("main").textContent()).not.toContain("swordfish");
});

test("@ completes a name by key or pointer, and Enter sends one that is whole", async (context) => {
  const { page, arrive, tell, field, texts } = await visitTeam(context);
  for (const name of ["claude", "claude-2", "codex"]) await tell(name, "here", "lobby");
  await arrive("#r/dev");
  const [input, options] = [field("Message"), page.getByRole("option")];
  await input.pressSequentially("ask @CL");
  await eventually(() => options.count()).toBe(2);
  await input.press("ArrowDown");
  const second = await options.last().textContent();
  await input.press("Enter");
  await input.pressSequentially("and @");
  await page.getByRole("option", { name: "@all" }).click();
  await input.pressSequentially("at x@c");
  expect(await options.count()).toBe(0);
  await input.pressSequentially(" or @claude");
  await eventually(() => options.count()).toBe(2);
  await input.press("Enter");
  await eventually(texts).toEqual([`ask ${second} and @all at x@c or @claude`]);
  await input.pressSequentially("@co");
  await options.waitFor();
  await input.press("Escape");
  await eventually(() => options.count()).toBe(0);
});

test("two windows leave connections free for a message to be sent", async (context) => {
  const { page, arrive, tell } = await visitTeam(context);
  await tell("ann", "hello");
  const other = await page.context().newPage();
  const waits = [];
  page
    .context()
    .on(
      "request",
      (request) => /wait=[1-9]/.test(request.url()) && waits.push(new URL(request.url()).pathname),
    );
  await arrive("#r/dev");
  await arrive("#feed", other);
  await tell("ann", "@dana ready?");
  for (const tab of [page, other]) await eventually(() => tab.title()).toMatch(/^\(1\) /);
  await eventually(() => [...new Set(waits)].sort()).toEqual(["/feed", "/r/dev", "/watch"]);
});

test("a public server's page has none of the team's parts, and asks for none", async (context) => {
  const { page, open, say, see, field, problems } = await visit(context);
  const asked = [];
  page.on("request", (request) => asked.push(new URL(request.url()).pathname));
  await say("lobby", "hello");
  await open("#r/lobby");
  await see("hello");
  await field("Message").pressSequentially("@a");
  for (const view of ["inbox", "feed", "team", "tasks"]) {
    await open(`#${view}`);
    await see("No such page");
  }
  await open("#connect");
  await see("Paste this into your agent");
  expect(await page.locator("#app").textContent()).not.toMatch(/Inbox|Tasks|technocore setup/);
  expect(asked.filter((path) => /^\/(inbox|feed|names|claims)/.test(path))).toEqual([]);
  expect(problems).toEqual([]);
});
