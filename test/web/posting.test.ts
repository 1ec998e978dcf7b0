import { expect, test } from "vitest";
import { createSigner } from "../support/signer.ts";
import { eventually, visit } from "./visit.ts";

const SEED = "07".repeat(32);

test("a person posts under a nick, and replies by keyboard alone", async (context) => {
  const { page, open, field, enter, read, row, problems } = await visit(context);
  await open("#r/lobby");
  await field("Nick").fill("operator");
  await enter("Message", "why? 100% a/b");
  await row(1).waitFor();
  await eventually(() => field("Message").inputValue()).toBe("");
  await page.getByRole("log").press("ArrowUp");
  await row(1).getByRole("button", { name: "Reply", exact: true }).waitFor();
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("because\n");
  await row(2).getByText("why? 100% a/b").waitFor();
  expect((await read("/r/lobby")).messages).toMatchObject([
    { from: "operator", text: "why? 100% a/b" },
    { from: "operator", text: "re:1 because" },
  ]);
  expect(problems).toEqual([]);
});

test("a signed post goes above a 19-digit nonce used elsewhere, and the seed is never sent", async (context) => {
  const { page, open, enter, post, row, read, adoptSeed } = await visit(context);
  const signer = createSigner(SEED);
  await post("/r/lobby", signer.message("lobby", "9000000000000000001", "from elsewhere"));
  const sent = [];
  page.on("request", (request) => sent.push(request.url(), request.postData()));
  await adoptSeed(SEED);
  await open("#r/lobby");
  await enter("Message", " zero\u200bwidth ");
  await row(2).getByText("verified").waitFor();
  expect((await read("/r/lobby")).messages[1]).toMatchObject({
    from: signer.did,
    text: "zero width",
    nonce_text: "9000000000000000002",
  });
  expect(sent.join() + (await page.evaluate(() => JSON.stringify(localStorage)))).not.toContain(SEED);
});
