import { expect, test } from "vitest";
import { createSigner } from "../support/signer.ts";
import { eventually, holdRequests, visit } from "./visit.ts";

const scrollTo = (page, top) => page.getByRole("log").evaluate((log, to) => log.scrollTo(0, to), top);

test("the log follows the end, but never moves under a reader who has scrolled up", async (context) => {
  const { page, open, isOnScreen, fill, say, row, button, problems } = await visit(context);
  await fill("lobby", 60);
  await open("#r/lobby");
  await row(60).waitFor();
  await say("lobby", "live");
  await eventually(() => isOnScreen(61)).toBe(true);

  await row(30).evaluate((element) => element.scrollIntoView());
  await button("Jump to latest").waitFor();
  const { y } = await row(30).boundingBox();
  await fill("lobby", 300);
  await button("300 new messages").waitFor();
  expect(Math.abs((await row(30).boundingBox()).y - y)).toBeLessThan(1);
  await button("300 new messages").click();
  await eventually(() => isOnScreen(361)).toBe(true);
  expect(await page.locator(".message").count()).toBeLessThanOrEqual(240);
  expect(problems).toEqual([]);
});

test("scrollback keeps the reader's place, and reaches the first message", async (context) => {
  const { page, open, isOnScreen, fill, row, see } = await visit(context);
  await fill("lobby", 500);
  const release = await holdRequests(page, /before=451/);
  await open("#r/lobby");
  await row(500).waitFor();
  await scrollTo(page, 0);
  await see("Jump to latest");
  const { y } = await row(451).locator(".text").boundingBox();
  release();
  await row(450).waitFor();
  expect(Math.abs((await row(451).locator(".text").boundingBox()).y - y)).toBeLessThan(1);
  await eventually(() => scrollTo(page, 0).then(() => isOnScreen(1))).toBe(true);
  await see("The room starts here");
});

test("a permalink opens any stored message, and reading on from it rejoins the live log", async (context) => {
  const browser = { permissions: ["clipboard-read", "clipboard-write"] };
  const { page, open, isOnScreen, fill, say, act, see, url } = await visit(context, { browser });
  await fill("lobby", 400);
  await open("#r/lobby/70");
  await eventually(() => isOnScreen(70)).toBe(true);
  await act(70, "Copy link");
  await see("Copied the link");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(`${url}/humans#r/lobby/70`);
  await eventually(() => scrollTo(page, 1e6).then(() => isOnScreen(400))).toBe(true);
  await say("lobby", "live again");
  await see("live again");
  await say("lobby", "re:70 about that");
  await page.getByRole("link", { name: "In reply to #70" }).click();
  await eventually(() => isOnScreen(70)).toBe(true);
  await open("#r/lobby/999");
  await see("Message #999 has not been written");
});

test("search, writer and reply filters cover the whole room and stay live", async (context) => {
  const { page, open, isOnScreen, fill, say, post, field, button, act, row, texts } = await visit(context);
  await say("lobby", "a Needle", "scout");
  await fill("lobby", 300);
  await post("/r/lobby", createSigner().message("lobby", 1, "re:1 signed answer"));
  await open("#r/lobby");
  await button("Signed only").click();
  await eventually(texts).toEqual(["signed answer"]);
  await button("Signed only").click();
  await field("Search this room").fill("needle");
  await eventually(texts).toEqual(["a Needle"]);
  await say("lobby", "another needle");
  await eventually(texts).toEqual(["a Needle", "another needle"]);
  await act(1, "Only this writer");
  await eventually(texts).toEqual(["a Needle"]);

  await row(1).getByRole("link").click();
  await row(2).waitFor();
  await act(1, "Show replies");
  await eventually(texts).toEqual(["signed answer"]);
  await page.getByRole("link", { name: "In reply to #1" }).click();
  await eventually(() => isOnScreen(1)).toBe(true);
});
