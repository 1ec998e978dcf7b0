import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { succeeded } from "../support/cli.ts";
import { until } from "../support/client.ts";
import { EVENT_STREAM } from "../support/event-stream.ts";
import { expectOk, textsOf } from "../support/expectations.ts";
import { collect, exchange } from "../support/http.ts";
import { freePort } from "../support/postgres.ts";
import { launch, PROJECT, requireProgram, run } from "../support/programs.ts";
import { temporaryDirectory } from "../support/server.ts";
import { bearer, operate, verdict } from "./operator.ts";

const NAME = "chat.example.org";
const LONGEST_URL = 128 * 1024;

/** nginx with deploy/nginx.conf, in which only the ports and the folders are changed. */
async function startProxy(context, upstream) {
  const [nginx, openssl] = ["nginx", "openssl"].map((name) => requireProgram(context, name));
  const folder = temporaryDirectory();
  const certificate = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${NAME} -keyout privkey.pem -out fullchain.pem`;
  succeeded(await run(openssl, certificate.split(" "), { cwd: folder }));
  const [port, plainPort] = await Promise.all([freePort(), freePort()]);
  const site = readFileSync(join(PROJECT, "deploy/nginx.conf"), "utf8")
    .replace(/listen \[::\].*/g, "")
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("listen 80", `listen 127.0.0.1:${plainPort}`)
    .replace("server 127.0.0.1:8080", `server ${new URL(upstream).host}`)
    .replaceAll(`/etc/letsencrypt/live/${NAME}`, folder)
    .replaceAll("/var/log/nginx", folder);
  // It comes first, so it gets whatever nginx cannot assign to a site, unless another is marked as the default.
  const otherSite = `server { listen 127.0.0.1:${plainPort}; server_name other.example.org; }`;
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
    http { access_log default.log; gzip on; ${temporary.join(" ")} ${otherSite} ${site} }`,
  );
  const { child, output } = launch(nginx, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  const plainUrl = `http://127.0.0.1:${plainPort}`;
  await until(() => child.exitCode !== null || exchange(plainUrl, "/").catch(() => false));
  expect(output.stderr).toBe("");

  const ca = readFileSync(join(folder, "fullchain.pem"));
  async function open(path, { headers, body, ...options } = {}) {
    const target = { host: "127.0.0.1", port, servername: NAME, ca, path, agent: false };
    const outgoing = request({ ...target, headers: { host: NAME, ...headers }, ...options });
    onTestFinished(() => void outgoing.destroy());
    return (await once(outgoing.end(body), "response"))[0];
  }
  const logs = () =>
    ["technocore.log", "default.log"].map((name) => readFileSync(join(folder, name), "utf8")).join("") +
    output.stderr;
  return { plainUrl, open, logs, send: async (path, options) => collect(await open(path, options)) };
}

async function behindProxy(context) {
  const world = await operate({
    profile: "team",
    access: "token",
    publicUrl: `https://${NAME}`,
    clientIpHeader: "x-forwarded-for",
    maxWait: 600,
  });
  const token = await world.newToken("member");
  const member = world.api.withHeaders(bearer(token));
  return { ...world, ...(await startProxy(context, world.server.url)), token, prefix: `/t/${token}`, member };
}

test("waits, streams, raw paths and the largest requests pass through", async (context) => {
  const { server, headers, member, prefix, send, open } = await behindProxy(context);
  const stream = await open(`${prefix}/watch?r=lobby:0`, { headers: EVENT_STREAM });
  let events = "";
  stream.on("data", (chunk) => (events += chunk)).on("error", () => {});
  const waiting = send(`${prefix}/r/lobby?since=0&wait=600`);
  await until(async () =>
    (await exchange(server.url, "/metrics", { headers })).text.includes("technocore_waiters 2"),
  );
  expectOk(await send(`${prefix}/r/lobby/say/alice/a//b/../c%2Fd%3F+%2525`));
  expect((await waiting).text).toContain("a//b/../c/d?+%25");
  await until(() => events.includes("a//b/../c/d?+%25"));
  expect(verdict(await send(`${prefix}/r/a%2Fb`))).toBe("bad-name");

  const value = "🚀".repeat(8192);
  const longest = `${prefix}/kv/ns/key/set/${encodeURIComponent(value)}?n=`.padEnd(LONGEST_URL, "1");
  expectOk(await send(longest));
  expect(await member.note("ns", "key")).toBe(value);
  expect(verdict(await send(`${longest}1`))).toBe("url-too-long");
  const body = JSON.stringify({ from: "bob", text: "posted" }).padEnd(256 * 1024);
  expectOk(await send(`${prefix}/r/posts`, { method: "POST", body }));
  expect(textsOf(await member.exported("posts"))).toEqual(["posted"]);

  // JSON spells each of these characters in six bytes.
  const largest = "\x01".repeat(1024 ** 2);
  const withBody = JSON.stringify({ from: "bob", text: "large", body: largest });
  expectOk(await send(`${prefix}/r/posts`, { method: "POST", body: withBody }));
  expect((await send(`${prefix}/r/posts/2/body?raw=1`)).text === largest).toBe(true);
});

test("the server learns the caller's address, and not one that the caller claims", async (context) => {
  if (process.platform !== "linux") context.skip("only Linux has a second loopback address");
  const { admin, prefix, send } = await behindProxy(context);
  await admin("ban", { target: "127.0.0.2" });
  const from = async (localAddress, claimed) =>
    verdict(await send(`${prefix}/rooms`, { localAddress, headers: { "x-forwarded-for": claimed } }));
  expect([await from("127.0.0.2", "127.0.0.3"), await from("127.0.0.3", "127.0.0.2")]).toEqual([
    "banned",
    "ok",
  ]);
});

test("no log has a token, a name or a text, even of a request that fails", async (context) => {
  const { server, token, prefix, plainUrl, send, logs } = await behindProxy(context);
  const target = `${prefix}/r/p-hidden/say/alice/hidden`;
  const statuses = [
    await send(target, { headers: { referer: `https://${NAME}${prefix}/humans` } }),
    await send(`${target}%zz`),
    await send(target.padEnd(2 * LONGEST_URL, "x").slice(0, 140 * 1024)),
    await send(target, { method: "POST", headers: { "content-length": 1e8 } }),
    await exchange(plainUrl, target, { headers: { host: NAME } }),
    await exchange(plainUrl, `${target}/100%`, { headers: { host: NAME } }),
    await exchange(plainUrl, target),
  ].map(({ status }) => status);
  await server.restart({}, async () => statuses.push((await send(target)).status));
  expect(statuses).toEqual([200, 400, 414, 413, 403, 400, 403, 502]);
  await until(() => logs().includes(" 502 "));
  expect(logs()).not.toMatch(new RegExp(`${token}|hidden`));
});
