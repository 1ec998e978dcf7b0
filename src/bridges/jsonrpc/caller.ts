import { randomUUID } from "node:crypto";
import type { Bridge } from "../core/bridge.ts";
import { relay } from "../core/relay.ts";
import { parseExact } from "./exact-json.ts";
import { checkDids, isSignedBy, pack, readFrame, replyMailbox, sendFrame } from "./frames.ts";

export interface ChannelOptions {
  /** The callee's. */
  mailbox: string;
  /** The callee's. Frames from any other key are passed over. */
  did: string;
  onMessage(message: unknown): void;
  /** Frames have left the mailbox unread, so any pending call may have lost its answer. */
  onLoss(): void;
}

export interface Channel {
  /** The mailbox that it listens to. */
  reply: string;
  /**
   * Frames are written in the order of the calls.
   * @param isWanted is asked when the frame's turn comes, so that a call which has been given up does not run.
   */
  send(frame: unknown, isWanted?: () => boolean): Promise<void>;
}

export const LOST_ANSWER = "the answer may have expired unread. Call again.";

/** The caller's end. It listens before it sends, or it could miss a quick answer. */
export async function openChannel(
  bridge: Bridge,
  { mailbox, did, onMessage, onLoss }: ChannelOptions,
): Promise<Channel> {
  checkDids([did]);
  if (did === bridge.did)
    throw new Error("the callee has this very key. Give each side its own, with --key.");
  const reply = replyMailbox(mailbox, bridge.did ?? "");
  await relay(
    bridge,
    reply,
    async ({ message }) => {
      if (!isSignedBy([did], reply, message)) return;
      for (const each of [parseExact(await readFrame(bridge, message.text))].flat()) onMessage(each);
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
