import { readFileSync, writeSync } from "node:fs";
import { pause, RefusedError, readInbox, TechnocoreError, type Transport } from "../client/internal.ts";
import { isObject, parseJson } from "../protocol/json.ts";
import { escapeInvisible } from "../protocol/text.ts";
import { type AgentOptions, type AgentState, BusyError, RunningAgent } from "./agent.ts";
import { refusalOfEdit, renewAllClaims } from "./claims.ts";
import { deliver, isOverLimit, type Output, observe, type Recipient } from "./delivery.ts";
import { formatOutput, HOSTS, type HookEvent, type Host, type HostName, readEvent } from "./formats.ts";
import { releaseName } from "./names.ts";
import { ensureServer } from "./own-server.ts";
import { isRunning, LAUNCHED_AT } from "./processes.ts";
import type { Project } from "./project.ts";

/** For each request. With Node's own start, a server that hangs then costs the agent under a second. */
const TIMEOUT_MS = 600;
/** Only the start of a conversation waits for the project's server to start. */
const SERVER_START_MS = 10_000;
const IDLE = { checkMs: 250, waitSeconds: 50, retryMs: 2000 };
/** With this code, Claude Code wakes the model and shows it what a background hook wrote to stderr. */
const EXIT_WAKE = 2;

type HookOptions = Pick<AgentOptions, "nick" | "url"> & { host: HostName; wait?: boolean | undefined };

/** Answers the event that a host gives on stdin, and sets the exit code. It never rejects. */
export async function runHook(options: HookOptions): Promise<void> {
  try {
    // Unlike `process.stdin`, this loads no streams.
    process.exitCode = await answer(readFileSync(0, "utf8"), options);
  } catch (error) {
    // Every host takes this code for a warning, and lets the agent go on.
    process.exitCode = 1;
    writeSync(2, `technocore: ${escapeInvisible((error as Error).message)}\n`);
  }
}

async function answer(input: string, options: HookOptions): Promise<number> {
  const host: Host = HOSTS[options.host];
  const json = parseJson(input.trim());
  if (!isObject(json)) throw new TechnocoreError("a hook reads its host's event, a JSON object, from stdin.");
  const event = readEvent(host, json, !!options.wait);
  if (!event || (options.wait && process.env[host.attendedVariable ?? ""] !== "1")) return 0;
  const agent = RunningAgent.ofHost({ ...options, cwd: event.cwd, session: event.session });
  if (event.moment === "idle") return wakeWhenIdle(agent, event);

  let hasSpoken = false;
  const emit = (output: Output): void => {
    if (hasSpoken || (output.forModel ?? output.forPerson) === undefined) return;
    hasSpoken = true;
    // Unlike a stream, this throws at once if the host has stopped listening.
    writeSync(1, `${JSON.stringify(formatOutput(host, event, output))}\n`);
  };
  const requestTimeoutMs = Number(process.env.TECHNOCORE_HOOK_TIMEOUT_MS) || TIMEOUT_MS;
  const patienceMs = Math.max(requestTimeoutMs, event.moment === "start" ? SERVER_START_MS : 0);
  const respond = async (state: AgentState): Promise<void> => {
    // To the minute, so that most hooks have no change to save.
    state.hookedAt = Date.now() - (Date.now() % 60_000);
    // With both the plugin and setup's settings, the host runs each hook twice at once.
    if (["start", "stop"].includes(event.moment) && isSinceLaunch(state.spokeAt)) return;
    if (!event.isSubagent) observe(state, event);
    // Hooks that have queued behind one that failed do not each wait for the same server again.
    const { failedAt } = state;
    if (isSinceLaunch(failedAt)) return;
    try {
      const transport = agent.transport({ requestTimeoutMs, mayStart: event.moment !== "end" });
      if (event.moment === "start" && !state.url)
        await ensureServer(agent.project, AbortSignal.timeout(patienceMs));
      const name = await agent.lease(state, transport);
      await act({ project: agent.project, state, name, transport }, event, emit);
      state.failedAt = undefined;
    } catch (error) {
      if (failedAt === undefined && event.moment !== "end") emit({ forPerson: failureNotice(error) });
      state.failedAt = Date.now();
    }
  };
  await agent.update(respond, patienceMs).catch((error) => {
    // The lock's holder is waiting for the server. What this hook would have said is left for the next.
    if (!(error instanceof BusyError)) throw error;
  });
  return 0;
}

const isSinceLaunch = (at = 0): boolean => at > LAUNCHED_AT && at <= Date.now();

async function act(
  context: Recipient & { project: Project },
  event: HookEvent,
  emit: (output: Output) => void,
): Promise<void> {
  const { state, name, transport } = context;
  if (event.moment === "edit") return emit({ forModel: await refusalOfEdit(context, event) });
  if (event.moment === "end") {
    // After these, the same process goes on with another conversation.
    if (event.isSubagent || event.cause === "clear" || event.cause === "resume") return;
    state.renewedAt = undefined;
    state.hasEnded = true;
    return releaseName(transport, state, name);
  }
  // Both must have ended before the state is saved, even if one fails.
  const results = await Promise.allSettled([
    event.isSubagent || deliver(context, event, emit),
    event.moment === "tool" && renewAllClaims(state, name, transport),
  ]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
}

/** It holds none of the server's own words, since that may not be the server that was meant. */
function failureNotice(error: unknown): string {
  const cause = error instanceof Error ? error.message : String(error);
  const code = error instanceof RefusedError && error.code ? ` (${error.code})` : "";
  return `Technocore: no messages are delivered and no claims are checked for now. "technocore setup --check" says what to do. The cause: ${cause}${code}`;
}

/** Waits in the background until the agent is idle and has a message. It ends with its host, or when a later one starts. */
async function wakeWhenIdle(agent: RunningAgent, event: HookEvent): Promise<number> {
  if (event.isSubagent) return 0;
  await agent.update((state) => {
    state.waiter = process.pid;
  });
  const watcher = setInterval(() => {
    const state = agent.read();
    if (state.waiter !== process.pid || (state.pid > 0 && !isRunning(state))) process.exit(0);
  }, 4 * IDLE.checkMs);
  // A server that the user has stopped stays stopped until an agent does something.
  const transport = agent.transport({ mayStart: false });
  try {
    while (!(await tryToWake(agent, transport, event).catch(() => pause(IDLE.retryMs))))
      await pause(IDLE.checkMs);
    return EXIT_WAKE;
  } finally {
    clearInterval(watcher);
  }
}

async function tryToWake(agent: RunningAgent, transport: Transport, event: HookEvent): Promise<boolean> {
  const { isIdle, run, unconfirmed } = agent.read();
  if (!isIdle || isOverLimit(run, true)) return false;
  const waiting = { since: unconfirmed?.cursor, limit: 1, waitSeconds: IDLE.waitSeconds };
  if ((await readInbox(transport, await agent.name(transport), waiting)).messages.length === 0) return false;

  return agent.update(async (state) => {
    if (!state.isIdle || state.waiter !== process.pid) return false;
    // Other hooks wait for the lock, so it is not held for long.
    const brief = agent.transport({ mayStart: false, requestTimeoutMs: TIMEOUT_MS });
    const context = { state, name: await agent.lease(state, brief), transport: brief };
    await deliver(context, { ...event, session: state.session ?? event.session }, ({ forModel }) => {
      if (forModel !== undefined) writeSync(2, `${forModel}\n`);
    });
    return !state.isIdle;
  });
}
