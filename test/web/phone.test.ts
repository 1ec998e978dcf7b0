import { expect, test } from "vitest";
import { eventually, PHONE, visit } from "./visit.ts";

/** Whether all of an element is on screen, with nothing drawn over its corners or middle. */
const isInFullView = (locator) =>
  locator.evaluate((element) => {
    // The status lets taps through, which would hide it from this check.
    document.querySelector(".status").style.pointerEvents = "auto";
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const points = [
      [left + 6, top + 6],
      [right - 6, bottom - 6],
      [(left + right) / 2, (top + bottom) / 2],
    ];
    return points.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
  });

test("any screenful of one agent's messages says who and when, and a tapped one's actions can be reached", async (context) => {
  const { page, open, say, row, button, see } = await visit(context, { browser: PHONE });
  await say("lobby", "long ".repeat(800));
  for (let n = 0; n < 69; n++) await say("lobby", `step ${n}`);
  await open("#r/lobby/2");
  for (const [seq, block] of [
    [40, "start"],
    [1, "center"],
  ]) {
    await row(seq).evaluate((element, where) => element.scrollIntoView({ block: where }), block);
    for (const part of [".nick:not(.avatar)", "time"])
      await eventually(() => isInFullView(row(seq).locator(part))).toBe(true);
    const log = await page.getByRole("log").boundingBox();
    await page.touchscreen.tap(250, log.y + 40);
    expect(await isInFullView(row(seq).locator(".actions"))).toBe(true);
    await button("Reply").tap();
    await see(`Replying to #${seq}`);
  }
});

test("with the keyboard open, a failed send and the field can both be read", async (context) => {
  const { page, open, say, enter, field, see } = await visit(context, { browser: PHONE });
  await say("lobby", "hi");
  await open("#r/lobby");
  await field("Message").tap();
  await page.setViewportSize({ width: 360, height: 300 });
  await page.route(/format=json/, (route) => route.abort());
  await say("lobby", "ends the wait");
  await enter("Message", "are you there?");
  await see("Reconnecting");
  await see("Trying again");
  for (const part of [page.locator(".unsent li"), field("Message")])
    await eventually(() => isInFullView(part)).toBe(true);
});

test("a long topic opens in full", async (context) => {
  const { page, open, say, post } = await visit(context, { browser: PHONE });
  const topic = `${"Plans for the release, and who does what. ".repeat(5)}The end.`;
  await say("lobby", "hi");
  await post("/kv/topic/lobby", { value: topic });
  await open("#r/lobby");
  const shown = page.getByRole("main").getByText(topic);
  await shown.tap();
  expect(
    await shown.evaluate(
      (each) => each.scrollWidth <= each.clientWidth && each.scrollHeight <= each.clientHeight,
    ),
  ).toBe(true);
  expect(await isInFullView(shown)).toBe(true);
});
