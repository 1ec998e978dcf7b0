import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { cliPath } from "../harness/checkout.ts";
import { makeTempDirectory, onRelease, track } from "../harness/resources.ts";

/** Runs a program to its end, and returns what it has printed. */
export type Runner = (args: string[], input?: string) => Promise<string>;

/**
 * Runs Node in a home of its own. The environment is nearly empty, since variables such as NODE_EXTRA_CA_CERTS slow
 * every start.
 */
export function nodeRunner(variables?: NodeJS.ProcessEnv): Runner {
  const home = makeTempDirectory();
  return async (args, input) => {
    const child = track(spawn(process.execPath, args, { cwd: home, env: { HOME: home, ...variables } }));
    // A program that has ended without reading its input is judged by its exit code.
    child.stdin.on("error", () => {}).end(input);
    const [output, errors, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    if (code !== 0) throw new Error(`exited with code ${code}: ${errors}`);
    return output;
  };
}

export function cliRunner(variables?: NodeJS.ProcessEnv): Runner {
  const node = nodeRunner(variables);
  return (args, input) => node([cliPath(), ...args], input);
}

/** What Claude Code gives a hook. */
export const hookEvent = (name: string): string =>
  JSON.stringify({ hook_event_name: name, session_id: "benchmark" });

export interface Tools {
  pid: number;
  list(): Promise<unknown[]>;
  /** Returns the result's text, and rejects if it is an error. */
  call(name: string, args?: Record<string, unknown>): Promise<string>;
}

/** Starts `technocore mcp` as a host would, with no key to sign with. */
export async function startTools(url: string, flags: string[] = []): Promise<Tools> {
  const home = makeTempDirectory();
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [cliPath(), "mcp", ...flags],
    cwd: home,
    env: { HOME: home, TECHNOCORE_URL: url },
  });
  const client = new Client({ name: "benchmark", version: "1" });
  onRelease(() => client.close());
  await client.connect(transport);
  return {
    pid: transport.pid as number,
    list: async () => (await client.listTools()).tools,
    async call(name, args = {}) {
      const { isError, content } = await client.callTool({ name, arguments: args });
      const result = content.map((part) => (part.type === "text" ? part.text : "")).join("");
      if (isError) throw new Error(result);
      return result;
    },
  };
}

export const TEAM_TOOLS = ["--tools", "team", "--nick", "bob"];
