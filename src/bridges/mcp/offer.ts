import { LRUCache } from "lru-cache";
import type { Bridge } from "../core/bridge.ts";
import { type Caller, serveMailbox } from "../jsonrpc/callee.ts";
import { bridgeError, type RpcMessage } from "../jsonrpc/messages.ts";
import { Program, type ProgramOptions } from "../jsonrpc/program.ts";
import { CLOSE_METHOD, cancelledBy, tag, untag } from "./sessions.ts";

interface Connection {
  program: Program;
  /** Settles once the program can take calls. */
  ready: Promise<unknown>;
}

const MAX_PROGRAMS = 16;
const MAX_HANDSHAKES = 256;
/** A server may send these faster than the write budget allows, which would delay its results. */
const DROPPABLE = ["notifications/progress", "notifications/message"];
const MAX_QUEUED_DROPPABLE = 4;

export async function offerServer(bridge: Bridge, { command, ...options }: ProgramOptions): Promise<void> {
  const handshakes = bridge.state.table<RpcMessage>("handshakes", MAX_HANDSHAKES);
  const connections = new LRUCache<string, Connection>({
    max: MAX_PROGRAMS,
    dispose: ({ program }) => program.stop(),
  });

  function open(key: string, session: string, caller: Caller): Connection {
    let queued = 0;
    const program: Program = new Program(bridge, command, (call) => {
      if (!caller.isBehind()) queued = 0;
      if (DROPPABLE.includes(call.method ?? "") && ++queued > MAX_QUEUED_DROPPABLE) return;
      try {
        caller.send(tag(call, session));
      } catch (error) {
        if (call.id === undefined) bridge.report("dropped a notification", error);
        else program.write(bridgeError(call.id, (error as Error).message));
      }
    });
    // The client does not know that its server process was restarted, so replay its handshake.
    const handshake = handshakes.get(key);
    const greet = async (): Promise<void> => {
      if (!handshake) return;
      await program.call({ ...handshake, id: "chat.technocore/resume" });
      await program.call({ jsonrpc: "2.0", method: "notifications/initialized" });
    };
    const connection = { program, ready: program.started.then(greet) };
    connections.set(key, connection);
    return connection;
  }

  // Start the program once, so that a wrong command fails now and not at the first call.
  const trial = new Program(bridge, command, () => {});
  await trial.started;
  trial.stop();

  await serveMailbox(bridge, {
    ...options,
    async onCall(tagged, caller) {
      const { session, message } = untag(tagged);
      const key = `${caller.did} ${session}`;
      if (message.method === CLOSE_METHOD || message.method === "initialize") {
        handshakes.delete(key);
        connections.delete(key);
        if (message.method === CLOSE_METHOD) return undefined;
      }
      const known = connections.get(key);
      const { program, ready } = known && !known.program.isOver ? known : open(key, session, caller);
      await ready;
      const cancelled = cancelledBy(message);
      if (cancelled !== undefined) program.pending.settle(cancelled, undefined);
      const response = await program.call(message);
      if (message.method === "initialize" && response?.result) handshakes.set(key, message);
      return response && { ...response, id: tagged.id };
    },
    onResponse(tagged, did) {
      const { session, message } = untag(tagged);
      connections.get(`${did} ${session}`)?.program.write(message);
    },
  });
}
