import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { pause, type ServerInfo, TechnocoreError, Transport } from "../client/internal.ts";
import { type Connection, connectionTo, namedNick, namedUrl } from "./connection.ts";
import { HOSTS, type Host, isHost } from "./formats.ts";
import { type AgentId, leaseName, RENEW_MS } from "./names.ts";
import { ancestors, hostProcess, isRunning } from "./processes.ts";
import { findProject, type Project, readConfig, saveConfig } from "./project.ts";
import type { Unconfirmed } from "./receipts.ts";
import { readState, tryLock, unlock, writeState } from "./state-files.ts";

/** What an agent's hooks, MCP process and shell commands share. Each agent has one file. */
export interface AgentState extends AgentId {
  host: string;
  root: string;
  /** The server, or an empty string for the project's own. The first of the agent's processes decides. */
  url: string;
  /** The name that the user asked for. */
  nick: string | undefined;
  name?: string | undefined;
  /** What the server published at the last renewal. It saves each hook a request. */
  info?: ServerInfo | undefined;
  renewedAt?: number | undefined;
  session?: string | undefined;
  transcript?: string | undefined;
  unconfirmed?: Unconfirmed | undefined;
  /** The conversation has not yet been told its name and where things stand. */
  owesStart?: boolean | undefined;
  hasEnded?: boolean | undefined;
  isIdle?: boolean | undefined;
  /** The pid of the background hook that may wake the agent. */
  waiter?: number | undefined;
  /** Counts since a person last wrote a prompt. */
  run?: { deliveries: number; extraTurns: number; wasReported?: boolean } | undefined;
  /** Where it held claims when that was last looked up. */
  claimed?: { namespaces: string[]; at: number } | undefined;
  /** When a hook last ran, and when one last gave the model something. */
  hookedAt?: number | undefined;
  spokeAt?: number | undefined;
  /** When a hook last failed, unless one has worked since. */
  failedAt?: number | undefined;
}

export interface AgentOptions {
  /** One of HOSTS, or the name of any other program. */
  host?: string | undefined;
  nick?: string | undefined;
  url?: string | undefined;
  cwd?: string | undefined;
  /** The host's id for the conversation. */
  session?: string | undefined;
}

/** The states of this many ended agents are kept, so that their conversations can be resumed under their names. */
const MAX_ENDED = 200;
const LOCK_POLL_MS = 10;

const folderOf = ({ directory }: Project): string => join(directory, "agents");
const fileOf = (project: Project, { pid, started, conversation }: AgentId): string =>
  join(
    folderOf(project),
    `${pid}-${started}${conversation ? `-${encodeURIComponent(conversation)}` : ""}.json`,
  );

export class BusyError extends TechnocoreError {}

/** One running agent, as seen from any process that descends from its host. */
export class RunningAgent {
  readonly project: Project;
  readonly #file: string;
  readonly #initial: AgentState;

  private constructor(project: Project, state: AgentState) {
    this.project = project;
    this.#file = fileOf(project, state);
    this.#initial = readState(this.#file) ?? state;
  }

  /** For a hook or an MCP server, which the host itself starts. */
  static ofHost({ host = "agent", nick: flag, url, cwd, session }: AgentOptions): RunningAgent {
    const { projectVariable = "", sharedProcess }: Partial<Host> = isHost(host) ? HOSTS[host] : {};
    const project = findProject(process.env[projectVariable] || cwd);
    const config = readConfig(project);
    // A plugin installs hooks without setup. The settings file is what leads the CLI to the same server.
    if (!config) saveConfig(project, {});
    const nick = namedNick(flag ?? config?.nicks?.[host]);
    // Where processes cannot be traced, all the agents that have one name count as one.
    const { pid, started, command } = hostProcess() ?? { pid: 0, started: nick ?? host, command: "" };
    const id = { pid, started, conversation: sharedProcess?.test(command) ? session : undefined };
    return new RunningAgent(project, {
      ...id,
      host,
      root: project.root,
      url: namedUrl(project, url) ?? "",
      nick,
    });
  }

  /** For any other command: the agent in whose shell it runs, if any. */
  static ofShell(project: Project): RunningAgent | undefined {
    if (!existsSync(folderOf(project))) return undefined;
    for (const ancestor of ancestors()) {
      const state = readState<AgentState>(fileOf(project, ancestor));
      if (state) return new RunningAgent(project, state);
    }
    // A host's sandbox can hide the processes outside it, but then a variable names the conversation.
    const sessions = Object.values<Host>(HOSTS).flatMap(
      (host) => process.env[host.sessionVariable ?? ""] || [],
    );
    const found =
      sessions.length > 0 && statesOf(project).find(({ session = "" }) => sessions.includes(session));
    return found ? new RunningAgent(project, found) : undefined;
  }

  read(): AgentState {
    return readState(this.#file) ?? { ...this.#initial };
  }

  /** Runs `change` while no other process can, and saves what it did to the state, even if it then fails. */
  async update<Result>(
    change: (state: AgentState) => Result | Promise<Result>,
    patienceMs = Infinity,
  ): Promise<Result> {
    const lock = `${this.#file}.lock`;
    for (const since = Date.now(); !tryLock(lock); await pause(LOCK_POLL_MS))
      if (Date.now() - since > patienceMs) throw new BusyError("another of this agent's processes is stuck.");
    const state = this.read();
    const before = existsSync(this.#file) ? JSON.stringify(state) : undefined;
    try {
      return await change(state);
    } finally {
      if (JSON.stringify(state) !== before) writeState(this.#file, state);
      unlock(lock);
    }
  }

  connection(mayStart = true): Connection {
    const { url, nick, host } = this.#initial;
    return connectionTo(this.project, { url, nick: nick ?? host, mayStart });
  }

  transport(options: { requestTimeoutMs?: number; mayStart?: boolean } = {}): Transport {
    const unpaced = { minReadIntervalMs: 0, minWriteIntervalMs: 0, maxRetries: 0 };
    const state = this.read();
    const knownInfo = freshName(state) ? state.info : undefined;
    return new Transport({ ...this.connection(options.mayStart), knownInfo, ...unpaced, ...options });
  }

  /** The agent's name, which is leased if need be. */
  async name(transport: Transport = this.transport()): Promise<string> {
    return freshName(this.read()) ?? this.update((state) => this.lease(state, transport));
  }

  /** Like {@link name}, for a caller that is already in {@link update}. */
  async lease(state: AgentState, transport: Transport): Promise<string> {
    const fresh = freshName(state);
    if (fresh) return fresh;
    await checkTeamServer(transport);
    state.info = await transport.info();
    const base = state.nick ?? state.info.tokenName ?? state.host;
    const ended = state.name ? [] : this.#endedAgents();
    const resumed = ended.find(({ session }) => session && session === state.session);
    // After a plain restart, the names that were last used in this worktree come first, lowest first.
    const lastUsedHere = ended
      .filter((each) => each.root === state.root && each === ended.find(({ name }) => name === each.name))
      .flatMap(({ name }) => name ?? [])
      .sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
    const previous = state.name ? state : resumed;
    const name = await leaseName(transport, state, base, previous?.name ? [previous.name] : lastUsedHere);
    if (state.name && state.name !== name) state.owesStart = true;
    state.unconfirmed = previous?.name === name ? previous.unconfirmed : undefined;
    state.name = name;
    state.renewedAt = Date.now();
    return name;
  }

  /** The agents of this server that have ended, latest first. The oldest are forgotten. */
  #endedAgents(): AgentState[] {
    const ended = statesOf(this.project).filter(
      (state) => state.hasEnded || (state.pid > 0 && !isRunning(state)),
    );
    for (const state of ended.splice(MAX_ENDED)) {
      rmSync(fileOf(this.project, state), { force: true });
      unlock(`${fileOf(this.project, state)}.lock`);
    }
    return ended.filter(({ url }) => url === this.#initial.url);
  }
}

/** When a hook of this host last ran in the project, if one ever has. */
export function lastHookAt(project: Project, host: string): number | undefined {
  if (!existsSync(folderOf(project))) return undefined;
  return statesOf(project).find((state) => state.host === host && state.hookedAt)?.hookedAt;
}

function freshName({ name, renewedAt = 0 }: AgentState): string | undefined {
  return Math.abs(Date.now() - renewedAt) < RENEW_MS ? name : undefined;
}

/** Latest first. */
function statesOf(project: Project): AgentState[] {
  return readdirSync(folderOf(project))
    .filter((name) => name.endsWith(".json"))
    .map((name) => join(folderOf(project), name))
    .map((path) => ({ path, changedAt: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.changedAt - a.changedAt)
    .flatMap(({ path }) => readState<AgentState>(path) ?? []);
}

/** Strangers can write to a public server, so nothing from one may be put in front of an agent unasked. */
async function checkTeamServer(transport: Transport): Promise<void> {
  if (await transport.has("inbox")) return;
  throw new TechnocoreError(
    `${transport.origin} is not a team server. Name one with technocore setup --url, or give --url "" for the project's own.`,
  );
}
