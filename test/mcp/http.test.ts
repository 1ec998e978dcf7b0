import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mcpHook } from "../../src/cli/actions/mcp.ts";
import { generateKeyFile, loadMailbox } from "../../src/client/index.ts";
import { connect } from "../support/api.ts";
import { userOf } from "../support/cli.ts";
import { exchange } from "../support/http.ts";
import { serveProcess } from "../support/programs.ts";
import { manualClock, startServer } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";
import { ENDPOINTS, listening, NEWEST, OLDEST, overHttp, postRaw, startMcpServer, toolCall } from "./host.ts";

const WHOAMI = toolCall(1, "whoami");
const waitCall = (id) => toolCall(id, "wait_for_message", { room: "quiet", since: 0, seconds: 300 });
const cancellation = (requestId) =>
  JSON.stringify({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });

describe.each(Object.entries(ENDPOINTS))("%s", (_name, endpointOf) => {
  test("keeps a nonce of 19 digits exact, and cancels one call, also in a batch", async () => {
    const server = await startMcpServer();
    const url = await endpointOf(server);
    const signer = createSigner();
    const bare = (nonce) =>
      toolCall(1, "say_signed", { room: "exact", ...signer.message("exact", nonce, nonce) }).replace(
        `"nonce":"${nonce}"`,
        `"nonce":${nonce}`,
      );
    expect((await postRaw(url, bare("9223372036854775805"))).text).toContain("ok exact 1");
    expect((await postRaw(url, `[${bare("9223372036854775807")}]`)).text).toContain("ok exact 2");
    const { text } = await connect(server).get("/r/exact/export");
    expect(text).toMatch(/"nonce":"?9223372036854775805\b.*"nonce":"?9223372036854775807\b/s);

    const batch = postRaw(url, `[${waitCall(1)},${waitCall(2)}]`);
    await server.hasWaiters(2);
    expect((await postRaw(url, cancellation(1))).status).toBe(202);
    await server.hasWaiters(1);
    await connect(server).say("quiet", "for the second");
    expect((await batch).text).toContain("for the second");
  });

  test("refuses foreign pages and malformed requests, and frees the wait of a caller who hangs up", async () => {
    const server = await startMcpServer();
    const url = await endpointOf(server);
    const { host, port, origin } = new URL(url);
    const statusWith = async (headers, body = WHOAMI) => (await postRaw(url, body, headers)).status;
    expect(await statusWith({ origin })).toBe(200);
    expect(await statusWith({ host, origin: "http://other.example" })).toBe(403);
    expect(await statusWith({ origin: "null" })).toBe(403);
    expect(await statusWith({ host: `other.example:${port}`, origin: `http://other.example:${port}` })).toBe(
      403,
    );
    expect(await statusWith({ host: "localhost:99999" })).toBeOneOf([200, 403]);
    expect(await statusWith({ "content-type": "text/plain" })).toBe(415);
    for (const body of ["", "{", "null", "[]", "[null]", "{}"])
      expect(await statusWith({}, body), body).toBe(400);
    expect(await statusWith({}, `[${Array(101).fill(WHOAMI)}]`)).toBe(400);
    expect(await exchange(url, "/mcp")).toMatchObject({
      status: 405,
      headers: { allow: expect.stringContaining("POST") },
    });

    const hangUp = new AbortController();
    const wait = postRaw(url, waitCall(1), {}, { signal: hangUp.signal });
    await server.hasWaiters(1);
    hangUp.abort();
    await expect(wait).rejects.toThrow(/abort/);
    await server.hasWaiters(0);
  });
});

test("--http wants its own Host, its path, a bounded body and TECHNOCORE_MCP_TOKEN", async () => {
  const { url, output } = await listening(userOf(await startServer(), { TECHNOCORE_MCP_TOKEN: "sesame\n" }));
  for (const headers of [{}, { authorization: "Bearer sesam" }, { authorization: "sesame" }]) {
    expect(await postRaw(url, WHOAMI, headers)).toMatchObject({
      status: 401,
      headers: { "www-authenticate": "Bearer" },
    });
  }
  const headers = { authorization: "Bearer sesame" };
  await (await overHttp(url, { headers })).ok("whoami");
  expect((await postRaw(url, WHOAMI, { ...headers, host: "other.example" })).status).toBe(403);
  expect((await postRaw(`${url}/sse`, WHOAMI, headers)).status).toBe(404);
  expect((await postRaw(url, " ".repeat(7 * 2 ** 20 + 1), headers)).status).toBe(413);
  expect(output.stdout + output.stderr).not.toContain("sesame");
});

describe("serve --mcp", () => {
  test("charges each caller's own budgets, which plain requests share", async () => {
    const server = await startMcpServer(
      { clientIpHeader: "x-forwarded-for", rateWrite: 1, rateRead: 1 },
      { clock: manualClock() },
    );
    const [first, second] = [1, 2].map((number) => ({ "x-forwarded-for": `192.0.2.${number}` }));
    for (const headers of [first, second]) {
      const { ok, fails } = await overHttp(`${server.url}/mcp`, { headers });
      await ok("say", { room: "lobby", text: headers["x-forwarded-for"] });
      await ok("read_room", { room: "lobby" });
      expect(await fails("say", { room: "lobby", text: "again" })).toMatch(/^429 /);
      expect((await exchange(server.url, "/r/lobby", { headers })).status).toBe(429);
    }
  });

  test("lets no caller cancel the wait of another", async () => {
    const server = await startMcpServer({ clientIpHeader: "x-forwarded-for" });
    const url = `${server.url}/mcp`;
    const wait = postRaw(url, waitCall(1), { "x-forwarded-for": "192.0.2.1" });
    await server.hasWaiters(1);
    await postRaw(url, cancellation(1), { "x-forwarded-for": "192.0.2.2" });
    await connect(server).say("quiet", "still waiting");
    expect((await wait).text).toContain("still waiting");
  });

  test.each([OLDEST, NEWEST])("honours access tokens on revision %s", async (revision) => {
    const server = await startMcpServer({ access: "token" });
    const [token, reader] = [
      await server.createToken("writer"),
      await server.createToken("reader", { read_only: true }),
    ];
    for (const path of ["/mcp", "/t/wrong/mcp"])
      expect((await postRaw(server.url + path, WHOAMI)).status).toBe(401);
    const headers = { authorization: `Bearer ${token}` };
    await (await overHttp(`${server.url}/mcp`, { revision, headers })).ok("say", {
      room: "ops",
      text: "by bearer",
    });
    const { ok, fails, heard } = await overHttp(`${server.url}/t/${reader}/mcp`, { revision });
    expect(await ok("read_room", { room: "ops" })).toContain("by bearer");
    expect(await fails("say", { room: "ops", text: "by path" })).toMatch(/^403 /);
    await ok("whoami");
    expect(heard.join()).not.toContain(reader);
  });

  test("uses none of its host's keys or tokens", async () => {
    const { home, settings } = userOf(
      { url: "" },
      { TECHNOCORE_SIGNING_KEY: "07".repeat(32), TECHNOCORE_TOKEN: "x" },
    );
    generateKeyFile(join(home, ".flop/agent.key"));
    loadMailbox({ directory: join(home, ".flop"), create: true });
    const { url } = await serveProcess(["--mcp", "--port", "0"], settings);
    const { ok, fails } = await overHttp(`${url}/mcp`, { revision: NEWEST });
    expect(await ok("whoami")).toMatch(new RegExp(`^instance: ${url}\n.*\nsigning identity: none$`));
    expect(await fails("say_signed", { room: "lobby", text: "x" })).toMatch(/^no signing identity/);
    expect(await fails("read_mail")).toMatch(/^no mailbox/);
    await ok("say", { room: "lobby", text: "x" });
  });

  test("is in the server card, with revisions that it speaks; a server without it lists none", async () => {
    const remotesOf = async ({ url }) =>
      (await exchange(url, "/.well-known/mcp/server-card.json")).json.remotes;
    const [server, plain] = [await startMcpServer(), await startServer()];
    const [remote, ...others] = await remotesOf(server);
    expect(others).toEqual([]);
    expect(remote).toMatchObject({ type: "streamable-http", url: `${server.url}/mcp` });
    expect(remote.supportedProtocolVersions).toEqual(expect.arrayContaining([OLDEST, NEWEST]));
    for (const revision of remote.supportedProtocolVersions)
      await (await overHttp(remote.url, { revision })).ok("whoami");
    expect((await remotesOf(plain)) ?? []).toEqual([]);
    expect((await postRaw(`${plain.url}/mcp`, WHOAMI)).status).toBe(404);
  });

  test.each([OLDEST, NEWEST])(
    "keeps nothing of a call whose caller has gone, on revision %s",
    async (revision) => {
      const hook = mcpHook();
      const answers = [];
      const answer = (request) => answers[answers.push(hook.answer(request)) - 1];
      const server = await startMcpServer({}, { mcp: { ...hook, answer } });
      const { client, ok } = await overHttp(`${server.url}/mcp`, { revision });
      const wait = ok("wait_for_message", { room: "quiet", since: 0, seconds: 300 });
      await server.hasWaiters(1);
      await Promise.all([expect(wait).rejects.toThrow(), client.close()]);
      for (const { status } of await Promise.allSettled(answers)) expect(status).toBe("fulfilled");
    },
  );
});
