import { isMailbox, isName } from "../../protocol/names.ts";
import { type Bridge, nameFor } from "../core/bridge.ts";
import { Queue } from "../core/queue.ts";
import { relay } from "../core/relay.ts";
import { parseExact } from "./exact-json.ts";
import {
  checkDids,
  isPastDeadline,
  isSignedBy,
  type Packed,
  pack,
  REPLY_KEY,
  readFrame,
  replyMailbox,
} from "./frames.ts";
import {
  bridgeError,
  errorResponse,
  INTERNAL_ERROR,
  invalidResponse,
  isCall,
  isResponse,
  metaOf,
  type RpcMessage,
} from "./messages.ts";
import { openOutbox } from "./outbox.ts";

export interface Caller {
  did: string;
  reply: string;
  /**
   * Sends the caller a notification or a request.
   * @throws if it is too large, or the queue is full.
   */
  send(message: RpcMessage): void;
  isBehind(): boolean;
}

export interface CalleeOptions {
  mailbox: string;
  /** Frames from other DIDs are ignored. */
  allow: readonly string[];
  /** Returns the response, if there is to be one. */
  onCall(call: RpcMessage & { method: string }, caller: Caller): Promise<RpcMessage | undefined>;
  onResponse?(response: RpcMessage, did: string): void;
}

interface Job {
  from: string;
  text: string;
  id: string;
}

const MAX_RUNNING_PER_CALLER = 64;
const MAX_BATCH = 100;
/** With this many mailboxes queued, replies go to the caller's default mailbox. */
const MAX_REPLY_MAILBOXES = 256;
const MAX_REMEMBERED = 256;
const REMEMBER_MS = 600_000;

const requestsOf = (frame: unknown): RpcMessage[] =>
  [frame].flat().filter((each) => isCall(each) && each.id !== undefined) as RpcMessage[];

const INTERRUPTED =
  "the callee stopped while this call was running, and did not run it again. Check whether it took effect before you repeat it.";
const TOO_LATE =
  "the call was not run, since its deadline had passed. If that is wrong, check both sides' clocks.";

/** Answers a mailbox's calls concurrently. No call runs twice, as a method may not be safe to repeat. */
export async function serveMailbox(
  bridge: Bridge,
  { mailbox, allow, onCall, onResponse }: CalleeOptions,
): Promise<void> {
  checkDids(allow);
  const outbox = openOutbox(bridge);
  const answered = bridge.state.table<{ packed: Packed | undefined; at: number }>("answers", MAX_REMEMBERED);
  const running = new Map<string, Promise<Packed | undefined>>();

  function post(reply: string, packed: Packed, id: string): void {
    if (outbox.push(reply, { packed, id }) > 0)
      bridge.report("dropped a frame, since too many wait for the write budget");
  }

  function callerOf(did: string, frame: unknown): Caller {
    const named = isCall(frame) ? metaOf(frame)[REPLY_KEY] : undefined;
    // A caller must not be able to make the bridge post in a public room.
    const isAllowed = typeof named === "string" && isName(named) && (isMailbox(named) || named === mailbox);
    const canUse = isAllowed && (outbox.keys.length < MAX_REPLY_MAILBOXES || outbox.keys.includes(named));
    const reply = canUse ? named : replyMailbox(mailbox, did);
    return {
      did,
      reply,
      send(message) {
        if (outbox.isFull(reply)) throw new Error("too many frames wait for the write budget.");
        post(reply, pack(message), crypto.randomUUID());
      },
      isBehind: () => outbox.keys.includes(reply),
    };
  }

  async function answerOne(message: unknown, caller: Caller): Promise<RpcMessage | undefined> {
    // Never answer a response, even with an error, or two peers could loop forever.
    if (isResponse(message)) return void onResponse?.(message, caller.did);
    if (!isCall(message)) return invalidResponse(message);
    if (isPastDeadline(message.id)) return bridgeError(message.id, TOO_LATE);
    const response = await onCall(message, caller).catch((error) => {
      bridge.signal.throwIfAborted();
      bridge.report("a method failed", error);
      return errorResponse(message.id, INTERNAL_ERROR);
    });
    return message.id === undefined ? undefined : response;
  }

  async function answer(frame: unknown, caller: Caller): Promise<Packed | undefined> {
    const messages = [frame].flat();
    if (messages.length === 0 || messages.length > MAX_BATCH) return pack(invalidResponse(frame));
    const responses = (await Promise.all(messages.map((each) => answerOne(each, caller)))).filter(Boolean);
    if (responses.length === 0) return undefined;
    try {
      return pack(Array.isArray(frame) ? responses : responses[0]);
    } catch (error) {
      return errorsFor(frame, (error as Error).message);
    }
  }

  /** A request that comes twice is run once, and answered twice. */
  async function answerOnce(
    { from, text }: Job,
    frame: unknown,
    respond: () => Promise<Packed | undefined>,
  ): Promise<Packed | undefined> {
    if (requestsOf(frame).length === 0) return respond();
    const key = `${from} ${nameFor(text)}`;
    const known = answered.get(key);
    if (known && Date.now() - known.at < REMEMBER_MS) return known.packed;
    const answering = running.get(key) ?? respond();
    running.set(key, answering);
    const packed = await answering.finally(() => running.delete(key));
    answered.set(key, { packed, at: Date.now() });
    return packed;
  }

  async function answerInterrupted(frame: unknown, from: string): Promise<Packed | undefined> {
    bridge.report(`a call from ${from} was running at the last stop, and is not run again`);
    return requestsOf(frame).length > 0 ? errorsFor(frame, INTERRUPTED) : undefined;
  }

  const calls: Queue<Job> = new Queue<Job>(bridge, {
    name: "calls",
    maxPerKey: 1,
    describe: () => "to answer a call",
    async run(job, key) {
      // The allow list may have changed since an earlier process queued the call.
      if (!allow.includes(job.from)) return;
      const frame = parseExact(job.text);
      const caller = callerOf(job.from, frame);
      const packed = await answerOnce(job, frame, () =>
        interrupted.has(key) ? answerInterrupted(frame, job.from) : answer(frame, caller),
      );
      if (packed) post(caller.reply, packed, nameFor(job.id));
    },
  });

  // A call starts as soon as it is queued, so any call that is still queued was interrupted.
  const interrupted = new Set(calls.keys);

  await relay(bridge, mailbox, async ({ message, id }) => {
    if (!isSignedBy(allow, mailbox, message)) return;
    const { from } = message;
    const key = `${from} ${id}`;
    // The earlier process may have stopped between starting the call and saving its cursor.
    if (interrupted.has(key)) return;
    const text = await readFrame(bridge, mailbox, message);
    const frame = parseExact(text);
    const load = calls.keys.filter((each) => each.startsWith(from)).length;
    // Notifications get a higher limit, so that a caller at the limit can still cancel its calls.
    const hasRequests = requestsOf(frame).length > 0;
    if (load < MAX_RUNNING_PER_CALLER * (hasRequests ? 1 : 4)) calls.push(key, { from, text, id });
    else if (!hasRequests)
      bridge.report(`dropped a notification from ${from}, which has too many calls running`);
    else
      post(callerOf(from, frame).reply, errorsFor(frame, "too many of your calls are running."), nameFor(id));
  });
}

function errorsFor(frame: unknown, reason: string): Packed {
  const errors = requestsOf(frame)
    .slice(0, MAX_BATCH)
    .map(({ id }) => bridgeError(id, reason));
  try {
    return pack(Array.isArray(frame) ? errors : errors[0]);
  } catch {
    // The ids alone are too large to be repeated.
    return pack(bridgeError(null, reason));
  }
}
