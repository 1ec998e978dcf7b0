import { roomPlace } from "../../client/internal.ts";
import type { Bridge } from "../core/bridge.ts";
import { giveUpIfRefused, isRepetitive } from "../core/posting.ts";
import { Queue } from "../core/queue.ts";
import { Undeliverable } from "../core/retry.ts";
import { type Packed, sendFrame } from "./frames.ts";

export type Outbox = Queue<{ packed: Packed; id: string }>;

const MAX_WAITING_FRAMES = 256;

/**
 * Frames on their way out, with a lane for each room.
 * @param onRefused hears the id of a frame that the server will not take.
 */
export function openOutbox(bridge: Bridge, onRefused?: (id: string) => void): Outbox {
  return new Queue(bridge, {
    name: "frames",
    maxPerLane: MAX_WAITING_FRAMES,
    describe: (room) => `to write to ${roomPlace(room).label}`,
    async run({ packed, id }, room) {
      try {
        await sendFrame(bridge, room, packed, id).catch(giveUpIfRefused);
      } catch (error) {
        if (!(error instanceof Undeliverable)) throw error;
        // Equal notifications each count, so the duplicate filter is waited out.
        if (isRepetitive(error.cause)) throw error.cause;
        onRefused?.(id);
        throw error;
      }
    },
  });
}
