import { randomBytes } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import type { Bridge } from "../core/bridge.ts";
import { type ConnectionOptions, connectToCallee, LOST_ANSWER } from "../jsonrpc/caller.ts";
import { stringifyExact } from "../jsonrpc/exact-json.ts";
import { REPLY_KEY } from "../jsonrpc/frames.ts";
import { jsonLines } from "../jsonrpc/lines.ts";
import {
  bridgeError,
  type Id,
  invalidResponse,
  isCall,
  isResponse,
  type RpcMessage,
  withMeta,
} from "../jsonrpc/messages.ts";
import { CLOSE_METHOD, cancelledBy, tag, untag } from "./sessions.ts";

const MAX_PENDING = 1024;
/** Shorter than an MCP host's timeout, so the hint reaches its log. */
const HINT_AFTER_MS = 10_000;

export async function standInForServer(
  bridge: Bridge,
  peer: Pick<ConnectionOptions, "mailbox" | "did">,
  input: Readable,
  output: Writable,
): Promise<void> {
  const session = randomBytes(8).toString("hex");
  const pending = new Set<Id>();
  const write = (message: RpcMessage): void => void output.write(`${stringifyExact(message)}\n`);
  const fail = (id: Id, reason: string): void => {
    if (pending.delete(id)) write(bridgeError(id, reason));
  };

  let hint: NodeJS.Timeout | undefined;
  const warnOfSilence = (): void =>
    bridge.report(
      `no answer yet. Check that "bridge mcp serve" runs as ${peer.did} and allows ${bridge.did}`,
    );

  const connection = await connectToCallee(bridge, {
    ...peer,
    onMessage(tagged) {
      clearTimeout(hint);
      if (!isCall(tagged) && !isResponse(tagged)) return;
      const { session: addressee, message } = untag(tagged);
      // A callee without session support echoes our ids, but does not tag its own calls.
      const isOurs = addressee === session || (addressee === "" && isCall(message));
      if (isOurs && (!isResponse(message) || pending.delete(message.id))) write(message);
    },
    onLoss() {
      for (const id of pending) fail(id, LOST_ANSWER);
    },
  });
  const send = (message: RpcMessage): Promise<void> =>
    connection.send(
      tag(isCall(message) ? withMeta(message, { [REPLY_KEY]: connection.reply }) : message, session),
    );

  /** If a message cannot be sent, the side that waits for it gets an error response. */
  async function forward(message: RpcMessage): Promise<void> {
    const { id } = message;
    try {
      await send(message);
    } catch (error) {
      if (id === undefined) throw error;
      if (isCall(message)) fail(id, (error as Error).message);
      else await send(bridgeError(id, (error as Error).message));
    }
  }

  bridge.signal.addEventListener("abort", () => input.destroy());
  try {
    for await (const message of jsonLines(input)) {
      if (!isCall(message) && !isResponse(message)) {
        write(invalidResponse(message));
        continue;
      }
      hint ??= setTimeout(warnOfSilence, HINT_AFTER_MS).unref();
      const id = isCall(message) ? message.id : undefined;
      const cancelled = cancelledBy(message);
      if (cancelled !== undefined) pending.delete(cancelled);
      if (id !== undefined) pending.add(id);
      if (id !== undefined && pending.size > MAX_PENDING) fail(id, "too many requests are pending.");
      else await forward(message).catch((error) => bridge.report("could not pass a message on", error));
    }
  } finally {
    clearTimeout(hint);
    await send({ jsonrpc: "2.0", method: CLOSE_METHOD }).catch((error) =>
      bridge.report("could not say goodbye", error),
    );
  }
}
