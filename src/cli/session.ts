import {
  type ClientOptions,
  type Identity,
  loadIdentity,
  PassphraseError,
  resolveAddress,
  TechnocoreClient,
  type WaitOptions,
} from "../client/internal.ts";
import { RunningAgent } from "../hosts/agent.ts";
import { connectionTo, namedNick, namedUrl, personName } from "../hosts/connection.ts";
import { httpFetch } from "../hosts/http-fetch.ts";
import { currentProject } from "../hosts/project.ts";
import type { Flags } from "./flags.ts";
import { askSecret } from "./input.ts";

/** Retries are quick, so that an unreachable server is reported within two seconds. */
const RETRY_BASE_MS = 200;

type Access = Pick<ClientOptions, "baseUrl" | "token" | "fetchImpl" | "nick">;

/** The agent in whose shell this command runs, unless the command is for another server. */
export function shellAgent({ url = process.env.TECHNOCORE_URL }: Flags<"url">): RunningAgent | undefined {
  const project = currentProject();
  const agent = project && RunningAgent.ofShell(project);
  if (!agent || !url) return agent;
  return resolveAddress({ baseUrl: url }).origin === agent.connection().baseUrl ? agent : undefined;
}

/** In a project that was set up, a command uses the project's server, and in an agent's shell that agent's name. */
function accessOf(flags: Flags<"url" | "nick">): Access {
  const { nick } = flags;
  const project = currentProject();
  if (!project) return { baseUrl: flags.url, fetchImpl: httpFetch, nick };
  const agent = shellAgent(flags);
  if (agent) return { ...agent.connection(), nick: nick ?? (() => agent.name()) };
  const url = namedUrl(project, flags.url);
  if (url) return { ...connectionTo(project, { url }), nick };
  const name = namedNick(nick) ?? personName();
  return { ...connectionTo(project, { nick: name }), nick: name };
}

export function clientOptions(flags: Flags<"url" | "nick">): Access & Pick<ClientOptions, "retryBaseMs"> {
  return { ...accessOf(flags), retryBaseMs: RETRY_BASE_MS };
}

export function connect(flags: Flags<"url" | "nick">, identity?: Identity): TechnocoreClient {
  return new TechnocoreClient({ ...clientOptions(flags), identity });
}

export async function identityOf({ key, state }: Flags<"key" | "state">): Promise<Identity> {
  const files = { keyFile: key, nonceFile: state };
  try {
    return loadIdentity(files);
  } catch (error) {
    if (!(error instanceof PassphraseError) || !process.stdin.isTTY) throw error;
    return loadIdentity({ ...files, passphrase: await askSecret("Passphrase for the key file: ") });
  }
}

export async function connectSigned(flags: Flags<"url" | "key" | "state">): Promise<TechnocoreClient> {
  return connect(flags, await identityOf(flags));
}

/** --wait has no end unless --timeout gives one, and --timeout alone waits too. */
export function waitOf({ wait, timeout }: Flags<"waitForNews" | "waitLimit">): WaitOptions {
  return { waitSeconds: timeout ?? (wait ? Number.POSITIVE_INFINITY : undefined) };
}

export function roomOf({ room }: Flags<"room">, { room: argument }: { room?: string } = {}): string {
  const name = room ?? argument;
  if (name === undefined) throw new Error("the room is missing. Name it with --room <room>.");
  if (room !== undefined && argument !== undefined)
    throw new Error("there is an argument besides --room. Put quotes around a text that has spaces.");
  return name;
}
