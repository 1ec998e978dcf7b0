import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { cliPath } from "./checkout.ts";
import { type Core, pinned } from "./machine.ts";
import { stopProcess, track } from "./resources.ts";

export interface Server {
  url: string;
  pid: number;
  stop: () => Promise<void>;
}

/** `CHAT_` variables. */
export type ServerSettings = Record<string, string>;

export interface ServerOptions {
  root: string;
  settings?: ServerSettings;
  profileDir?: string;
  core?: Core;
  startTimeoutMs?: number;
}

const START_TIMEOUT_MS = 20_000;

/** Log entries below a warning, which would bury the progress report. */
const ROUTINE_LOG_LINE = /^\{"level":[123]0,/;

/** The public profile has the rings, budgets and duplicate filter whose cost the rows measure. */
export const PUBLIC_PROFILE = { CHAT_PROFILE: "public" };

const VERY_HIGH = "1000000000";
const RAISED_BUDGETS = {
  CHAT_RATE_READ: VERY_HIGH,
  CHAT_RATE_WRITE: VERY_HIGH,
  CHAT_RATE_ROOMS_PER_DAY: VERY_HIGH,
};

/** Runs a Node program on the server core. Its first line of output must hold its URL. */
export async function startNodeServer(
  args: string[],
  env?: NodeJS.ProcessEnv,
  core: Core = "server",
  startTimeoutMs: number = START_TIMEOUT_MS,
): Promise<Server> {
  const command = pinned(core, [process.execPath, ...args]);
  const child = track(spawn("taskset", command, { env, stdio: ["ignore", "pipe", "pipe"] }));
  createInterface({ input: child.stderr }).on("line", (line) => {
    if (!ROUTINE_LOG_LINE.test(line)) console.error(line);
  });
  const firstLine = await new Promise<string>((resolve, reject) => {
    createInterface({ input: child.stdout }).once("line", resolve);
    child.once("close", (code, signal) =>
      reject(new Error(`the server exited at start (${signal ?? code})`)),
    );
    setTimeout(() => reject(new Error("the server did not start in time")), startTimeoutMs).unref();
  });
  const [url] = firstLine.match(/http:\/\/127\.0\.0\.1:\d+/) ?? [];
  if (!url) throw new Error(`the server's first line names no loopback URL: ${firstLine}`);
  return { url, pid: child.pid as number, stop: () => stopProcess(child) };
}

/**
 * Starts the built server with raised rate budgets. Durability and all other limits are the
 * public profile's defaults, whatever `CHAT_` variables the caller's shell holds.
 */
export function startTechnocore({
  root,
  settings,
  profileDir,
  core,
  startTimeoutMs,
}: ServerOptions): Promise<Server> {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("CHAT_"));
  const env = { ...Object.fromEntries(inherited), ...PUBLIC_PROFILE, ...RAISED_BUDGETS, ...settings };
  const profiling = profileDir ? ["--cpu-prof", `--cpu-prof-dir=${profileDir}`] : [];
  return startNodeServer(
    [...profiling, cliPath(), "serve", "--port", "0", "--root", root],
    env,
    core,
    startTimeoutMs,
  );
}
