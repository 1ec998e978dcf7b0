import { randomUUID } from "node:crypto";
import type { Bridge } from "../core/bridge.ts";
import { relay } from "../core/relay.ts";
import { parseExact } from "./exact-json.ts";
import { checkDids, isSignedBy, pack, readFrame, replyMailbox, sendFrame } from "./frames.ts";

export interface ConnectionOptions {
  mailbox: string;
  /** The callee's DID. Frames from other keys are ignored. */
  did: string;
  onMessage(message: unknown): void;
  /** Called when frames were deleted unread, so any pending call may have lost its answer. */
  onLoss(): void;
}

interface Connection {
  /** The mailbox for answers. */
  reply: string;
  /**
   * Posts frames in order.
   * @param isWanted is checked just before posting, so that a call that has timed out is not sent.
   */
  send(frame: unknown, isWanted?: () => boolean): Promise<void>;
}

export const LOST_ANSWER = "the answer may have expired unread. Call again.";

/** Connects to a callee. It starts reading before it sends, so as not to miss a quick answer. */
export async function connectToCallee(
  bridge: Bridge,
  { mailbox, did, onMessage, onLoss }: ConnectionOptions,
): Promise<Connection> {
  checkDids([did]);
  if (did === bridge.did)
    throw new Error("the callee has this very key. Give each side its own, with --key.");
  const reply = replyMailbox(mailbox, bridge.did ?? "");
  await relay(
    bridge,
    reply,
    async ({ message }) => {
      if (!isSignedBy([did], reply, message)) return;
      for (const each of [parseExact(await readFrame(bridge, reply, message))].flat()) onMessage(each);
    },
    { onLoss },
  );
  let previous: Promise<unknown> = Promise.resolve();
  return {
    reply,
    send(frame, isWanted = () => true) {
      const sent = previous.then(async () => {
        if (isWanted()) await sendFrame(bridge, mailbox, pack(frame), randomUUID());
      });
      previous = sent.catch(() => {});
      return sent;
    },
  };
}
