import { once } from "node:events";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import { type FetchLike, pause, TechnocoreError, UnreachableError } from "../client/internal.ts";
import { greet } from "./handshake.ts";
import { httpFetch, VERSION } from "./http-fetch.ts";
import { isRunning, type ProcessId, pidExists } from "./processes.ts";
import type { Project } from "./project.ts";
import { isLocked, readIfPresent, readState, tryLock, unlock } from "./state-files.ts";

// Finds, starts and stops the server that a project has to itself. `cli/project-server.ts` is that server.

type Place = Pick<Project, "directory">;

/** What a server publishes once it listens. */
export interface ServerState extends ProcessId {
  port: number;
  secret: string;
  version: string;
}

const POLL_MS = 20;
/** How long to wait for an answer from a port whose server seems to be gone. */
const DOUBTFUL_GREETING_MS = 200;
/** A server takes up to 8 s to finish the requests under way. */
const STOP_MS = 10_000;
/** Below the ranges from which Linux and macOS take the ports of outgoing connections. */
const PORTS = { first: 20_000, count: 10_000 };

export const filesOf = ({ directory }: Place) => ({
  data: join(directory, "data"),
  state: join(directory, "server.json"),
  startLock: join(directory, "starting.lock"),
  log: join(directory, "server.log"),
  tokens: join(directory, "tokens"),
});

/** The project's usual port. Its directory's name ends in a hash. */
export function usualPort({ directory }: Place): number {
  return PORTS.first + (Number.parseInt(directory.slice(-8), 16) % PORTS.count);
}

const publishedState = (place: Place): ServerState | undefined => readState(filesOf(place).state);

export function ownServerUrl(place: Place): string {
  return `http://127.0.0.1:${publishedState(place)?.port ?? usualPort(place)}`;
}

export function runningServer(place: Place): ServerState | undefined {
  const state = publishedState(place);
  return state && isRunning(state) ? state : undefined;
}

/** A newer server is left alone, or two installed versions would keep replacing each other. */
export const isOutdated = ({ version }: ServerState): boolean =>
  version !== VERSION && version.localeCompare(VERSION, "en", { numeric: true }) < 0;

/** @returns whether it was running. */
export async function stopServer(place: Place): Promise<boolean> {
  const state = runningServer(place);
  if (!state) return false;
  process.kill(state.pid, "SIGTERM");
  const killAt = performance.now() + STOP_MS;
  while (isRunning(state)) {
    if (performance.now() > killAt) process.kill(state.pid, "SIGKILL");
    await pause(POLL_MS);
  }
  return true;
}

/** Resolves once a server of this version runs. However many processes call this at once, one is started. */
export async function ensureServer(place: Place, signal?: AbortSignal): Promise<ServerState> {
  const { startLock, log } = filesOf(place);
  const current = (): ServerState | undefined => {
    const state = runningServer(place);
    return state && !isOutdated(state) ? state : undefined;
  };
  let state = current();
  if (state) return state;
  if (tryLock(startLock)) {
    // Another process may have finished starting one since the look above.
    if (current()) unlock(startLock);
    else await launch(place);
  }
  while (!current() && isLocked(startLock)) await pause(POLL_MS, signal);
  state = current();
  if (state) return state;
  const reason = readIfPresent(log)?.match(/^cannot start: (.*)/m)?.[1] ?? `see ${log}`;
  throw new TechnocoreError(`this project's server did not start: ${reason}`);
}

/** Starts the server's process and hands it the lock, which it gives up once it listens. */
async function launch(place: Place): Promise<void> {
  const { startLock, log } = filesOf(place);
  const manifest = createRequire(import.meta.url).resolve("technocore/package.json");
  const program = join(dirname(manifest), "dist/cli/project-server.js");
  const { spawn } = await import("node:child_process");
  const output = openSync(log, "w", 0o600);
  const child = spawn(process.execPath, [program, place.directory], {
    cwd: place.directory,
    detached: true,
    stdio: ["ignore", output, output],
    windowsHide: true,
  });
  closeSync(output);
  child.unref();
  await once(child, "spawn");
  writeFileSync(startLock, String(child.pid));
}

export interface OwnServerAccess {
  /** The name of the token to use. The server makes it if there is none. */
  tokenName: string;
  /** Whether a request may start the server. */
  mayStart: boolean;
}

/** A connection on which the server has proved itself, and the token to send on it. */
export async function reachServer(
  place: Place,
  { tokenName, mayStart }: OwnServerAccess,
  signal?: AbortSignal,
): Promise<{ socket: Socket; url: string; token: string }> {
  let state = publishedState(place);
  let socket: Socket | undefined;
  // A sandbox can hide the server's process and still let it be reached, so the port is tried in any case.
  if (state && !(mayStart && isOutdated(state)))
    socket = pidExists(state.pid)
      ? await greet(state, tokenName, signal)
      : await greetBriefly(state, tokenName);
  if (!socket && mayStart && !signal?.aborted) {
    state = await ensureServer(place, signal);
    socket = await greet(state, tokenName, signal);
  }
  if (!socket || !state)
    throw new UnreachableError(`this project's server does not answer. Restart it with "technocore stop".`);

  const token = readIfPresent(join(filesOf(place).tokens, tokenName))?.trim();
  if (token) return { socket, url: `http://127.0.0.1:${state.port}`, token };
  socket.destroy();
  throw new TechnocoreError(
    `this project's server could not make a token named ${tokenName}. Choose another name with --nick, or see ${filesOf(place).log}.`,
  );
}

function greetBriefly(state: ServerState, tokenName: string): Promise<Socket | undefined> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), DOUBTFUL_GREETING_MS);
  return greet(state, tokenName, limit.signal).finally(() => clearTimeout(timer));
}

/** A `fetch` that sends every request to the project's server, at whichever port that has now. */
export function ownServerFetch(place: Place, access: OwnServerAccess): FetchLike {
  return async (given, init) => {
    const { socket, url, token } = await reachServer(place, access, init.signal);
    const headers = { authorization: `Bearer ${token}`, ...init.headers };
    return httpFetch(given.replace(/^http:\/\/[^/]+/, url), { ...init, headers }, socket);
  };
}
