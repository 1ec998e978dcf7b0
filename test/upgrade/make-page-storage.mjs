// Writes page-storage.json by using the page of a release in Chromium. See README.md.
import { writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { chromium } from "playwright-core";

const { createServer } = await import(join(resolve(process.argv[2]), "dist/server/index.js"));
const root = await mkdtemp(join(tmpdir(), "page-storage-"));
const server = await createServer({ port: 0, root });
const write = (path) => fetch(server.url + path);
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
const page = await browser.newPage();
const open = (hash) => page.goto(`${server.url}/humans${hash}`);
const field = (name) => page.getByLabel(name, { exact: true });

for (const room of ["lobby", "p-secret"]) {
  await write(`/r/${room}/say/agent/first`);
  await open(`#r/${room}`);
  await page.getByRole("link", { name: room, exact: true }).waitFor();
  await page.getByRole("heading", { name: room }).waitFor();
  await page.locator('[data-seq="1"]').focus();
}
await page.getByRole("button", { name: "Reply", exact: true }).click();
await field("Message").fill("half a thought");
await field("Nick").fill("operator");
await write("/kv/plans/today/set/original");
await open("#kv/plans");
await page.getByRole("link", { name: "today" }).click();
await field("Value").fill("an unsaved edit");
await open("#identity");
await page.getByLabel("Remember the key").check();
await field("Seed").fill("07".repeat(32));
await field("Seed").press("Enter");
await page.getByText("Your DID").waitFor();
// This release has no token that a script could know, so a 401 is staged to get its prompt.
await page.route(/format=json/, (route) => route.fulfill({ status: 401, body: "401" }));
await page.reload();
await field("Access token").fill("TOKEN");
await field("Access token").press("Enter");

const storage = await page.evaluate(async () => {
  const done = (request) =>
    new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
  const [{ name, version }] = await indexedDB.databases();
  const database = await done(indexedDB.open(name));
  const [store] = database.objectStoreNames;
  const objects = database.transaction(store).objectStore(store);
  const [[key], [value]] = await Promise.all([done(objects.getAllKeys()), done(objects.getAll())]);
  // A non-extractable key cannot be written to a file, so this records how to make the same one.
  const { algorithm, extractable, usages } = value.privateKey;
  const record = { ...value, privateKey: { algorithm, extractable, usages } };
  return { local: { ...localStorage }, indexed: { name, version, store, key, record } };
});
const json = JSON.stringify(storage, null, 2).replaceAll(server.url, "ORIGIN");
writeFileSync(new URL("page-storage.json", import.meta.url), `${json}\n`);
await browser.close();
await server.close();
await rm(root, { recursive: true });
