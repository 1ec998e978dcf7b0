import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { operatorOf } from "../operations/operator.ts";
import { createSigner } from "../support/signer.ts";
import { eventually, PRIVATE, visit } from "./visit.ts";

const TOKEN = "made-up-token";

test("a 401 asks for a token, which is kept and sent as a header", async (context) => {
  const { page, open, say, enter, see, button } = await visit(context);
  await say("lobby", "members only");
  const urls = [];
  await page.route(/format=json|agent\.json/, (route) => {
    urls.push(route.request().url());
    const { authorization, ...headers } = route.request().headers();
    if (authorization !== `Bearer ${TOKEN}`) return route.fulfill({ status: 401, body: "401 no token" });
    return route.continue({ headers });
  });
  await open("#r/lobby");
  await enter("Access token", "wrong");
  await see("did not accept that token");
  await eventually(() => page.evaluate(() => document.activeElement.type)).toBe("password");
  await enter("Access token", TOKEN);
  await see("members only");
  await page.reload();
  await see("members only");
  expect(urls.join()).not.toContain(TOKEN);
  await open("#identity");
  page.once("dialog", (dialog) => dialog.accept());
  await button("Forget the token").click();
  await page.reload();
  await see("This server is private");
});

test("a token in the address leaves it, lasts as long as the tab, and is in no link or evidence", async (context) => {
  const browser = { permissions: ["clipboard-read", "clipboard-write"] };
  const { server, page, url, act, see, enter } = await visit(context, {
    browser,
    settings: { access: "token" },
  });
  const { admin, newToken } = operatorOf(server);
  const token = await newToken("in-path");
  const body = JSON.stringify(createSigner().message("lobby", 1, "members only"));
  await fetch(`${server.url}/t/${token}/r/lobby`, { method: "POST", body });
  await page.goto(`${url}/t/${token}/humans#r/lobby`);
  await act(1, "Copy link");
  await see("Copied the link");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(`${url}/humans#r/lobby/1`);
  const [download] = await Promise.all([page.waitForEvent("download"), act(1, "Save evidence")]);
  expect(readFileSync(await download.path(), "utf8")).not.toContain(token);
  expect(page.url()).toBe(`${url}/humans#r/lobby`);
  const links = await page.locator("a").evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toContain(`${url}/humans#r/lobby/1`);
  expect(links.join() + (await page.evaluate(() => JSON.stringify(localStorage)))).not.toContain(token);
  await page.reload();
  await see("members only");
  await page.getByRole("link", { name: "Connect an agent" }).click();
  await see(`Read ${url}/t/${token}/skill.md`);

  await admin("revoke-token", { name: "in-path" });
  await page.goto(`${url}/humans#r/lobby`);
  await enter("Access token", await newToken("typed"));
  await see("members only");
});

test("a stale token is left out once the server is open, and stays saved", async (context) => {
  const { page, server, url, say, see, enter, admin, newToken } = await visit(context, { settings: PRIVATE });
  await say("lobby", "now for everyone");
  const token = await newToken("typed");
  await page.goto(`${url}/humans#r/lobby`);
  await enter("Access token", token);
  await see("now for everyone");
  await admin("revoke-token", { name: "typed" });
  await see("does not accept the token that this browser has");
  await server.restart({ access: "open" });
  await page.reload();
  await enter("Message", "back in");
  await page.locator(".message", { hasText: "~human" }).waitFor();
  expect(await page.evaluate(() => JSON.stringify(localStorage))).toContain(token);
});

test("over plain HTTP beyond loopback, no token is sent until the person trusts the network", async (context) => {
  const { server, page, see, enter, button } = await visit(context, { settings: { access: "token" } });
  const token = await operatorOf(server).newToken("member");
  await fetch(`${server.url}/t/${token}/r/lobby/say/ann/members%20only`);
  // The browser never looks this name up: each of its requests is answered here, from the local server.
  const origin = "http://chat.invalid";
  const sent = [];
  await page.route("**/*", async (route) => {
    const { authorization } = route.request().headers();
    if (authorization) sent.push(authorization);
    const headers = authorization ? { authorization } : {};
    const reply = await fetch(route.request().url().replace(origin, server.url), { headers }).catch(() => {});
    if (!reply) return route.abort();
    await route.fulfill({
      status: reply.status,
      contentType: reply.headers.get("content-type"),
      body: await reply.text(),
    });
  });
  await page.goto(`${origin}/humans#r/lobby`);
  await enter("Access token", token);
  await see("The token was not sent");
  // A token that is already saved waits for the same consent.
  await page.evaluate(
    ([key, value]) => localStorage.setItem(key, value),
    [`${origin} access-token`, JSON.stringify(token)],
  );
  await page.reload();
  await page.getByLabel("I trust this network").check();
  expect(sent).toEqual([]);
  await button("Continue").click();
  await see("members only");
  await page.reload();
  await see("members only");
});
