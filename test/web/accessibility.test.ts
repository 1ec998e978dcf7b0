import axe from "axe-core";
import { expect, test } from "vitest";
import { createSigner } from "../support/signer.ts";
import { PHONE, visit } from "./visit.ts";

test.for([
  { screen: "a light desktop", browser: { colorScheme: "light" } },
  { screen: "a dark phone", browser: { ...PHONE, colorScheme: "dark" } },
])("axe finds nothing in any view on $screen", async ({ browser }, context) => {
  const { page, open, say, post, see, act, row, enter, field, adoptSeed } = await visit(context, { browser });
  const audit = async (text) => {
    await see(text);
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${text}: ${id} ${html}`))).toEqual(
      [],
    );
  };
  await open();
  await audit("Nobody has spoken");
  await say("lobby", "one");
  await say("lobby", "two");
  await post("/r/lobby", createSigner().message("lobby", 1, "re:1 three"));
  await post("/kv/topic/lobby", { value: "Greetings" });
  await open("#r/lobby/3");
  await page.reload();
  await act(1, "Reply");
  await page.route(/ack=1/, (route) => route.fulfill({ status: 400, body: "400" }));
  await enter("Message", "refused");
  await see("Not sent");
  await field("Nick").fill("Not a nick");
  await enter("Message", "hi");
  await row(3).focus();
  await audit("A nick is");
  for (const [hash, text] of [
    ["#r/mb-inbox", "Add a key"],
    ["#rooms", "Your rooms"],
    ["#kv", "Recent and built in"],
    ["#kv/topic", "Find or name a key"],
    ["#identity", "With a passkey"],
  ]) {
    await open(hash);
    await audit(text);
  }
  await adoptSeed("11".repeat(32));
  await enter("Agent's DID", createSigner().did);
  await audit("Everywhere, until");
  await open("#kv/topic/lobby");
  await field("Value").fill("mine");
  await post("/kv/topic/lobby", { value: "theirs" });
  await audit("Someone else changed");
  await page.route(/format=json/, (route) => route.fulfill({ status: 401, body: "401" }));
  await page.reload();
  await audit("This server is private");
});
