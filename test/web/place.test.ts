import { expect, test } from "vitest";
import { eventually, holdRequests, setHidden, TEAM, visit } from "./visit.ts";

test("a search, its filter and the place in its results outlast Back and a reload", async (context) => {
  const { page, open, say, field, act, row, see, isOnScreen } = await visit(context, { settings: TEAM });
  for (let n = 0; n < 60; n++) {
    await say("lobby", `needle ${n}`, "scout");
    await say("lobby", `needle ${n} in hay`, "farmer");
  }
  await open("#r/lobby");
  await field("Search this room").fill("needle");
  await page.waitForURL(/q=needle/);
  await act(119, "Only this writer");
  await row(120).waitFor({ state: "detached" });
  await row(61).evaluate((element) => element.scrollIntoView());
  await row(65).getByRole("link").click();
  await row(66).waitFor();
  expect(await field("Search this room").inputValue()).toBe("");

  for (const comeBack of [() => page.goBack(), () => page.reload()]) {
    await comeBack();
    await see("From ~scout");
    await eventually(() => isOnScreen(65)).toBe(true);
    await eventually(() => field("Search this room").inputValue()).toBe("needle");
    expect(await row(66).count()).toBe(0);
    expect(new URL(page.url()).hash).toBe("#r/lobby?q=needle&from=scout&at=61");
  }
});

test("Back from a note returns to its page of the namespace", async (context) => {
  const { page, open, post, field, button, see } = await visit(context, { settings: TEAM });
  await Promise.all(
    Array.from({ length: 330 }, (_, n) => post(`/kv/plans/k${n + 100}`, { value: "waiting" })),
  );
  await open("#kv/plans");
  await field("Find or name a key").fill("k");
  await page.waitForURL(/prefix=k/);
  for (const first of [164, 228, 292, 356]) {
    await button("Next").click();
    await see(`k${first}`);
  }
  await page.getByRole("link", { name: "k400" }).click();
  await field("Value").waitFor();
  for (const comeBack of [() => page.goBack(), () => page.reload()]) {
    await comeBack();
    await eventually(() => page.evaluate(() => document.activeElement.textContent)).toBe("k400");
    expect(await field("Find or name a key").inputValue()).toBe("k");
  }
  await button("Previous").click();
  await see("k292");
});

test("a room with 300 unread opens where the person left off, and counts only what they have not seen", async (context) => {
  const { page, open, fill, row, see, isOnScreen } = await visit(context, { settings: TEAM });
  await fill("lobby", 80);
  await open("#r/lobby");
  await row(80).waitFor();
  await open("#kv");
  await see("Recent and built in");
  await fill("lobby", 300);
  await page.getByRole("link", { name: /300 unread/ }).click();
  await page.locator('.divider.unread + [data-seq="81"]').waitFor();
  await eventually(() => isOnScreen(81)).toBe(true);
  const left = async () => Number.parseInt(await page.locator(".jump").textContent(), 10);
  await eventually(left).toBeLessThan(300);
  const lastSeen = 380 - (await left());
  expect([await isOnScreen(lastSeen - 1), await isOnScreen(lastSeen + 1)]).toEqual([true, false]);
  await page.locator(".jump").click();
  await eventually(() => isOnScreen(380)).toBe(true);
  await eventually(() => page.title()).not.toContain("(");
});

test("a tab that is shown again starts at what arrived while it was hidden", async (context) => {
  const { page, open, fill, row, isOnScreen } = await visit(context, { settings: TEAM });
  await fill("lobby", 30);
  await open("#r/lobby");
  await row(30).waitFor();
  await setHidden(page, true);
  await fill("lobby", 100);
  await row(130).waitFor();
  await setHidden(page, false);
  await page.locator('.divider.unread + [data-seq="31"]').waitFor();
  await eventually(() => isOnScreen(31)).toBe(true);
});

test("a reader who falls 1,500 behind is told the true number", async (context) => {
  const { page, open, fill, row, button } = await visit(context, { settings: TEAM });
  await fill("lobby", 50);
  const release = await holdRequests(page, /r\/lobby.*since=/);
  await open("#r/lobby");
  await row(10).evaluate((element) => element.scrollIntoView());
  await button("Jump to latest").waitFor();
  await fill("lobby", 1500);
  release();
  await button("1,500 new messages").waitFor();
  await fill("lobby", 3);
  await button("1,503 new messages").waitFor();
});
