import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { createHostCheck } from "../../src/server/access/browsers.ts";
import { connect } from "../support/api.ts";
import { openPage } from "../support/browser.ts";
import { exchange } from "../support/http.ts";
import { startServer } from "../support/server.ts";

/** Chromium resolves `*.test` to 127.0.0.1 here, and treats such a name like any host on plain HTTP. */
const SPELLINGS = [
  "127.0.0.1",
  "localhost",
  "[::ffff:127.0.0.1]",
  "0.0.0.0",
  "2130706433",
  "a.localhost",
  "chat.test",
];

/** Opens an empty page of another origin. */
async function openForeignPage(context) {
  const foreign = createServer((_, response) => {
    response.setHeader("Content-Type", "text/html").setHeader("Referrer-Policy", "no-referrer").end("<body>");
  });
  onTestFinished(() => void foreign.close().closeAllConnections());
  await once(foreign.listen(0, "127.0.0.1"), "listening");
  const { page } = await openPage(context);
  await page.goto(`http://127.0.0.1:${foreign.address().port}/`);
  return page;
}

/** Runs in the page: requests a URL in each way that a page can, and waits until all are answered. */
function requestEveryWay(url) {
  const load = (tag, attributes) =>
    new Promise((resolve) => {
      document.body.append(
        Object.assign(document.createElement(tag), attributes, { onload: resolve, onerror: resolve }),
      );
    });
  const disguise = { accept: "*/*", "accept-language": "", "user-agent": "curl/8", "accept-encoding": "br" };
  return Promise.allSettled([
    ...["img", "script", "iframe", "audio"].map((tag) => load(tag, { src: `${url}?n=${tag}` })),
    ...["stylesheet", "prefetch"].map((rel) => load("link", { rel, href: `${url}?n=${rel}` })),
    fetch(`${url}?n=hidden`, { mode: "no-cors", headers: disguise }),
    fetch(`${url}?n=cors`),
    fetch(url, { method: "POST", mode: "no-cors", body: "{}" }),
  ]).then(() => {});
}

test("a foreign page cannot write or spend the agents' budget, by any spelling of this machine", async (context) => {
  // The public URL makes `chat.test` a name of the server, as a name on a private network would be.
  const server = await startServer({
    publicUrl: "http://chat.test",
    access: "open",
    rateRead: 6,
    rateWrite: 3,
  });
  const api = connect(server);
  const { port } = new URL(server.url);
  await api.put("team", "keep", "kept");
  const page = await openForeignPage(context);
  const statuses = new Map();
  page.on(
    "response",
    (reply) =>
      reply.url().endsWith("/delete?n=iframe") && statuses.set(new URL(reply.url()).hostname, reply.status()),
  );
  for (const host of SPELLINGS) {
    for (const path of ["/kv/team/keep/delete", "/kv/team/keep"])
      await page.evaluate(requestEveryWay, `http://${host}:${port}${path}`);
  }
  expect(Object.fromEntries(statuses)).toMatchObject({
    "127.0.0.1": 403,
    "[::ffff:7f00:1]": 403,
    "chat.test": 403,
  });
  for (let read = 0; read < 6; read++) expect(await api.note("team", "keep")).toBe("kept");
  for (const key of ["one", "two"]) await api.put("team", key, "written");
}, 60_000);

test("the address bar writes on loopback, and the server's own page also over plain HTTP", async (context) => {
  const server = await startServer({ publicUrl: "http://chat.test", access: "open" });
  const { page } = await openPage(context);
  expect((await page.goto(`${server.url}/r/lobby/say/a/typed`)).status()).toBe(200);
  await page.goto(`http://chat.test:${new URL(server.url).port}/humans`);
  const post = () =>
    fetch("r/lobby", { method: "POST", body: '{"from":"a","text":"posted"}' }).then(({ status }) => status);
  expect(await page.evaluate(post)).toBe(200);
});

test("beyond loopback, an open server refuses a rebound domain to a browser, but not to a program", async (context) => {
  // The check is the one of a server on any address, put behind a socket that only this machine can reach.
  const checkHost = createHostCheck({ publicUrl: "", access: "open" }, false);
  const server = createServer(({ headers }, response) => {
    try {
      checkHost(headers);
      response.end("served");
    } catch (error) {
      response.end(error.message);
    }
  });
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const { page } = await openPage(context);
  expect(await (await page.goto(`http://rebound.test:${port}/`)).text()).toBe("bad-host");
  const headers = { "accept-language": "", "user-agent": "curl/8" };
  expect(
    await page.evaluate((given) => fetch("/", { headers: given }).then((reply) => reply.text()), headers),
  ).toBe("bad-host");
  for (const host of ["rebound.test", "192.0.2.1", "buildbox", "buildbox.local"]) {
    const ask = async (others) =>
      (await exchange(`http://127.0.0.1:${port}`, "/", { headers: { host, ...others } })).text;
    expect(await ask({ "user-agent": "curl/8" })).toBe("served");
    const browser = { "user-agent": await page.evaluate(() => navigator.userAgent), "accept-language": "en" };
    expect(await ask(browser)).toBe(host === "rebound.test" ? "bad-host" : "served");
  }
});
