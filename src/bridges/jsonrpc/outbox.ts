import { roomPlace } from "../../client/internal.ts";
import type { Bridge } from "../core/bridge.ts";
import { giveUpIfRefused, isDuplicate, isRetryable } from "../core/posting.ts";
import { Queue } from "../core/queue.ts";
import { type Packed, sendFrame } from "./frames.ts";

export type Outbox = Queue<{ packed: Packed; id: string }>;

const MAX_WAITING_FRAMES = 256;

/**
 * Queues outgoing frames by room.
 * @param onRefused gets the id of a frame that the server has refused for good.
 */
export function openOutbox(bridge: Bridge, onRefused?: (id: string) => void): Outbox {
  return new Queue(bridge, {
    name: "frames",
    maxPerKey: MAX_WAITING_FRAMES,
    describe: (room) => `to write to ${roomPlace(room).label}`,
    run: ({ packed, id }, room) =>
      sendFrame(bridge, room, packed, id).catch((error) => {
        // Identical notifications must all arrive, so retry until the duplicate filter allows them.
        if (isDuplicate(error)) throw error;
        if (!isRetryable(error)) onRefused?.(id);
        giveUpIfRefused(error);
      }),
  });
}
