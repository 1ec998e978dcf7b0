import { expect, test } from "vitest";
import { createSigner } from "../support/signer.ts";
import { eventually, TEAM, visit } from "./visit.ts";

test("a namespace is browsed by page and prefix, and watched live", async (context) => {
  const { page, open, post, enter, field, button, see, problems } = await visit(context);
  await Promise.all(Array.from({ length: 70 }, (_, n) => post(`/kv/plans/k${n + 10}`, { value: "waiting" })));
  await open("#kv");
  await enter("Namespace", "plans");
  await button("Next").click();
  await see("k79");
  await field("Find or name a key").fill("k2");
  await eventually(() => page.locator(".note").count()).toBe(10);
  await post("/kv/plans/k2-new", { value: "just added" });
  await post("/kv/plans/k25", { value: "just changed" });
  await see("just changed");
  await see("just added");
  expect(problems).toEqual([]);
});

test("a note is created, followed and deleted", async (context) => {
  const { page, open, post, read, field, button, see } = await visit(context);
  await open("#kv/plans/today");
  await field("Value").fill("two\nlines");
  await button("Save").click();
  await see("Saved.");
  expect((await read("/kv/plans/today")).value).toBe("two lines");
  await post("/kv/plans/today", { value: "theirs" });
  await eventually(() => field("Value").inputValue()).toBe("theirs");
  page.once("dialog", (dialog) => dialog.accept());
  await button("Delete").click();
  await see("does not exist yet");
});

test("saving a lease keeps its ttl, and gives none to another note", async (context) => {
  const { open, post, read, field, button } = await visit(context);
  await post("/kv/jobs/leased?ttl=600", { value: "held" });
  await post("/kv/jobs/plain", { value: "held" });
  for (const [key, value] of [
    ["leased", "once"],
    ["leased", "twice"],
    ["plain", "once"],
  ]) {
    const before = (await read(`/kv/jobs/${key}`)).value;
    await open(`#kv/jobs/${key}`);
    await eventually(() => field("Value").inputValue()).toBe(before);
    await field("Value").fill(value);
    await button("Save").click();
    await eventually(async () => (await read(`/kv/jobs/${key}`)).value).toBe(value);
  }
  const { ts, expires, has_ttl } = await read("/kv/jobs/leased");
  expect([has_ttl, Date.parse(expires) - Date.parse(ts)]).toEqual([true, 600_000]);
  expect(await read("/kv/jobs/plain")).not.toHaveProperty("has_ttl");
});

test("an edit never overwrites a change that the person has not seen", async (context) => {
  const { page, open, post, read, field, button, see } = await visit(context);
  await post("/kv/plans/today", { value: "original" });
  await open("#kv/plans/today");
  await field("Value").fill("mine");
  const getInFirst = (route) =>
    post("/kv/plans/today", { value: "their change" }).then(() => route.continue());
  await page.route(/if_rev=/, getInFirst, { times: 1 });
  await button("Save").click();
  await see("nothing was overwritten");
  await see("their change");
  expect((await read("/kv/plans/today")).value).toBe("their change");
  expect(await button("Save").isDisabled()).toBe(true);
  await button("Replace with mine").click();
  await see("Saved.");
  expect((await read("/kv/plans/today")).value).toBe("mine");
});

test("an undone edit, a renewed lease and a 17th unsaved edit cost nothing", async (context) => {
  const { page, open, post, field, button, see } = await visit(context, { settings: TEAM });
  await post("/kv/plans/today", { value: "original" });
  await open("#kv/plans/today");
  await field("Value").press("x");
  await field("Value").press("Backspace");
  await open("#kv");
  await post("/kv/plans/today", { value: "theirs" });
  await page.goBack();
  await eventually(() => field("Value").inputValue()).toBe("theirs");

  await field("Value").fill("mine");
  await post("/kv/plans/today?ttl=600", { value: "theirs" });
  await see("Expires");
  expect(await button("Save").isDisabled()).toBe(false);

  for (let n = 0; n < 17; n++) {
    await open(`#kv/plans/other-${n}`);
    await page.getByRole("heading", { name: `other-${n}` }).waitFor();
    await field("Value").fill("unsaved");
  }
  await open("#kv");
  await page.reload();
  await page.getByRole("link", { name: "plans/today" }).click();
  expect(await field("Value").inputValue()).toBe("mine");
});

test("on a team server a save keeps line breaks and an attached body, and the focus stays in the form", async (context) => {
  const { page, server, open, post, read, field, button } = await visit(context, { settings: TEAM });
  await post("/kv/plans/lines", { value: "one\ntwo" });
  await post("/kv/plans/long", { value: "short" });
  await post("/kv/plans/patch", { value: "the fix", body: "-old\n+new\n" });
  const long = "a line of text\n".repeat(1000);
  for (const [key, shown, typed, body] of [
    ["lines", "one\ntwo", "one\ntwo\nthree", "one\ntwo\nthree"],
    ["long", "short", long, long],
    ["patch", "the fix", "the better fix", "-old\n+new\n"],
  ]) {
    const { rev } = await read(`/kv/plans/${key}`);
    await open(`#kv/plans/${key}`);
    await eventually(() => field("Value").inputValue()).toBe(shown);
    await field("Value").fill(typed);
    await button("Save").press("Enter");
    await eventually(async () => (await read(`/kv/plans/${key}`)).rev).toBeGreaterThan(rev);
    await eventually(() => page.evaluate(() => document.activeElement.tagName)).toBe("TEXTAREA");
    expect(await (await fetch(`${server.url}/kv/plans/${key}/body?raw=1`)).text()).toBe(body);
    await page.reload();
    expect(await field("Value").inputValue()).toBe(typed);
  }
});

test("the owner of a room signs its topic, so that nobody else can overwrite it", async (context) => {
  const { server, open, post, read, field, button, see, adoptSeed } = await visit(context);
  const seed = "5c".repeat(32);
  const owner = createSigner(seed);
  await post("/kv/room-owners/d-mine", owner.note("room-owners", "d-mine", 1, owner.did));
  await adoptSeed(seed);
  await open("#kv/topic/d-mine");
  await field("Value").fill("House rules");
  await button("Save").click();
  await see("Saved.");
  expect(await read("/kv/topic/d-mine")).toMatchObject({ value: "House rules", did: owner.did });
  expect((await fetch(`${server.url}/kv/topic/d-mine/set/mine%20now`)).status).toBe(403);
});
