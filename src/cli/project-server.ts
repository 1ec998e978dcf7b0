import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { errorCode, RefusedError, Transport } from "../client/internal.ts";
import { readGreeting } from "../hosts/handshake.ts";
import { httpFetch, VERSION } from "../hosts/http-fetch.ts";
import {
  filesOf,
  isOutdated,
  runningServer,
  type ServerState,
  stopServer,
  usualPort,
} from "../hosts/own-server.ts";
import { thisProcess } from "../hosts/processes.ts";
import { unlock, writePrivately, writeState } from "../hosts/state-files.ts";
import { ADMIN_TOKEN_FILE } from "../protocol/admin.ts";
import { isName } from "../protocol/names.ts";
import { createLogger, createServer, type TechnocoreServer } from "../server/create-server.ts";

// The process that `hosts/own-server.ts` starts for a project. Its one argument is the project's directory.

const CHECK_MS = 1000;
/** Without this, a server would be left running for every repository that was ever opened. */
const IDLE_MS = 12 * 3_600_000;

const place = { directory: process.argv[2] ?? "" };
const files = filesOf(place);
const secret = randomBytes(32).toString("hex");
const logger = createLogger();
const tokensBeingMade = new Map<string, Promise<void>>();
let lastRequestAt = performance.now();
let admin: Transport;

async function saveToken(action: "create-token" | "rotate-token", name: string): Promise<void> {
  const path = `/admin/${action}`;
  const { text } = await admin.send({ kind: "write", path, label: path, body: { name } });
  writePrivately(join(files.tokens, name), `${JSON.parse(text).token}\n`);
}

function ensureToken(name: string): Promise<void> {
  if (existsSync(join(files.tokens, name))) return Promise.resolve();
  const making =
    tokensBeingMade.get(name) ??
    // The empty file marks the token as ours, so that the next start repairs it if this process dies now.
    Promise.resolve(writePrivately(join(files.tokens, `${name}.new`), ""))
      .then(() => saveToken("create-token", name))
      .catch((error) => logger.error(`no token for ${name}: ${error.help ?? error.message}`))
      .finally(() => {
        rmSync(join(files.tokens, `${name}.new`), { force: true });
        tokensBeingMade.delete(name);
      });
  tokensBeingMade.set(name, making);
  return making;
}

/** A page that was left open sends its token to whoever has the port, so tokens last for one run only. */
async function replaceTokens(): Promise<void> {
  mkdirSync(files.tokens, { recursive: true, mode: 0o700 });
  const replace = async (file: string): Promise<void> => {
    const name = file.replace(/\.new$/, "");
    try {
      if (isName(name)) await saveToken("rotate-token", name);
      if (name === file) return;
    } catch (error) {
      // A token that was revoked is made again when it is next needed.
      if (!(error instanceof RefusedError && error.code === "admin-not-found")) throw error;
    }
    rmSync(join(files.tokens, file));
  };
  await Promise.all(readdirSync(files.tokens).map(replace));
}

function answerGreeting({ url = "" }: IncomingMessage, response: ServerResponse): boolean {
  lastRequestAt = performance.now();
  const greeting = readGreeting(url, secret);
  if (greeting) void ensureToken(greeting.name).then(() => response.end(greeting.reply));
  return greeting !== undefined;
}

async function listen(): Promise<TechnocoreServer> {
  const at = (port: number): Promise<TechnocoreServer> =>
    createServer(
      { root: files.data, host: "127.0.0.1", port, profile: "team", access: "token" },
      { logger, intercept: answerGreeting },
    );
  try {
    return await at(usualPort(place));
  } catch (error) {
    if (!["EADDRINUSE", "EACCES"].includes(errorCode((error as Error).cause) ?? "")) throw error;
    return at(0);
  }
}

async function start(): Promise<TechnocoreServer> {
  const older = runningServer(place);
  if (older && isOutdated(older)) await stopServer(place);
  const server = await listen();
  admin = new Transport({
    baseUrl: server.url,
    token: readFileSync(join(files.data, ADMIN_TOKEN_FILE), "utf8"),
    fetchImpl: httpFetch,
    minWriteIntervalMs: 0,
  });
  await replaceTokens();
  const port = Number(new URL(server.url).port);
  writeState(files.state, { ...thisProcess(), port, secret, version: VERSION } satisfies ServerState);
  return server;
}

const stopping = new Promise((stop) => {
  process.on("SIGTERM", stop).on("SIGINT", stop);
  setInterval(() => {
    if (!existsSync(place.directory) || performance.now() - lastRequestAt > IDLE_MS) stop(undefined);
  }, CHECK_MS).unref();
});
const server = await start().catch((error) => {
  console.error(`cannot start: ${error.message}`);
  unlock(files.startLock);
  process.exit(1);
});
unlock(files.startLock);
await stopping;
await server.close();
if (runningServer(place)?.pid === process.pid) rmSync(files.state, { force: true });
