import { existsSync } from "node:fs";
import { join } from "node:path";
import { Bridge, type BridgeOptions, nameFor, type Report } from "../../bridges/core/bridge.ts";
import { withLibraries } from "../../bridges/core/libraries.ts";
import { newToken } from "../../bridges/core/secrets.ts";
import { parseJson } from "../../bridges/jsonrpc/messages.ts";
import type { ProgramOptions } from "../../bridges/jsonrpc/program.ts";
import {
  createPrivateFile,
  generateKeyFile,
  homeFile,
  loadIdentity,
  readTextFile,
  resolveAddress,
  roomPlace,
} from "../../client/internal.ts";
import { parseObject } from "../../protocol/json.ts";
import { describe } from "../failure.ts";
import { FLAGS, type FlagName, type Input } from "../flags.ts";
import { httpFetch } from "../http-fetch.ts";
import { printJsonText, printLine, printNotice } from "../output.ts";
import { identityOf, roomOf } from "../session.ts";

// Each bridge is imported by its own action, so that none loads another's libraries.

/** All that is unfinished is on disk, so a request that hangs need not be waited out. */
const STOP_DEADLINE_MS = 3000;

const report: Report = (problem, cause) =>
  printNotice(`technocore: ${problem}${cause === undefined ? "" : `: ${describe(cause)}`}`);

const clientOptions = ({ url }: Input): BridgeOptions => ({
  baseUrl: url,
  fetchImpl: httpFetch,
  retryBaseMs: 200,
  report,
});

const directoryOf = ({ dir }: Input, name: string): string => dir ?? homeFile(`bridges/${name}`);

/** Runs a bridge until a signal or a fault stops it. `start` gives the lines that say it is ready. */
async function run(
  input: Input,
  options: BridgeOptions,
  start: (bridge: Bridge) => Promise<string[]>,
): Promise<void> {
  const bridge = new Bridge({ ...clientOptions(input), ...options });
  bridge.signal.addEventListener("abort", () => setTimeout(process.exit, STOP_DEADLINE_MS).unref());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void bridge.stop());
  bridge.spawn(async () => {
    await bridge.client.info();
    for (const line of await start(bridge)) await printLine(line);
  });
  await bridge.finished;
}

/** A bridge passes over what its own key wrote, so it must not share yours. */
function withOwnKey(directory: string): BridgeOptions {
  const keyFile = join(directory, "bridge.key");
  if (!existsSync(keyFile)) generateKeyFile(keyFile);
  return { directory, identity: loadIdentity({ keyFile, nonceFile: join(directory, "nonces.json") }) };
}

function required(input: Input, name: FlagName): string {
  const value = input[name];
  if (typeof value !== "string") throw new Error(`${FLAGS[name][0]} is missing. See --help for an example.`);
  return value;
}

/** With commas between the items, or with line ends, as in a list that is read from a file. */
function listOf(text: string): string[] {
  return [...new Set(text.match(/[^\s,]+/g) ?? [""])];
}

function roomsOf(text: string): string[] {
  const rooms = listOf(text);
  for (const room of rooms) roomPlace(room);
  return rooms;
}

export async function websub(input: Input): Promise<void> {
  const { startHub } = await import("../../bridges/websub/hub.ts");
  const rooms = input.rooms === undefined ? undefined : roomsOf(input.rooms);
  if (!rooms && resolveAddress({ baseUrl: input.url }).token)
    throw new Error("with an access token, name the rooms to publish with --rooms: anyone can use the hub.");
  await run(input, { directory: directoryOf(input, "websub") }, async (bridge) => {
    const origin = await startHub(bridge, { ...input, rooms });
    return [`The WebSub hub is at ${origin}/`, `Its topics are ${origin}/r/<room>`];
  });
}

async function runCallee(
  input: Input,
  kind: string,
  serve: (bridge: Bridge, options: ProgramOptions) => Promise<void>,
): Promise<void> {
  const mailbox = required(input, "mailbox");
  const allow = listOf(required(input, "allow"));
  const options = {
    directory: directoryOf(input, `${kind}-${nameFor(mailbox)}`),
    identity: await identityOf(input),
  };
  await run(input, options, async (bridge) => {
    await serve(bridge, { mailbox, allow, command: input.args });
    return [`Answering calls in ${roomPlace(mailbox).label} as ${bridge.did}`];
  });
}

const peerOf = (input: Input): { mailbox: string; did: string } => ({
  mailbox: required(input, "mailbox"),
  did: required(input, "peer"),
});

export async function serveJsonRpc(input: Input): Promise<void> {
  await runCallee(input, "jsonrpc", (await import("../../bridges/jsonrpc/program.ts")).serveProgram);
}

export async function callJsonRpc(input: Input): Promise<void> {
  const { connect, JsonRpcError } = await import("../../bridges/jsonrpc/index.ts");
  const [method = "", text] = input.args;
  const params = text === undefined ? undefined : (parseJson(text) ?? null);
  if (params === null || (params !== undefined && typeof params !== "object"))
    throw new Error("the parameters must be a JSON array or object, such as '[2,3]'.");
  const peer = await connect({
    ...clientOptions(input),
    ...peerOf(input),
    identity: await identityOf(input),
  });
  try {
    const result = await peer.callJson(
      method,
      text,
      input.timeout === undefined ? {} : { timeoutMs: input.timeout * 1000 },
    );
    await printJsonText(`${result}\n`);
  } catch (error) {
    throw error instanceof JsonRpcError
      ? new Error(`the call failed (${error.code}): ${error.message}`)
      : error;
  } finally {
    await peer.close();
  }
}

export async function serveMcp(input: Input): Promise<void> {
  await runCallee(input, "mcp", (await import("../../bridges/mcp/offer.ts")).offerServer);
}

export async function connectMcp(input: Input): Promise<void> {
  const { standInForServer } = await import("../../bridges/mcp/use.ts");
  const peer = peerOf(input);
  await run(input, { identity: await identityOf(input) }, async (bridge) => {
    await standInForServer(bridge, peer, process.stdin, process.stdout);
    void bridge.stop();
    return [];
  });
}

function readCard(file: string): object {
  const text = readTextFile(file, "card");
  if (text === undefined) throw new Error(`there is no file ${file}. Check --card.`);
  const card = parseObject(text);
  if (!card)
    throw new Error(`${file} must hold one JSON object, with no comment, trailing comma or other text.`);
  return card;
}

export async function a2a(input: Input): Promise<void> {
  const { startEndpoint } = await withLibraries(
    ["@a2a-js/sdk"],
    () => import("../../bridges/a2a/endpoint.ts"),
  );
  const [room, agent] = [roomOf(input), required(input, "peer")];
  const card = input.card === undefined ? {} : readCard(input.card);
  const directory = directoryOf(input, `a2a-${nameFor(room)}`);
  const tokenFile = join(directory, "token");
  if (!existsSync(tokenFile)) createPrivateFile(tokenFile, `${newToken()}\n`);
  const token = readTextFile(tokenFile, "token file")?.trim();
  if (!token) throw new Error(`${tokenFile} is empty. Delete it to get a new token.`);
  await run(input, withOwnKey(directory), async (bridge) => [
    `The A2A agent is at ${await startEndpoint(bridge, { ...input, room, agent, token, card })}/`,
    `Its clients need the token in ${tokenFile}`,
    `It writes as ${bridge.did}`,
  ]);
}

export async function matrix(input: Input): Promise<void> {
  const { startService } = await import("../../bridges/matrix/service.ts");
  const directory = directoryOf(input, "matrix");
  const options = {
    rooms: roomsOf(required(input, "rooms")),
    homeserver: required(input, "homeserver"),
    domain: required(input, "domain"),
    invite: input.invite === undefined ? [] : listOf(input.invite),
    registrationFile: join(directory, "registration.yaml"),
  };
  await run(input, withOwnKey(directory), async (bridge) => {
    await startService(bridge, { ...input, ...options });
    return [`The homeserver must load ${options.registrationFile}`, `It writes as ${bridge.did}`];
  });
}

export async function activityPub(input: Input): Promise<void> {
  const { startFederation } = await withLibraries(
    ["http-message-signatures", "html-to-text"],
    () => import("../../bridges/activitypub/federation.ts"),
  );
  const options = {
    rooms: roomsOf(required(input, "rooms")),
    writers: input.writers === undefined ? [] : listOf(input.writers),
    block: input.block === undefined ? [] : listOf(input.block),
  };
  await run(input, withOwnKey(directoryOf(input, "activitypub")), async (bridge) => [
    ...(await startFederation(bridge, { ...input, ...options })).map((handle) => `Follow ${handle}`),
    options.writers.length > 0 ? `It writes as ${bridge.did}` : "Nobody may write back. See --writers.",
  ]);
}
