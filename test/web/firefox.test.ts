import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import puppeteer from "puppeteer-core";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../support/api.ts";
import { serveHttp } from "../support/client.ts";
import { requireProgram, runCli } from "../support/programs.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { eventually, TEAM } from "./visit.ts";

/** Firefox with an empty profile and home. It looks up no name, and sends all but loopback to a proxy that refuses. */
async function launchFirefox(context, downloads) {
  const executablePath = requireProgram(context, "firefox-esr");
  const port = Number(new URL((await serveHttp((_, response) => response.destroy())).url).port);
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath,
    timeout: 80_000,
    env: { PATH: process.env.PATH, HOME: temporaryDirectory() },
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.proxy.type": 1,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": port,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": port,
      "network.proxy.allow_bypass": false,
      "network.proxy.failover_direct": false,
      "browser.download.folderList": 2,
      "browser.download.dir": downloads,
    },
  });
  onTestFinished(() => browser.close());
  return browser;
}

test("in Firefox, a person reads, posts signed and saves evidence", { timeout: 180_000 }, async (context) => {
  const downloads = temporaryDirectory();
  const server = await startServer(TEAM);
  const api = connect(server);
  const page = await (await launchFirefox(context, downloads)).newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  const textsOf = (selector) => page.$$eval(selector, (all) => all.map(({ textContent }) => textContent));
  const type = async (selector, text) => (await page.waitForSelector(selector)).type(text);

  await api.say("lobby", "stored");
  await page.goto(`${server.url}/humans#r/lobby`);
  await eventually(() => textsOf(".message .text")).toEqual(["stored"]);
  await api.say("lobby", "live");
  await eventually(() => textsOf(".message .text")).toEqual(["stored", "live"]);

  const seed = "07".repeat(32);
  await page.click('a[href="#identity"]');
  await type("input[type=password]", `${seed}\n`);
  await eventually(() => textsOf("h2")).toContain("Your DID");
  await page.click('a[href="#r/lobby"]');
  await type("textarea", "signed in Firefox\n");
  await page.waitForSelector('[data-seq="3"] .badge.verified');

  await page.click('[data-seq="3"] .text');
  await (await page.waitForSelector('[aria-label="Save evidence"]')).click();
  const file = join(downloads, "evidence-lobby-3.json");
  await eventually(() => readdirSync(downloads)).toEqual(["evidence-lobby-3.json"]);
  await eventually(() => JSON.parse(readFileSync(file, "utf8"))).toMatchObject({
    did: createSigner(seed).did,
    text: "signed in Firefox",
  });
  expect(await runCli(["evidence", "verify", file])).toMatchObject({ code: 0 });
  expect(problems).toEqual([]);
});
