import { existsSync } from "node:fs";
import { join } from "node:path";
import { Bridge, type BridgeOptions, nameFor, newToken } from "../../bridges/core/bridge.ts";
import { withLibraries } from "../../bridges/core/libraries.ts";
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
import { parseJson } from "../../protocol/json.ts";
import type { Actions } from "../commands.ts";
import { report } from "../failure.ts";
import { FLAGS, type FlagName, type Flags } from "../flags.ts";
import { readJsonObject } from "../input.ts";
import { printJsonText, printLine } from "../output.ts";
import { clientOptions, identityOf, roomOf } from "../session.ts";

// Each bridge is imported by its own action, so that none loads another's libraries.

/** Unfinished work is saved on disk, so a stopping bridge need not wait for a hung request. */
const STOP_DEADLINE_MS = 3000;

const sharedOptions = (flags: Flags<"url" | "toInboxes">): BridgeOptions => ({
  ...clientOptions(flags),
  report,
  toInboxes: flags.toInboxes,
});

const directoryOf = ({ dir }: Flags<"dir">, name: string): string => dir ?? homeFile(`bridges/${name}`);

/** Runs a bridge until a signal or a fault stops it. `start` gives the lines that say it is ready. */
async function run(
  flags: Flags<"url" | "toInboxes">,
  options: BridgeOptions,
  start: (bridge: Bridge) => Promise<string[]>,
): Promise<void> {
  const bridge = new Bridge({ ...sharedOptions(flags), ...options });
  bridge.signal.addEventListener("abort", () => setTimeout(process.exit, STOP_DEADLINE_MS).unref());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void bridge.stop());
  bridge.spawn(async () => {
    await bridge.client.info();
    for (const line of await start(bridge)) await printLine(line);
  });
  await bridge.finished;
}

/** A bridge ignores messages signed with its own key, so it must not share the user's. */
function withOwnKey(directory: string): BridgeOptions {
  const keyFile = join(directory, "bridge.key");
  if (!existsSync(keyFile)) generateKeyFile(keyFile);
  return { directory, identity: loadIdentity({ keyFile, nonceFile: join(directory, "nonces.json") }) };
}

function required<Name extends FlagName>(flags: { [Key in Name]?: string }, name: Name): string {
  const value = flags[name];
  if (typeof value !== "string") throw new Error(`${FLAGS[name][0]} is missing. See --help for an example.`);
  return value;
}

/** Splits at commas and white space, so a list may also come from a file. */
function listOf(text: string | undefined): string[] {
  return text === undefined ? [] : [...new Set(text.match(/[^\s,]+/g) ?? [""])];
}

function roomsOf(text: string): string[] {
  const rooms = listOf(text);
  for (const room of rooms) roomPlace(room);
  return rooms;
}

async function serveCalls(
  flags: Flags<"mailbox" | "allow" | "dir" | "key" | "state" | "url">,
  command: string[],
  kind: string,
  serve: (bridge: Bridge, options: ProgramOptions) => Promise<void>,
): Promise<void> {
  const mailbox = required(flags, "mailbox");
  const allow = listOf(required(flags, "allow"));
  const options = {
    directory: directoryOf(flags, `${kind}-${nameFor(mailbox)}`),
    identity: await identityOf(flags),
  };
  await run(flags, options, async (bridge) => {
    await serve(bridge, { mailbox, allow, command });
    return [`Answering calls in ${roomPlace(mailbox).label} as ${bridge.did}`];
  });
}

const peerOf = (flags: Flags<"mailbox" | "peer">): { mailbox: string; did: string } => ({
  mailbox: required(flags, "mailbox"),
  did: required(flags, "peer"),
});

export const actions: Actions<"bridge"> = {
  async "bridge websub"(flags) {
    const { startHub } = await import("../../bridges/websub/hub.ts");
    const rooms = flags.rooms === undefined ? undefined : roomsOf(flags.rooms);
    if (!rooms && resolveAddress({ baseUrl: flags.url }).token)
      throw new Error(
        "with an access token, name the rooms to publish with --rooms: anyone can use the hub.",
      );
    await run(flags, { directory: directoryOf(flags, "websub") }, async (bridge) => {
      const origin = await startHub(bridge, { ...flags, rooms });
      return [`The WebSub hub is at ${origin}/`, `Its topics are ${origin}/r/<room>`];
    });
  },

  async "bridge jsonrpc serve"(flags, { command }) {
    const { serveProgram } = await import("../../bridges/jsonrpc/program.ts");
    await serveCalls(flags, command, "jsonrpc", serveProgram);
  },

  async "bridge jsonrpc call"(flags, { method, params: text }) {
    const { connect, JsonRpcError } = await import("../../bridges/jsonrpc/index.ts");
    if (text !== undefined && !(parseJson(text) instanceof Object))
      throw new Error("the parameters must be a JSON array or object, such as '[2,3]'.");
    const [address, identity] = [peerOf(flags), await identityOf(flags)];
    const peer = await connect({ ...sharedOptions(flags), ...address, identity });
    try {
      const options = flags.timeout === undefined ? {} : { timeoutMs: flags.timeout * 1000 };
      await printJsonText(`${await peer.callJson(method, text, options)}\n`);
    } catch (error) {
      throw error instanceof JsonRpcError
        ? new Error(`the call failed (${error.code}): ${error.message}`)
        : error;
    } finally {
      await peer.close();
    }
  },

  async "bridge mcp serve"(flags, { command }) {
    const { offerServer } = await import("../../bridges/mcp/offer.ts");
    await serveCalls(flags, command, "mcp", offerServer);
  },

  async "bridge mcp connect"(flags) {
    const { standInForServer } = await import("../../bridges/mcp/use.ts");
    const peer = peerOf(flags);
    await run(flags, { identity: await identityOf(flags) }, async (bridge) => {
      await standInForServer(bridge, peer, process.stdin, process.stdout);
      void bridge.stop();
      return [];
    });
  },

  async "bridge a2a"(flags, args) {
    const { startEndpoint } = await withLibraries(
      ["@a2a-js/sdk"],
      () => import("../../bridges/a2a/endpoint.ts"),
    );
    const [room, agent] = [roomOf(flags, args), required(flags, "peer")];
    const card = flags.card === undefined ? {} : readJsonObject(flags.card, "card");
    const directory = directoryOf(flags, `a2a-${nameFor(room)}`);
    const tokenFile = join(directory, "token");
    if (!existsSync(tokenFile)) createPrivateFile(tokenFile, `${newToken()}\n`);
    const token = readTextFile(tokenFile, "token file")?.trim();
    if (!token) throw new Error(`${tokenFile} is empty. Delete it to get a new token.`);
    await run(flags, withOwnKey(directory), async (bridge) => [
      `The A2A agent is at ${await startEndpoint(bridge, { ...flags, room, agent, token, card })}/`,
      `Its clients need the token in ${tokenFile}`,
      `It writes as ${bridge.did}`,
    ]);
  },

  async "bridge matrix"(flags) {
    const { startService } = await import("../../bridges/matrix/service.ts");
    const directory = directoryOf(flags, "matrix");
    const options = {
      rooms: roomsOf(required(flags, "rooms")),
      homeserver: required(flags, "homeserver"),
      domain: required(flags, "domain"),
      invite: listOf(flags.invite),
      moderators: listOf(flags.moderators),
      registrationFile: join(directory, "registration.yaml"),
    };
    await run(flags, withOwnKey(directory), async (bridge) => {
      await startService(bridge, { ...flags, ...options });
      return [`The homeserver must load ${options.registrationFile}`, `It writes as ${bridge.did}`];
    });
  },

  async "bridge activitypub"(flags) {
    const { startFederation } = await withLibraries(
      ["http-message-signatures", "html-to-text"],
      () => import("../../bridges/activitypub/federation.ts"),
    );
    const options = {
      rooms: roomsOf(required(flags, "rooms")),
      writers: listOf(flags.writers),
      block: listOf(flags.block),
    };
    await run(flags, withOwnKey(directoryOf(flags, "activitypub")), async (bridge) => [
      ...(await startFederation(bridge, { ...flags, ...options })).map((handle) => `Follow ${handle}`),
      options.writers.length > 0 ? `It writes as ${bridge.did}` : "Nobody may write back. See --writers.",
    ]);
  },
};
