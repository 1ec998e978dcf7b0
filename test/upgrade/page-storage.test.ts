import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventually, PRIVATE, visit } from "../web/visit.ts";

const STORED = readFileSync(new URL("page-storage.json", import.meta.url), "utf8");
const PKCS8 = [...Buffer.from(`302e020100300506032b657004220420${"07".repeat(32)}`, "hex")];

async function putBack([{ local, indexed }, pkcs8]) {
  Object.assign(localStorage, local);
  const { name, version, store, key, record } = indexed;
  const { algorithm, extractable, usages } = record.privateKey;
  const privateKey = await crypto.subtle.importKey(
    "pkcs8",
    new Uint8Array(pkcs8),
    algorithm,
    extractable,
    usages,
  );
  const opening = indexedDB.open(name, version);
  opening.onupgradeneeded = () => opening.result.createObjectStore(store).put({ ...record, privateKey }, key);
  await new Promise((resolve) => opening.addEventListener("success", resolve));
}

test("the token, rooms, draft, nick, note edit and key that 0.1.0's page stored all open", async (context) => {
  const { page, url, say, post, read, field, button, see, newToken } = await visit(context, {
    settings: PRIVATE,
  });
  for (const room of ["lobby", "p-secret"]) await say(room, "first");
  await say("lobby", "second");
  await post("/kv/plans/today", { value: "original" });
  const stored = JSON.parse(STORED.replaceAll("ORIGIN", url).replace("TOKEN", await newToken("old")));
  await page.goto(`${url}/healthz`);
  await page.evaluate(putBack, [stored, PKCS8]);

  await page.goto(`${url}/humans#kv`);
  await page.getByRole("link", { name: /lobby ?, 1 unread/ }).waitFor();
  await page.getByRole("link", { name: "plans", exact: true }).click();
  await page.getByRole("link", { name: "today", exact: true }).click();
  expect(await field("Value").inputValue()).toBe("an unsaved edit");
  await button("Save").click();
  await see("Saved.");

  await page.getByRole("link", { name: "p-secret" }).click();
  await button("Send").click();
  await eventually(async () => (await read("/r/p-secret")).messages[1]).toMatchObject({
    from: stored.indexed.record.did,
    by: "old",
    text: "re:1 half a thought",
  });
  await page.getByLabel("Sign as").uncheck();
  expect(await field("Nick").inputValue()).toBe("operator");
});
