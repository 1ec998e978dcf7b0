import { type Reset, TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { MAX_WATCH_TARGETS, type NoteJson } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import { resetFor, rewind } from "../../rules/operator/restore.ts";
import { badField } from "../../rules/refusals.ts";
import { noteId } from "../../rules/rows.ts";
import type { Query } from "../http/target.ts";
import { noteJson, revOf } from "../notes/view.ts";
import { readInteger, readLimit, readTimeline } from "../parameters/lenient.ts";
import { badValue } from "../parameters/strict.ts";
import { cutToFit, describePage, type RoomView, renderJson } from "../rooms/view.ts";
import type { Service } from "../service.ts";

/** The size limit for all rooms of one reply, unless `max_bytes` is lower. */
const MAX_REPLY_BYTES = 1024 * 1024;

const TARGETS = {
  r: { pattern: /^([^:/]+)(?::(\d{1,15}))?$/, form: "<room>:<seq>" },
  kv: { pattern: /^([^:/]+\/[^:/]+)(?::(\d{1,15}))?$/, form: "<ns>/<key>:<rev>" },
};

export interface Target {
  list: keyof typeof TARGETS;
  /** A room's name, or `<ns>/<key>`. */
  path: string;
  /** A `seq` or a `rev`. Without one, the first look sets it to now. */
  cursor: number | undefined;
  /** When the note's lease ends, as of the last look. */
  expiresAt?: number | null | undefined;
}

export interface News {
  rooms: RoomView[];
  notes: NoteJson[];
}

export const NO_NEWS: News = { rooms: [], notes: [] };

/** The targets of one `/watch` request. Looking for news moves their cursors past it. */
export class Watch {
  /** By channel, in the order of the URL. */
  readonly targets = new Map<string, Target>();
  /** The timeline that the cursors are from, as of the last look. */
  timeline: string;
  readonly #service: Service;
  readonly #limit: number;
  readonly #maxBytes: number;

  static parse(query: Query, service: Service): Watch {
    const timeline = readTimeline(query) ?? service.store.timeline.id;
    const limit = readLimit(query);
    const maxBytes = Math.min(MAX_REPLY_BYTES, readInteger(query, "max_bytes") ?? MAX_REPLY_BYTES);
    const watch = new Watch(service, timeline, limit, maxBytes);
    watch.#addTargets("r", query);
    watch.#addTargets("kv", query);
    if (watch.targets.size === 0) {
      throw badField("r", "name a target, as in", `/watch?r=${TARGETS.r.form}&kv=${TARGETS.kv.form}`);
    }
    return watch;
  }

  private constructor(service: Service, timeline: string, limit: number, maxBytes: number) {
    this.#service = service;
    this.timeline = timeline;
    this.#limit = limit;
    this.#maxBytes = maxBytes;
  }

  copy(): Watch {
    const copy = new Watch(this.#service, this.timeline, this.#limit, this.#maxBytes);
    for (const [channel, target] of this.targets) copy.targets.set(channel, { ...target });
    return copy;
  }

  /** Equal for two watches that would find the same news. */
  get key(): string {
    return `${this.cursors} ${this.#limit} ${this.#maxBytes}`;
  }

  /** When the earliest lease ends, as of the last look. That causes no commit, so a waiter needs an alarm. */
  get nextExpiry(): number {
    return Math.min(
      ...[...this.targets.values()].map(({ expiresAt }) => expiresAt ?? Number.POSITIVE_INFINITY),
    );
  }

  get channels(): string[] {
    return [...this.targets.keys()];
  }

  get cursors(): string {
    const lists = Object.keys(TARGETS).flatMap((list) => {
      const targets = [...this.targets.values()].filter((target) => target.list === list);
      return targets.length > 0 ? `${list}=${targets.map(({ path, cursor }) => `${path}:${cursor}`)}` : [];
    });
    return [...lists, `${TIMELINE_PARAMETER}=${this.timeline}`].join("&");
  }

  async fillMissingCursors(): Promise<void> {
    const { store } = this.#service;
    for (const target of this.targets.values()) {
      const [name = "", key] = target.path.split("/");
      target.cursor ??=
        key === undefined
          ? (await store.readRoom(name, { limit: 0 })).room.head
          : revOf(await store.readNote(name, key));
    }
  }

  async look(channels: readonly string[]): Promise<News | undefined> {
    const { store } = this.#service;
    const news: News = { rooms: [], notes: [] };
    const changedRooms: [string, Target, Reset | undefined][] = [];
    const { timeline } = store;
    // A reply has one timeline for all its cursors, so they move to a new one together.
    for (const channel of timeline.id === this.timeline ? channels : this.channels) {
      const target = this.targets.get(channel) as Target;
      const reset = target.cursor === undefined ? undefined : resetFor(timeline, this.timeline);
      if (target.list === "r") {
        const { room } = await store.readRoom(channel, { limit: 0 });
        target.cursor ??= room.head;
        if (reset) target.cursor = rewind(room, target.cursor, reset);
        if (reset || target.cursor !== room.head) changedRooms.push([channel, target, reset]);
        continue;
      }
      const [ns = "", key = ""] = target.path.split("/");
      const read = await store.readNote(ns, key);
      // Another store can have another value at the same revision.
      if (reset === "replaced" || (target.cursor ?? revOf(read)) !== revOf(read))
        news.notes.push(noteJson(ns, key, read));
      target.cursor = revOf(read);
      target.expiresAt = read?.note.expiresAt;
    }
    this.timeline = timeline.id;
    for (const [name, target, reset] of changedRooms) {
      const page = await store.readRoom(name, { since: target.cursor, limit: this.#limit });
      const share = this.#maxBytes / changedRooms.length;
      const view = cutToFit(
        { ...describePage(name, page, target.cursor), reset },
        true,
        (cut) => renderJson(cut).length <= share,
      );
      target.cursor = view.lastSeq;
      news.rooms.push(view);
    }
    return news.rooms.length + news.notes.length > 0 ? news : undefined;
  }

  #addTargets(list: Target["list"], query: Query): void {
    const { pattern, form } = TARGETS[list];
    for (const entry of (query.get(list) ?? "").split(",").filter(Boolean)) {
      const [, path, cursor] = pattern.exec(entry) ?? [];
      if (path === undefined) throw badValue(list, entry, `${form}, with or without the cursor`);
      const [name = "", key] = path.split("/").map(checkName);
      this.targets.set(key === undefined ? name : noteId(name, key), {
        list,
        path,
        cursor: cursor ? Number(cursor) : undefined,
      });
      if (this.targets.size > MAX_WATCH_TARGETS) {
        throw badField(list, `a watch takes at most ${MAX_WATCH_TARGETS} targets. Split it in two.`);
      }
    }
  }
}
