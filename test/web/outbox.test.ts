import { expect, test } from "vitest";
import { createSigner } from "../support/signer.ts";
import { eventually, holdRequests, OPEN_AND_PRIVATE, PRIVATE, TEAM, visit } from "./visit.ts";

const SEED = "07".repeat(32);
const SENDS = /ack=1/;
const unsent = (page) => page.locator(".unsent li");

test.for(OPEN_AND_PRIVATE)(
  "on a slow link to $kind server, each line is sent in order, with its state",
  async ({ settings }, context) => {
    const { page, open, say, read, act, see } = await visit(context, { settings });
    await say("lobby", "a question");
    await open("#r/lobby");
    const release = await holdRequests(page, SENDS);
    await page.getByLabel("Message", { exact: true }).focus();
    await page.keyboard.type("one\ntwo\nthree\n");
    await act(1, "Reply");
    await page.keyboard.type("an answer");
    await see("Sending…");
    await eventually(() => unsent(page).locator("bdi").allTextContents()).toEqual(["one", "two", "three"]);
    expect(await page.getByText("Waiting for the message above").count()).toBe(2);
    release();
    await eventually(() => unsent(page).count()).toBe(0);
    await page.keyboard.press("Enter");
    const from = settings === PRIVATE ? "ann" : "human";
    await eventually(async () => (await read("/r/lobby")).messages.slice(1)).toMatchObject(
      ["one", "two", "three", "re:1 an answer"].map((text) => ({ from, text })),
    );
  },
);

test.for(["nick", "key"])(
  "a message by %s whose answers are lost is stored once, whatever the person does next",
  async (writer, context) => {
    const { page, open, enter, field, see, read, post } = await visit(context, { settings: TEAM });
    if (writer === "key") {
      await open("#identity");
      await page.getByLabel("Remember the key").check();
      await enter("Seed", SEED);
      await see("Your DID");
    }
    let losesAnswers = true;
    await page.route(SENDS, async (route) => {
      if (!losesAnswers) return route.continue();
      const { pathname, search } = new URL(route.request().url());
      await post(pathname + search, route.request().postDataJSON());
      await route.abort();
    });
    await open("#r/lobby");
    await enter("Message", "only once");
    await see("Trying again");
    await page.keyboard.press("Space");
    await page.keyboard.press("Backspace");
    if (writer === "key") await page.getByLabel("Sign as").uncheck();
    await field("Nick").fill("another");
    await page.reload();
    await see("Trying again");
    losesAnswers = false;
    await eventually(() => unsent(page).count()).toBe(0);
    const from = writer === "key" ? createSigner(SEED).did : "human";
    expect((await read("/r/lobby")).messages).toMatchObject([{ from, text: "only once" }]);
  },
);

test("a send that fails after the person has left is told, holds back the next, and can be edited or retried", async (context) => {
  const { page, open, enter, field, see, read, admin, button } = await visit(context, { settings: TEAM });
  await open("#r/lobby");
  const release = await holdRequests(page, SENDS);
  for (const text of ["frist", "second"]) await enter("Message", text);
  await open("#r/other");
  await admin("freeze", { room: "lobby" });
  release();
  await see("has not been sent");
  await page.getByRole("alert").getByRole("link", { name: "lobby" }).click();
  await see("Not sent. The operator has frozen this room.");
  await see("Waiting for the message above");
  await button("Edit").click();
  expect(await field("Message").inputValue()).toBe("frist");
  await unsent(page).filter({ hasText: "secondNot sent" }).waitFor();
  await admin("unfreeze", { room: "lobby" });
  await page.getByText("Nobody can post").waitFor({ state: "detached" });
  await button("Retry").click();
  await enter("Message", "first");
  await eventually(async () => (await read("/r/lobby")).messages).toMatchObject([
    { text: "second" },
    { text: "first" },
  ]);
});

test("a message left from long ago is not sent until the person says so", async (context) => {
  const { page, open, enter, see, read, button } = await visit(context, { settings: TEAM });
  await page.route(SENDS, (route) => route.abort());
  await open("#r/lobby");
  await enter("Message", "stop the deploy");
  await see("Trying again");
  await page.goto("about:blank");
  await page.unrouteAll();
  await page.clock.setFixedTime(Date.now() + 3_600_000);
  await open("#r/lobby");
  await see("Not confirmed, but it may have arrived");
  expect((await read("/r/lobby")).count).toBe(0);
  await button("Retry").click();
  await eventually(async () => (await read("/r/lobby")).count).toBe(1);
});

test.for(["nick", "key"])("lines by %s are kept as a body on a team server", async (writer, context) => {
  const { page, server, open, field, row, read, adoptSeed } = await visit(context, { settings: TEAM });
  if (writer === "key") await adoptSeed(SEED);
  await open("#r/lobby");
  await field("Message").fill("typed");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.insertText("pasted:\n\tone\n\ttwo");
  await page.keyboard.press("Enter");
  await row(1)
    .getByText(writer === "key" ? "verified" : "~human")
    .waitFor();
  expect((await read("/r/lobby")).count).toBe(1);
  expect(await (await fetch(`${server.url}/r/lobby/1/body?raw=1`)).text()).toBe(
    "typed\npasted:\n\tone\n\ttwo",
  );
});

test("on a server without bodies, the page says beforehand that lines are joined", async (context) => {
  const { open, field, see, texts } = await visit(context);
  await open("#r/lobby");
  await field("Message").fill("one\ntwo");
  await see("This server joins lines");
  await field("Message").press("Enter");
  await eventually(texts).toEqual(["one two"]);
});

test("the choice not to sign outlasts leaving the room", async (context) => {
  const { page, open, field, see, row, adoptSeed } = await visit(context);
  await adoptSeed(SEED);
  await open("#r/lobby");
  await page.getByLabel("Sign as").uncheck();
  await field("Message").fill("off the record");
  await open("#kv");
  await see("Recent and built in");
  await page.goBack();
  await field("Message").press("Enter");
  await row(1).getByText("~human").waitFor();
});
