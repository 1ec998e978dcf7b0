import {
  Client,
  StreamableHTTPClientTransport,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { mcpHook } from "../../src/cli/actions/mcp.ts";
import { userOf } from "../support/cli.ts";
import { until } from "../support/client.ts";
import { exchange } from "../support/http.ts";
import { CLI } from "../support/programs.ts";
import { startServer } from "../support/server.ts";

export const OLDEST = SUPPORTED_PROTOCOL_VERSIONS.at(-1);
export const NEWEST = "2026-07-28";

const adminToken = "the-admin-token-of-these-tests";
const AS_ADMIN = { authorization: `Bearer ${adminToken}` };

/** A real server that also answers at `/mcp`. */
export async function startMcpServer(settings = {}, hooks = {}) {
  const server = await startServer({ adminToken, maxWait: 300, ...settings }, { mcp: mcpHook(), ...hooks });
  const metrics = async () => (await exchange(server.url, "/metrics", { headers: AS_ADMIN })).text;
  return {
    ...server,
    hasWaiters: (count) => until(async () => (await metrics()).includes(`_waiters ${count}\n`)),
    async createToken(name, limits) {
      const body = JSON.stringify({ name, ...limits });
      const request = { method: "POST", headers: AS_ADMIN, body };
      return (await exchange(server.url, "/admin/create-token", request)).json.token;
    },
  };
}

/** The SDK's client on exactly one revision. `heard` has every result that it was given. */
async function hostOn(transport, revision = OLDEST) {
  const client = new Client(
    { name: "test", version: "1" },
    revision === NEWEST
      ? { versionNegotiation: { mode: { pin: revision } } }
      : { supportedProtocolVersions: [revision] },
  );
  onTestFinished(() => client.close());
  await client.connect(transport);
  expect(client.getNegotiatedProtocolVersion()).toBe(revision);
  const heard = [];
  const expecting = (isError) => async (name, args, options) => {
    const result = await client.callTool({ name, arguments: args }, options);
    expect(result, `${name}: ${result.content[0]?.text}`).toMatchObject({
      isError,
      content: [{ type: "text" }],
    });
    heard.push(result.content[0].text);
    return heard.at(-1);
  };
  return { client, heard, ok: expecting(false), fails: expecting(true) };
}

export function overStdio({ settings }, { args = [], revision } = {}) {
  const command = { command: process.execPath, args: [CLI, "mcp", ...args], ...settings };
  return hostOn(new StdioClientTransport(command), revision);
}

export const overHttp = (url, { headers, revision } = {}) =>
  hostOn(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }), revision);

/** `technocore mcp --http` on a free port. */
export async function listening(user, args = [], variables = {}) {
  const { output } = user.start(["mcp", "--http", ...args], {
    env: { ...user.settings.env, ...variables, PORT: "0" },
  });
  await until(() => output.stderr.includes("\n"));
  expect(output.stderr).toMatch(/http:\S+\/mcp\n/);
  return { url: /http:\S+/.exec(output.stderr)[0], output };
}

/** The three ways in. The last has no process of its own, so it takes no arguments. */
export const WAYS = {
  stdio: (_server, user, options) => overStdio(user, options),
  async "--http"(_server, user, options) {
    const { url } = await listening(user, options.args, { TECHNOCORE_MCP_TOKEN: "sesame" });
    return overHttp(url, { ...options, headers: { authorization: "Bearer sesame" } });
  },
  "serve --mcp": (server, _user, options) => overHttp(`${server.url}/mcp`, options),
};

/** The URL of each kind of HTTP endpoint. */
export const ENDPOINTS = {
  "--http": async (server) => (await listening(userOf(server))).url,
  "serve --mcp": (server) => `${server.url}/mcp`,
};

/** An agent with a name, on a list of tools, over each transport. */
export const AGENTS = {
  stdio: (server, nick, tools) => overStdio(userOf(server), { args: ["--tools", tools, "--nick", nick] }),
  HTTP: (server, nick, tools) =>
    overHttp(`${server.url}/mcp?tools=${tools}&nick=${nick}`, { revision: NEWEST }),
};

export const toolCall = (id, name, args = {}) =>
  JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args } });

/** Posts JSON-RPC as it is spelt, which the SDK's client cannot. */
export function postRaw(url, body, headers = {}, options = {}) {
  const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return exchange(url, url.slice(new URL(url).origin.length), {
    method: "POST",
    headers: { ...usual, ...headers },
    body,
    ...options,
  });
}
