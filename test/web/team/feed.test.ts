import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { range } from "../../support/api.ts";
import { createSigner } from "../../support/signer.ts";
import { eventually } from "../visit.ts";
import { ACCESS, visitTeam } from "./team.ts";

test.for(ACCESS)(
  "%s access: the feed follows all rooms, searches bodies, and knows what is new",
  async (access, context) => {
    const { page, arrive, tell, texts, field, button, link, admin } = await visitTeam(context, { access });
    await tell("ann", "one");
    await tell("bob", "two", "ops", { body: "a needle" });
    await tell("bob", "unlisted", "p-secret");
    await arrive();
    await eventually(texts).toEqual(["one", "two"]);
    await tell("ann", "three");
    await eventually(texts).toEqual(["one", "two", "three"]);

    await field("Search all rooms").fill("needle");
    await eventually(texts).toEqual(["two"]);
    await link(/^ops · /).click();
    await field("Search this room").waitFor();
    await tell("ann", "four is a password");
    await page.goBack();
    await eventually(() => field("Search all rooms").inputValue()).toBe("needle");
    await link("All rooms").click();
    await eventually(() => page.locator(".divider.unread + .message .text").textContent()).toBe(
      "four is a password",
    );
    await button("Since I last looked").click();
    await page.reload();
    await eventually(texts).toEqual(["four is a password"]);
    await admin("redact", { room: "dev", seq: 3 });
    await eventually(texts).toEqual(["This message was removed."]);
  },
);

test("pages of the feed leave nothing out, and it catches up after a cut link and a flood", async (context) => {
  const { page, arrive, tell, texts, link, see } = await visitTeam(context);
  const numbers = (first, last) => range(first, last).map(String);
  for (const text of numbers(1, 70)) await tell("ann", text, `room-${text % 3}`);
  await arrive("#feed");
  await eventually(texts).toEqual(numbers(21, 70));
  await link("Earlier messages").click();
  await eventually(texts).toEqual(numbers(1, 20));
  await link("Jump to latest").click();
  await eventually(texts).toEqual(numbers(21, 70));

  await page.route("**/feed?*", (route) => route.abort());
  await tell("ann", "71");
  await see("cannot be reached");
  await page.unrouteAll();
  await see(/^71$/);
  for (const text of numbers(72, 260)) await tell("ann", text);
  await eventually(async () => (await texts()).at(-1)).toBe("260");
  await arrive("#feed?since=0");
  await eventually(texts).toEqual(numbers(1, 200));
  await link("Later messages").click();
  await eventually(texts).toEqual(numbers(201, 260));
});

test("a token's name is shown beside a DID or a borrowed nick, and evidence is saved from the feed", async (context) => {
  const { page, arrive, tell, tellSigned, message } = await visitTeam(context, { access: "token" });
  await tellSigned("ci", createSigner(), 1, "signed", "a\nb");
  await tell("ann", "borrowed", "dev", { from: "boss" });
  await tell("ann", "own", "dev", { from: "ann-2" });
  await arrive("#feed");
  await eventually(() => page.locator(".byline :is(b, .by)").allTextContents()).toEqual([
    expect.stringMatching(/^z6Mk/),
    "by ci",
    "~boss",
    "by ann",
    "ann-2",
  ]);
  await page.getByRole("log").press("ArrowDown");
  const saving = page.waitForEvent("download");
  await message("signed").getByRole("button", { name: "Save evidence" }).click();
  const evidence = JSON.parse(readFileSync(await (await saving).path(), "utf8"));
  expect(evidence).toMatchObject({ body: "a\nb", generation: evidence.receipt.generation });
});
