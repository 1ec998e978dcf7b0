import { type Landmark, type Message, type RoomPage, roomPlace } from "../../client/internal.ts";
import type { Bridge } from "./bridge.ts";
import { persevere } from "./retry.ts";
import type { Table } from "./state.ts";

export interface Delivery {
  room: string;
  message: Message;
  /** The room's generation, or more if a server has lost its data and used a `seq` again. */
  epoch: number;
  /** `<room>-e<epoch>-<seq>`: the same on every retry, and never that of another message. */
  id: string;
  /** Whether no later message that will be delivered has been read yet. */
  isLatest: boolean;
}

export interface RelayOptions {
  /** Ends this relay alone. */
  until?: AbortSignal;
  /** Messages left the room unread. That is reported in any case. */
  onLoss?: () => void;
}

interface Cursor {
  seq: number;
  epoch: number;
  generation: number | undefined;
  timeline: string | undefined;
  last: Landmark | undefined;
}

/** Each is one waiting read, and a server gives an address 64 by default. */
export const MAX_ROOMS = 60;

export function checkRoomCount(rooms: string[]): void {
  if (rooms.length > MAX_ROOMS) throw new Error(`--rooms may name at most ${MAX_ROOMS} rooms. Name fewer.`);
}

const MAX_CURSORS = 1024;
const cursorsOf = ({ state }: Bridge): Table<Cursor> => state.table("cursors", MAX_CURSORS);

/** The next relay of this room starts from its head. */
export function forgetCursor(bridge: Bridge, room: string): void {
  cursorsOf(bridge).delete(room);
}

/** How far a room has been relayed, or else its head. */
export async function cursorOf(bridge: Bridge, room: string, signal: AbortSignal): Promise<Cursor> {
  return cursorsOf(bridge).get(room) ?? atHead(await bridge.client.rooms.read(room, { limit: 1, signal }));
}

/**
 * Hands each message of a room to `deliver`, in order and at least once, leaving out the bridge's own.
 * The first start takes the room from its head; each later one goes on where the last left off.
 *
 * @returns once the place is fixed, so that whatever is written from then on is delivered.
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

  const isCarried = ({ from, redacted }: Message): boolean => from !== bridge.did && !redacted;
  let page: RoomPage | undefined;
  let hasStartedOver = false;
  let isFailing = false;
  const messages = client.rooms.follow(room, {
    since: cursor.seq,
    resume: cursor,
    signal,
    onPage(next) {
      page = next;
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
      const isNewLife = hasStartedOver || generation !== cursor.generation;
      const epoch = isNewLife ? Math.max(cursor.epoch + 1, generation ?? 0) : cursor.epoch;
      hasStartedOver = false;
      if (isCarried(message)) {
        const id = `${room}-e${epoch}-${seq}`;
        const delivery = {
          room,
          message,
          epoch,
          id,
          isLatest: page?.messages.findLast(isCarried) === message,
        };
        await persevere(bridge, `to relay ${label}/${seq}`, async () => deliver(delivery));
      }
      cursor = { seq, epoch, generation, timeline: page?.timeline, last: landmarkOf(message) };
      if (!until?.aborted) cursors.set(room, cursor);
    }
  });
}

const landmarkOf = ({ seq, ts, from }: Message): Landmark => ({ seq, ts, from });

function atHead({ lastSeq, generation, timeline, messages: [last] }: RoomPage): Cursor {
  return { seq: lastSeq, epoch: generation ?? 0, generation, timeline, last: last && landmarkOf(last) };
}
