import { pause, roomPlace } from "../../client/internal.ts";
import { TOPICS } from "../../protocol/names.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import type { Bridge } from "../core/bridge.ts";
import { isRetryable } from "../core/posting.ts";
import { Queue } from "../core/queue.ts";
import { MAX_ROOMS } from "../core/relay.ts";
import { retry } from "../core/retry.ts";
import type { Table } from "../core/state.ts";
import { type Portal, TOPIC_NOTICE } from "./portal.ts";

export interface TopicEdit {
  eventId: string;
  topic: string;
  /** The replaced topic, if the homeserver sends it. */
  previous: string | undefined;
}

/** A note's new value (empty if deleted), or an edit from Matrix. */
type Job = { value: string } | TopicEdit;

const SEPARATOR = " | ";
const MAX_WAITING = 16;
const MAX_SEEN_EDITS = 1000;
/** Used only if the server cannot watch notes. */
const POLL_INTERVAL_MS = 30_000;

const withNotice = (value: string): string => (value ? value + SEPARATOR + TOPIC_NOTICE : TOPIC_NOTICE);
const withoutNotice = (topic: string): string =>
  sweepSingleLine(topic.replace(SEPARATOR + TOPIC_NOTICE, "").replace(TOPIC_NOTICE, ""));

/** Keeps `m.room.topic` equal to `/kv/topic/<room>`. If both change at once, the note wins. */
export class Topics {
  readonly #bridge: Bridge;
  readonly #queue: Queue<Job>;
  /** The note value last shown in each Matrix room. */
  readonly #shown: Table<string>;
  readonly #seen: Table<true>;

  constructor(bridge: Bridge, portals: Portal[]) {
    this.#bridge = bridge;
    this.#shown = bridge.state.table("topics", MAX_ROOMS);
    this.#seen = bridge.state.table("topic edits", MAX_SEEN_EDITS);
    this.#queue = new Queue(bridge, {
      name: "topics",
      maxPerKey: MAX_WAITING,
      describe: (room) => `to carry the topic of ${roomPlace(room).label}`,
      run: async (job, room) => {
        const portal = portals.find((each) => each.room === room);
        if (portal) await this.#apply(portal, job);
      },
    });
    const rooms = portals.map(({ room }) => room);
    bridge.spawn(() => retry(bridge, "to follow the topics", () => this.#follow(rooms)));
  }

  /** Queues an edit, unless it is a duplicate. */
  edit(room: string, edit: TopicEdit): void {
    if (this.#seen.get(edit.eventId)) return;
    this.#bridge.state.atomically(() => {
      this.#seen.set(edit.eventId, true);
      this.#queue.push(room, edit);
    });
  }

  async #follow(rooms: string[]): Promise<void> {
    const { client, signal } = this.#bridge;
    const check = async (room: string): Promise<number> => {
      const note = await client.notes.get(TOPICS, room, { signal });
      this.#queue.push(room, { value: note?.value ?? "" });
      return note?.rev ?? 0;
    };
    const notes: Record<string, number> = {};
    for (const room of rooms) notes[`${TOPICS}/${room}`] = await check(room);
    if ((await client.info()).features.includes("watch")) {
      for await (const event of client.watch({ notes, signal }))
        if (event.type === "note") this.#queue.push(event.key, { value: event.note?.value ?? "" });
      return;
    }
    for (;;) {
      for (const room of rooms) {
        await pause(POLL_INTERVAL_MS, signal);
        await check(room);
      }
    }
  }

  async #apply(portal: Portal, job: Job): Promise<void> {
    const { room } = portal;
    const roomId = await portal.opened;
    const shown = this.#shown.get(roomId) ?? "";
    const value = "value" in job ? job.value : await this.#write(room, job, shown);
    // After an edit, this puts back the notice, or the whole topic if the edit was refused.
    const inMatrix = "value" in job ? withNotice(shown) : job.topic;
    if (withNotice(value) !== inMatrix || value !== shown) await portal.setTopic(withNotice(value));
    this.#shown.set(roomId, value);
  }

  /** Writes the note if it still has the value that the user replaced. Returns its current value. */
  async #write(room: string, { topic, previous }: TopicEdit, shown: string): Promise<string> {
    const { client, report, signal } = this.#bridge;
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
    const current = (await client.notes.get(TOPICS, room, { signal }))?.value ?? "";
    if (refusal && current !== value) report(`kept the topic of ${roomPlace(room).label} as it was`, refusal);
    return current;
  }
}
