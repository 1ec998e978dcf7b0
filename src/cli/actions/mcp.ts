import {
  type Identity,
  identityFromSeed,
  isOnThisMachine,
  loadIdentity,
  ownName,
} from "../../client/internal.ts";
import { RunningAgent } from "../../hosts/agent.ts";
import { acknowledgeReceived, noteShown } from "../../hosts/delivery.ts";
import { httpFetch } from "../../hosts/http-fetch.ts";
import { currentProject } from "../../hosts/project.ts";
import { type Agent, anonymousName, createMemory, transportForTools } from "../../mcp/agent.ts";
import { createEndpoint } from "../../mcp/endpoint.ts";
import { serveOverHttp } from "../../mcp/http.ts";
import { Project } from "../../mcp/project.ts";
import { PROTOCOL_VERSIONS } from "../../mcp/server.ts";
import { serveOverStdio } from "../../mcp/stdio.ts";
import { TOOL_LISTS, toolListNamed } from "../../mcp/tool-lists.ts";
import { isLoopback } from "../../protocol/hosts.ts";
import { isName, NAME_PATTERN } from "../../protocol/names.ts";
import type { McpHook } from "../../server/index.ts";
import { parsePort } from "../../serving/port.ts";
import type { Actions } from "../commands.ts";
import { report } from "../failure.ts";
import type { Flags } from "../flags.ts";
import { printNotice } from "../output.ts";

/** The tools sign only with a key that the user named, never with the default key file. */
function configuredIdentity({ key, state }: Flags<"key" | "state">): Identity | undefined {
  if (key !== undefined) return loadIdentity({ keyFile: key, nonceFile: state });
  const seed = process.env.TECHNOCORE_SIGNING_KEY?.trim();
  return seed ? identityFromSeed(seed, "TECHNOCORE_SIGNING_KEY", state) : undefined;
}

/** For `serve --mcp`: the same tools with no key, calling the server in process with the MCP caller's rights. */
export function mcpHook(): McpHook {
  const endpoint = createEndpoint();
  return {
    protocolVersions: PROTOCOL_VERSIONS,
    cancelAll: endpoint.cancelAll,
    answer({ baseUrl, fetch, tokenName, ...request }) {
      const transport = transportForTools({
        baseUrl,
        token: "",
        fetchImpl: (url, init) => fetch(url.slice(baseUrl.length), init),
      });
      return endpoint.answer(request, { transport, identity: undefined, name: () => tokenName });
    },
  };
}

/** The server, name and place in the inbox that the tools share with the hooks of the agent that runs them. */
function runningAgent(options: {
  host?: string;
  nick?: string;
  url?: string;
}): Pick<Agent, "transport" | "name" | "inbox"> {
  let agent = RunningAgent.ofHost(options);
  return {
    transport: transportForTools(agent.connection()),
    name(meta) {
      // Codex starts one of these processes for each conversation, but says which only with a call.
      const session = typeof meta?.sessionId === "string" ? meta.sessionId : undefined;
      agent = RunningAgent.ofHost({ ...options, session });
      return agent.name();
    },
    inbox: {
      beforeRead: () => acknowledgeReceived(agent).then(() => undefined),
      afterRead: (cursor) => noteShown(agent, cursor),
    },
  };
}

export const actions: Actions<"mcp"> = {
  async mcp(flags) {
    const { TECHNOCORE_NICK, TECHNOCORE_MCP_TOKEN, HOST, PORT } = process.env;
    const nick = flags.nick ?? (TECHNOCORE_NICK?.trim() || undefined);
    if (nick !== undefined && !isName(nick))
      throw new Error(
        `${flags.nick === undefined ? "TECHNOCORE_NICK" : "--nick"} must match /${NAME_PATTERN.source}/.`,
      );
    const tools = toolListNamed(flags.tools ?? "default");
    if (!tools) throw new Error(`--tools must be ${Object.keys(TOOL_LISTS).join(" or ")}.`);
    if (flags.agent !== undefined && (flags.http || !isName(flags.agent)))
      throw new Error("--agent takes a name such as claude, and does not go with --http.");
    const identity = configuredIdentity(flags);
    const transport = transportForTools({ baseUrl: flags.url, fetchImpl: httpFetch });
    const agent = {
      transport,
      identity,
      name: () => ownName({ transport, nick }),
    };
    if (!flags.http) {
      const anonymous = anonymousName();
      const name = async (): Promise<string> => (await agent.name()) ?? anonymous;
      const namesServer = flags.url ?? process.env.TECHNOCORE_URL;
      const isInProject =
        flags.agent !== undefined || (flags.tools === "team" && !namesServer && currentProject());
      const shared = isInProject ? runningAgent({ host: flags.agent, nick: flags.nick, url: flags.url }) : {};
      const local = { ...agent, ...createMemory(), name, ...shared, project: new Project(process.cwd()) };
      return serveOverStdio(local, tools, (error) => report(`${error.name} on the MCP connection`));
    }

    const [host, bearer] = [HOST || "127.0.0.1", TECHNOCORE_MCP_TOKEN?.trim()];
    // A value that is only spaces was meant to be a token, and must not leave the endpoint open.
    if (TECHNOCORE_MCP_TOKEN && !bearer)
      throw new Error("TECHNOCORE_MCP_TOKEN is blank. Give it a value, or unset it.");
    const port = parsePort(PORT || "8000", "PORT");
    if (!isLoopback(host) && identity) {
      throw new Error("with a signing key, HOST must be loopback: anyone who reached it could sign as you.");
    }
    // Loopback is open to every user of the machine, whereas the key and the token belong to one.
    if ((identity || agent.transport.hasToken) && !bearer) {
      throw new Error(
        `with ${identity ? "a signing key" : "an access token"}, set TECHNOCORE_MCP_TOKEN to a secret that your host sends as its bearer token, or leave out --http: anyone who reached the port could act as you.`,
      );
    }
    if (!isLoopback(host) && isOnThisMachine(agent.transport.origin) && !bearer) {
      throw new Error(
        "set TECHNOCORE_MCP_TOKEN or keep HOST on loopback: anyone who reached it would get into the server on this machine.",
      );
    }
    printNotice(`MCP tools are at ${await serveOverHttp(agent, tools, { host, port, bearer })}/mcp`);
  },
};
