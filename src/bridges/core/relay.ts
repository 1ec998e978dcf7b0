import { type Landmark, type Message, type RoomPage, roomPlace } from "../../client/internal.ts";
import { isDid } from "../../protocol/did.ts";
import { isPrivate } from "../../protocol/names.ts";
import type { Bridge } from "./bridge.ts";
import { retry } from "./retry.ts";
import type { Table } from "./state.ts";

export interface Delivery {
  room: string;
  message: Message;
  /** The room's generation, increased further whenever a server loses data and reuses a `seq`. */
  epoch: number;
  /** `<room>-e<epoch>-<seq>`, which is unique and the same on every retry. */
  id: string;
  /** Whether this is the last message to deliver of those read so far. */
  isLatest: boolean;
  /** When the message was read, by `performance.now()`. It may have been redacted since. */
  readAt: number;
}

export interface RelayOptions {
  /** Stops this relay without stopping the bridge. */
  until?: AbortSignal;
  onLoss?: () => void;
}

interface SavedCursor {
  seq: number;
  epoch: number;
  generation: number | undefined;
  timeline: string | undefined;
  last: Landmark | undefined;
}

/** Each room takes one waiter, and a server allows an address 64 by default. */
export const MAX_ROOMS = 60;

export function checkRoomCount(rooms: string[]): void {
  if (rooms.length > MAX_ROOMS) throw new Error(`--rooms may name at most ${MAX_ROOMS} rooms. Name fewer.`);
}

export function checkPublishable(rooms: string[]): void {
  if (rooms.some(isPrivate))
    throw new Error("a p- room cannot be published, since its name is its secret. Take it out of --rooms.");
}

/** Unsigned writers share one account on other networks, so their nick goes in the text. */
export const textWithNick = ({ from, text }: Pick<Message, "from" | "text">): string =>
  isDid(from) ? text : `~${from}: ${text}`;

const MAX_CURSORS = 1024;
const cursorsOf = ({ state }: Bridge): Table<SavedCursor> => state.table("cursors", MAX_CURSORS);

export function forgetCursor(bridge: Bridge, room: string): void {
  cursorsOf(bridge).delete(room);
}

/** The saved cursor, or else one at the room's newest message. */
export async function cursorOf(bridge: Bridge, room: string, signal: AbortSignal): Promise<SavedCursor> {
  return cursorsOf(bridge).get(room) ?? atHead(await bridge.client.rooms.read(room, { limit: 1, signal }));
}

/**
 * Passes each message of a room to `deliver`, in order and at least once, except the bridge's own. The first
 * start skips existing messages, and later starts resume from the saved cursor.
 * @returns once the cursor is saved, so every message posted after that is delivered.
 */
export async function relay(
  bridge: Bridge,
  room: string,
  deliver: (delivery: Delivery) => Promise<void> | void,
  { until, onLoss }: RelayOptions = {},
): Promise<void> {
  const { client, report } = bridge;
  const signal = until ? AbortSignal.any([bridge.signal, until]) : bridge.signal;
  const { label } = roomPlace(room);
  const cursors = cursorsOf(bridge);
  let cursor = await cursorOf(bridge, room, signal);
  cursors.set(room, cursor);

  const isRelayed = ({ from, redacted }: Message): boolean => from !== bridge.did && !redacted;
  let page: RoomPage | undefined;
  let readAt = 0;
  let hasStartedOver = false;
  let isFailing = false;
  const messages = client.rooms.follow(room, {
    since: cursor.seq,
    resume: cursor,
    signal,
    onPage(next) {
      page = next;
      readAt = performance.now();
      isFailing = false;
    },
    onLoss(loss) {
      hasStartedOver ||= loss.count === undefined;
      report(loss.message);
      onLoss?.();
    },
    onError(error) {
      if (!isFailing) report(`failed to read ${label}, and will try again`, error);
      isFailing = true;
    },
  });

  bridge.spawn(async () => {
    for await (const message of messages) {
      const { seq } = message;
      const generation = page?.generation;
      const isNewEpoch = hasStartedOver || generation !== cursor.generation;
      const epoch = isNewEpoch ? Math.max(cursor.epoch + 1, generation ?? 0) : cursor.epoch;
      hasStartedOver = false;
      if (isRelayed(message)) {
        const isLatest = page?.messages.findLast(isRelayed) === message;
        const delivery = { room, message, epoch, id: `${room}-e${epoch}-${seq}`, isLatest, readAt };
        await retry(bridge, `to relay ${label}/${seq}`, async () => deliver(delivery));
      }
      cursor = { seq, epoch, generation, timeline: page?.timeline, last: landmarkOf(message) };
      if (!until?.aborted) cursors.set(room, cursor);
    }
  });
}

const landmarkOf = ({ seq, ts, from }: Message): Landmark => ({ seq, ts, from });

function atHead({ lastSeq, generation, timeline, messages: [last] }: RoomPage): SavedCursor {
  return { seq: lastSeq, epoch: generation ?? 0, generation, timeline, last: last && landmarkOf(last) };
}
