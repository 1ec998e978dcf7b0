import { type Note, pause, roomPlace } from "../../client/internal.ts";
import { TOPICS } from "../../protocol/names.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { Bridge } from "../core/bridge.ts";
import { isRetryable } from "../core/posting.ts";
import { Queue } from "../core/queue.ts";
import { MAX_ROOMS } from "../core/relay.ts";
import { retry } from "../core/retry.ts";
import { TOPIC_NOTICE } from "./matrix-room.ts";
import type { Portal } from "./portal.ts";

interface TopicEdit {
  eventId: string;
  topic: string;
  /** The replaced topic, if the homeserver sends it. */
  previous: string | undefined;
}

interface Topics {
  /** Queues an edit from Matrix, unless it is a duplicate. */
  edit(room: string, edit: TopicEdit): void;
  /** Shows the note again, as it may have changed while the Matrix room was being upgraded. */
  refresh(room: string): void;
}

/** A note's new value (empty if deleted, null if it must be read), or an edit from Matrix. */
type Job = { value: string | null } | TopicEdit;

const SEPARATOR = " | ";
const MAX_WAITING = 16;
const MAX_SEEN_EDITS = 1000;
/** Used only if the server cannot watch notes. */
const POLL_INTERVAL_MS = 30_000;

/** A body may be too large for a Matrix event, and the note's conditions compare only its line. */
const lineOf = (note: Pick<Note, "value" | "summary"> | null | undefined): string =>
  note?.summary ?? note?.value ?? "";
const withNotice = (value: string): string => (value ? value + SEPARATOR + TOPIC_NOTICE : TOPIC_NOTICE);
const withoutNotice = (topic: string): string =>
  sweepSingleLine(topic.replace(SEPARATOR + TOPIC_NOTICE, "").replace(TOPIC_NOTICE, ""));

/** Keeps `m.room.topic` equal to `/kv/topic/<room>`. If both change at once, the note wins. */
export function syncTopics(bridge: Bridge, portals: Portal[]): Topics {
  const { client, report, signal, state } = bridge;
  /** The note value last shown in each Matrix room. */
  const lastShown = state.table<string>("topics", MAX_ROOMS);
  const once = state.oncePerKey("topic edits", MAX_SEEN_EDITS);
  const queue = new Queue<Job>(bridge, {
    name: "topics",
    maxPerKey: MAX_WAITING,
    describe: (room) => `to carry the topic of ${roomPlace(room).label}`,
    run: apply,
  });
  const rooms = portals.map(({ room }) => room);
  bridge.spawn(() => retry(bridge, "to follow the topics", follow));

  async function follow(): Promise<void> {
    const check = async (room: string): Promise<number> => {
      const note = await client.notes.get(TOPICS, room, { signal });
      queue.push(room, { value: lineOf(note) });
      return note?.rev ?? 0;
    };
    const notes: Record<string, number> = {};
    for (const room of rooms) notes[`${TOPICS}/${room}`] = await check(room);
    if ((await client.info()).features.includes("watch")) {
      for await (const event of client.watch({ notes, signal }))
        if (event.type === "note") queue.push(event.key, { value: lineOf(event.note) });
      return;
    }
    for (;;) {
      for (const room of rooms) {
        await pause(POLL_INTERVAL_MS, signal);
        await check(room);
      }
    }
  }

  async function apply(job: Job, room: string): Promise<void> {
    const portal = portals.find((each) => each.room === room);
    if (!portal) return;
    const roomId = await portal.matrixRoom.opened;
    const shown = lastShown.get(roomId) ?? "";
    const value = "value" in job ? (job.value ?? (await read(room))) : await write(room, job, shown);
    // After an edit, this puts back the notice, or the whole topic if the edit was refused.
    const needsRepair = "value" in job ? job.value === null : job.topic !== withNotice(value);
    if (needsRepair || value !== shown) await portal.setTopic(roomId, withNotice(value));
    lastShown.set(roomId, value);
  }

  async function read(room: string): Promise<string> {
    return lineOf(await client.notes.get(TOPICS, room, { signal }));
  }

  /** Writes the note if it still has the value that the user replaced. Returns its current value. */
  async function write(room: string, { topic, previous }: TopicEdit, shown: string): Promise<string> {
    const value = withoutNotice(topic);
    const replaced = previous === undefined ? shown : withoutNotice(previous);
    const condition = replaced ? { ifEquals: replaced } : { ifAbsent: true };
    let refusal: unknown;
    try {
      if (value) await client.notes.set(TOPICS, room, value, condition);
      else if (replaced) await client.notes.delete(TOPICS, room, { ifEquals: replaced });
    } catch (error) {
      if (isRetryable(error)) throw error;
      refusal = error;
    }
    const current = await read(room);
    if (refusal && current !== value) report(`kept the topic of ${roomPlace(room).label} as it was`, refusal);
    return current;
  }

  return {
    edit: (room, edit) => once(edit.eventId, () => queue.push(room, edit)),
    refresh: (room) => void queue.push(room, { value: null }),
  };
}
