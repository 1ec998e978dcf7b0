import axe from "axe-core";
import { expect, test } from "vitest";
import { createSigner } from "../../support/signer.ts";
import { PHONE } from "../visit.ts";
import { fillWithWork, visitTeam } from "./team.ts";

test.for([
  { screen: "a light desktop", browser: { colorScheme: "light" } },
  {
    screen: "a dark phone",
    browser: { ...PHONE, viewport: { width: 360, height: 700 }, colorScheme: "dark" },
  },
])("the team's views fit on $screen, and axe finds nothing in them", async ({ browser }, context) => {
  const team = await visitTeam(context, { access: "token", browser });
  const { page, arrive, open, see, button, field, tell, problems } = team;
  const audit = async (text) => {
    await see(text);
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${text}: ${id} ${html}`))).toEqual(
      [],
    );
    const overflowing = await page
      .locator("main, .sheet, .log, .message")
      .evaluateAll((all) =>
        all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className),
      );
    expect(overflowing, text).toEqual([]);
  };
  await fillWithWork(team, createSigner());
  await tell("x".repeat(48), `hidden\u202E${"y".repeat(200)}`, "z".repeat(48));
  await arrive("#inbox");
  await button("Answer").first().click();
  await field("Message").pressSequentially("ask @c");
  await audit(/^@codex$/);
  for (const [hash, text] of [
    ["#feed", "await store.revoke"],
    ["#team", "src/auth"],
    ["#tasks", "on a change of password"],
    ["#connect", "Run this in your project"],
    ["#rooms", "Inbox"],
  ]) {
    await open(hash);
    // A body loads once it is on screen.
    if (hash === "#feed") await page.getByText("Please review").first().scrollIntoViewIfNeeded();
    await audit(text);
  }
  expect(problems).toEqual([]);
});
