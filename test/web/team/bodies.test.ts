import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { range } from "../../support/api.ts";
import { createSigner } from "../../support/signer.ts";
import { eventually } from "../visit.ts";
import { ACCESS, DIFF, visitTeam } from "./team.ts";

const lines = (count) =>
  range(1, count)
    .map((number) => `line ${number}\n`)
    .join("");

test.for(ACCESS)(
  "%s access: a body shows its lines, colours and hidden characters, and is only text",
  async (access, context) => {
    const browser = { permissions: ["clipboard-read", "clipboard-write"] };
    const { page, arrive, tell, ask, row, see, link, problems } = await visitTeam(context, {
      access,
      browser,
    });
    const hostile =
      '\uFEFF<img src=x onerror=alert(1)> <a href="#kv">a</a> http://localhost/\r\nif (ok\u202E\u{E0041}) 👩‍💻 می‌خواهم\r\n';
    await tell("ann", "the fix", "dev", { body: DIFF });
    await tell("ann", "look", "dev", { body: hostile });
    await tell("ann", "Run this:\n```sh\nnpm test\n```\nand tell me");
    await arrive("#r/dev");
    await eventually(() => row(1).locator(".added").textContent()).toMatch(
      /^\+ {2}if \(!token.*\n\+ {2}await store\.revoke.*\n$/,
    );
    await eventually(() => row(2).locator("mark").allTextContents()).toEqual([
      "\\u{feff}",
      "\\u{202e}\\u{e0041}",
    ]);
    expect(await row(2).locator(".code").textContent()).toContain(
      '<img src=x onerror=alert(1)> <a href="#kv">',
    );
    expect(await page.locator(".body :is(a, img)").count()).toBe(0);
    await eventually(() => row(3).locator(".text, .prose, .code").allTextContents()).toEqual([
      "Run this:\n",
      "```sh\nnpm test\n```\n",
      "and tell me",
    ]);

    await row(1).getByRole("button", { name: "Copy the body" }).click();
    await see("Copied the body");
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(DIFF);
    const saving = page.waitForEvent("download");
    await row(2).getByRole("button", { name: "Download the body" }).click();
    expect(readFileSync(await (await saving).path(), "utf8")).toBe(hostile);

    await ask("ann", "/kv/todo/t1", { value: "apply it", body: DIFF });
    await link("Tasks").click();
    await see("await store.revoke");
    await arrive("#kv/todo");
    await page.getByLabel("Find or name a key").waitFor();
    await see("await store.revoke");
    expect(problems).toEqual([]);
  },
);

test("slow bodies leave the log at its end, and an unfolded one is not scrolled away", async (context) => {
  const { page, arrive, tell, row, see } = await visitTeam(context);
  for (const number of range(1, 8))
    await tell("ann", `log ${number}`, "dev", { body: `${number}\n${lines(60)}` });
  const held = [];
  await page.route("**/body?*", (route) => held.push(route));
  await arrive("#r/dev");
  await eventually(() => held.length).toBe(2);
  await tell("bob", "the newest");
  await see("the newest");
  expect(held).toHaveLength(2);
  await page.route("**/body?*", (route) => route.continue());
  for (const route of held) await route.continue();
  await row(8).locator(".code").waitFor();
  const pxBelow = () =>
    page.locator(".log").evaluate((log) => log.scrollHeight - log.clientHeight - log.scrollTop);
  await eventually(pxBelow).toBeLessThan(5);

  expect(await row(8).textContent()).not.toContain("line 60");
  await row(8).getByRole("button", { name: "Show more" }).click();
  await see("line 60");
  await see("Jump to latest");
  await tell("bob", "later");
  await see("1 new message");
  expect(await pxBelow()).toBeGreaterThan(300);
});

test("a large body loads when asked, a failure can be retried, and a swapped one is not vouched for", async (context) => {
  const { page, arrive, tell, tellSigned, row, see, button } = await visitTeam(context);
  const signer = createSigner();
  await tell("ann", "huge", "dev", { body: lines(90_000) });
  await tellSigned("ci", signer, 1, "honest", "rm nothing");
  await tellSigned("ci", signer, 2, "swapped", "rm little");
  await page.route("**/3/body?*", (route) =>
    route.fulfill({ body: "rm -rf it", headers: { "x-body-bytes": "9" } }),
  );
  await page.route("**/1/body?*", (route) => route.abort(), { times: 1 });
  await arrive("#r/dev");
  await row(3).getByText("The signature does not cover this body").waitFor();
  await see("rm nothing");
  expect(await row(2).getByText("does not cover").count()).toBe(0);
  await button("Show").click();
  await button("Try again").click();
  await see("90,000 lines");
  await button("Show more").click();
  await see("line 9000");
});
