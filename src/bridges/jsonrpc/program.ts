import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import type { Bridge } from "../core/bridge.ts";
import { type CalleeOptions, serveMailbox } from "./callee.ts";
import { stringifyExact } from "./exact-json.ts";
import { jsonLines } from "./lines.ts";
import { isCall, isResponse, type RpcMessage, responseIdIn } from "./messages.ts";
import { Pending } from "./pending.ts";

export type ProgramOptions = Pick<CalleeOptions, "mailbox" | "allow"> & { command: string[] };

const TERMINATE_AFTER_MS = 1000;
const KILL_AFTER_MS = 2000;
/** Without a timeout, an unanswered call would count against its caller's limit forever. */
const LONGEST_CALL_MS = 3_600_000;
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;
/** The program handles untrusted calls, so it must not inherit the bridge's key or passphrase. */
const SECRET_VARIABLES = /^TECHNOCORE_(PASSPHRASE|SIGNING_KEY)/;

export class Program {
  /** Rejects if it cannot be run at all. */
  readonly started: Promise<unknown>;
  readonly pending = new Pending();
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #signal: AbortSignal;
  #isOver = false;

  /** @param onCall gets the program's own requests and notifications. */
  constructor(bridge: Bridge, [file = "", ...args]: string[], onCall: (call: RpcMessage) => void) {
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !SECRET_VARIABLES.test(name)),
    );
    this.#signal = bridge.signal;
    this.#child = spawn(file, args, { stdio: ["pipe", "pipe", "inherit"], env });
    this.started = once(this.#child, "spawn").catch(({ code }) => {
      throw new Error(`cannot run ${file} (${code}). Check the command after --.`);
    });
    // A broken pipe shows as the end of stdout, below.
    this.#child.stdin.on("error", () => {});
    const stop = (): void => this.stop();
    bridge.signal.addEventListener("abort", stop);
    bridge.spawn(async () => {
      // A failure to start is reported through `started` or a failed call, not here.
      const hasStarted = await this.started.catch(() => false);
      let hasReported = false;
      try {
        for await (const message of jsonLines(this.#child.stdout)) {
          if (isResponse(message)) this.pending.settle(message.id, message);
          else if (isCall(message)) onCall(message);
          else {
            if (!hasReported)
              bridge.report(`${file} printed a line that is not JSON-RPC 2.0. Have it log to stderr`);
            hasReported = true;
            this.pending.fail(responseIdIn(message), "the program's answer is not JSON-RPC 2.0.");
          }
        }
        if (hasStarted && !this.#isOver) bridge.report(`${file} has ended. The next call starts it again`);
      } catch (error) {
        if (hasStarted && !this.#isOver) bridge.report(`${file} failed`, error);
      }
      bridge.signal.removeEventListener("abort", stop);
      stop();
    });
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  write(message: RpcMessage): void {
    if (this.#child.stdin.writableLength > MAX_UNREAD_BYTES) this.stop();
    else this.#child.stdin.write(`${stringifyExact(message)}\n`);
  }

  /** The response to a request, or nothing for a notification or a request that is abandoned. */
  async call(call: RpcMessage): Promise<RpcMessage | undefined> {
    const responding = call.id === undefined ? undefined : this.pending.expect(call.id);
    if (this.#isOver) this.stop();
    else this.write(call);
    const response = await responding;
    // If the bridge is stopping, leave the call queued for the next start to answer.
    this.#signal.throwIfAborted();
    return response;
  }

  /** Closes stdin before sending signals, since that also reaches a program behind a wrapper like `npx`. */
  stop(): void {
    this.pending.failAll("the program ended before it answered.");
    if (this.#isOver) return;
    this.#isOver = true;
    this.#child.stdin.end();
    this.#child.stdout.destroy();
    setTimeout(() => this.#child.kill(), TERMINATE_AFTER_MS).unref();
    setTimeout(() => this.#child.kill("SIGKILL"), KILL_AFTER_MS).unref();
  }
}

/** Serves one program to all callers. Request ids are renumbered, since callers' ids could clash. */
export async function serveProgram(bridge: Bridge, { command, ...options }: ProgramOptions): Promise<void> {
  const start = (): Program => new Program(bridge, command, () => {});
  let program = start();
  let lastId = 0;
  await program.started;
  await serveMailbox(bridge, {
    ...options,
    async onCall(call) {
      if (program.isOver) program = start();
      if (call.id === undefined) return program.call(call);
      const id = ++lastId;
      const timer = setTimeout(
        () => program.pending.fail(id, "the program gave no answer in an hour."),
        LONGEST_CALL_MS,
      );
      const response = await program.call({ ...call, id }).finally(() => clearTimeout(timer));
      return response && { ...response, id: call.id };
    },
  });
}
