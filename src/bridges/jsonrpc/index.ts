import { type Identity, LONGEST_TIMER_MS } from "../../client/internal.ts";
import { Bridge, type BridgeOptions } from "../core/bridge.ts";
import { serveMailbox } from "./callee.ts";
import { connectToCallee, LOST_ANSWER } from "./caller.ts";
import { parseExact, stringifyExact, withDoubles } from "./exact-json.ts";
import { idWithDeadline } from "./frames.ts";
import { errorResponse, type Id, isCall, isResponse, JsonRpcError, METHOD_NOT_FOUND } from "./messages.ts";
import { Pending } from "./pending.ts";

export { JsonRpcError };

export interface CallContext {
  /** The DID that signed the call. */
  from: string;
  /** `undefined` for a notification. */
  id: Id | undefined;
  /** Aborts when the service is closed. */
  signal: AbortSignal;
  /**
   * Sends the caller a notification.
   * @returns `false`, with a report, if it is too large or too many are waiting for the write budget.
   */
  notify(method: string, params?: object): boolean;
}

/** `params` is whatever the caller sent, so check it. */
export type Method = (params: never, context: CallContext) => unknown;

export interface ServeOptions extends BridgeOptions {
  identity: Identity;
  mailbox: string;
  /** The DIDs that may call. */
  allow: readonly string[];
  methods: Record<string, Method>;
}

export interface ConnectOptions extends Omit<BridgeOptions, "directory"> {
  identity: Identity;
  /** The callee's mailbox and DID. */
  mailbox: string;
  did: string;
  /** Called with each of the callee's notifications. */
  onNotification?: ((method: string, params: unknown) => void) | undefined;
}

export interface Peer {
  /** @throws {JsonRpcError} the callee's, or code -32000 if no answer came in time, 60 seconds by default. */
  call(method: string, params?: object, options?: { timeoutMs?: number }): Promise<unknown>;
  /** The same with JSON text as parameters and result, so that no number is rounded. */
  callJson(method: string, params?: string, options?: { timeoutMs?: number }): Promise<string>;
  notify(method: string, params?: object): Promise<void>;
  close(): Promise<void>;
}

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_PENDING = 1024;

async function started<Result>(bridge: Bridge, starting: Promise<Result>): Promise<Result> {
  bridge.finished.catch((error) => bridge.report("stopped by a fault", error));
  return starting.catch(async (error) => {
    await bridge.stop();
    throw error;
  });
}

/**
 * Answers JSON-RPC 2.0 calls that arrive in a mailbox. Closing waits for the methods that are running.
 *
 * @example await serve({ identity, mailbox, allow: [did], methods: { add: ([a, b]) => a + b } });
 */
export async function serve({
  mailbox,
  allow,
  methods,
  ...options
}: ServeOptions): Promise<{ close(): Promise<void> }> {
  const bridge = new Bridge(options);
  const serving = serveMailbox(bridge, {
    mailbox,
    allow,
    async onCall({ id, method, params }, { did, send }) {
      const run = Object.hasOwn(methods, method) ? methods[method] : undefined;
      if (!run) return errorResponse(id, METHOD_NOT_FOUND);
      const notify: CallContext["notify"] = (method, params) => {
        try {
          send({ jsonrpc: "2.0", method, params });
          return true;
        } catch (error) {
          // `notify` may be called from a timer, where a throw would crash the process.
          bridge.report("dropped a notification", error);
          return false;
        }
      };
      try {
        const context = { from: did, id: withDoubles(id) as Id | undefined, signal: bridge.signal, notify };
        const result = await run(withDoubles(params) as never, context);
        return { jsonrpc: "2.0", id, result: result ?? null };
      } catch (error) {
        // Other errors may contain private details, so the caller gets only "Internal error".
        if (!(error instanceof JsonRpcError)) throw error;
        return errorResponse(id, { code: error.code, message: error.message, data: error.data });
      }
    },
  });
  await started(bridge, serving);
  return { close: () => bridge.stop() };
}

/**
 * Calls the methods behind a mailbox.
 *
 * @example const sum = await (await connect({ identity, mailbox, did })).call("add", [2, 3]);
 */
export async function connect({ mailbox, did, onNotification, ...options }: ConnectOptions): Promise<Peer> {
  const bridge = new Bridge(options);
  const pending = new Pending();
  const opening = connectToCallee(bridge, {
    mailbox,
    did,
    onMessage(message) {
      if (isResponse(message)) return pending.settle(message.id, message);
      try {
        if (isCall(message) && message.id === undefined)
          onNotification?.(message.method, withDoubles(message.params));
      } catch (error) {
        // If this were rethrown, the relay would retry the frame and block every later answer.
        bridge.report("onNotification failed", error);
      }
    },
    onLoss: () => pending.failAll(LOST_ANSWER),
  });
  const { send } = await started(bridge, opening);
  bridge.signal.addEventListener("abort", () => pending.failAll("the connection was closed."));
  const checkOpen = (): void => {
    if (bridge.signal.aborted) throw new Error("the connection is closed. Connect again.");
  };

  async function call(
    method: string,
    params: unknown,
    { timeoutMs = DEFAULT_TIMEOUT_MS } = {},
  ): Promise<unknown> {
    checkOpen();
    if (pending.size >= MAX_PENDING)
      throw new Error(`${MAX_PENDING} calls are pending. Wait for some to end.`);
    const waitMs = Math.min(timeoutMs, LONGEST_TIMER_MS);
    const id = idWithDeadline(waitMs);
    const responding = pending.expect(id);
    const late = `no answer in ${timeoutMs / 1000} s. Check that the callee runs and allows ${bridge.did}.`;
    const timer = setTimeout(() => pending.fail(id, late), waitMs);
    try {
      const sent = send({ jsonrpc: "2.0", id, method, params }, () => pending.has(id));
      const { result, error } = (await Promise.race([responding, sent.then(() => responding)])) ?? {};
      if (error) throw new JsonRpcError(error.code, error.message, withDoubles(error.data));
      return result;
    } finally {
      clearTimeout(timer);
      pending.settle(id, undefined);
    }
  }

  return {
    call: (method, params, options) => call(method, params, options).then(withDoubles),
    async callJson(method, text, options) {
      const params = text === undefined ? undefined : (parseExact(text) ?? null);
      return stringifyExact((await call(method, params, options)) ?? null);
    },
    async notify(method, params) {
      checkOpen();
      await send({ jsonrpc: "2.0", method, params });
    },
    close: () => bridge.stop(),
  };
}
