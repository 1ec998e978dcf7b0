import { expect, test } from "vitest";
import { eventually, visit } from "./visit.ts";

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
