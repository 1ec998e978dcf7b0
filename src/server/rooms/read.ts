import type { Filter } from "../../protocol/filter.ts";
import { isPrivate } from "../../protocol/names.ts";
import { TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { checkName } from "../../rules/checks.ts";
import { resetFor, rewind } from "../../rules/operator/restore.ts";
import type { Selection } from "../../rules/rooms/range.ts";
import type { Utf8 } from "../../store/utf8.ts";
import { Body, JSON_TYPE, type Reply, success, TEXT } from "../http/reply.ts";
import { carry, type Query } from "../http/target.ts";
import { notHeldFooter, type Wait } from "../load/waiters.ts";
import {
  ignoredCursors,
  ignoredCursorsLine,
  readInteger,
  readLimit,
  readTimeline,
  readWait,
  wantsCompact,
  wantsJson,
} from "../parameters/lenient.ts";
import type { Call, Service } from "../service.ts";
import { renderCompact } from "./compact.ts";
import { readFilter } from "./record-search.ts";
import { search } from "./search.ts";
import { readStanding, standingChannels } from "./standing.ts";
import { cutToFit, describePage, type RoomView, renderJson, renderText, restoreHint } from "./view.ts";

const CURSOR_KEYS = ["since", "before"];
const HISTORY_KEYS = ["before", "q", "from", "signed", "re", "max_bytes"];

interface History {
  filter: Filter | undefined;
  maxBytes: number | undefined;
  carried: string;
}

export async function readRoom(call: Call, service: Service): Promise<Reply | Wait> {
  const read = new RoomRead(call, service);
  const view = await read.select(read.selection);
  return read.shouldWait(view) ? new RoomWait(read, view) : read.reply(view);
}

class RoomRead {
  readonly name: string;
  readonly selection: Selection;
  readonly seconds: number;
  /** The tag of the standing that the reader knows, if it has asked for the standing. */
  readonly knownStanding: string | undefined;
  readonly #call: Call;
  readonly #service: Service;
  readonly #history: History | undefined;
  readonly #json: boolean;
  readonly #isCompact: boolean;
  readonly #ignored: string[];
  /** The timeline that `since` is from. */
  readonly #timeline: string;
  readonly #wantsTimeline: boolean;
  /** The time of the last restore, if there was one and the reader has not said which timeline it is from. */
  readonly #restoredAt: number | undefined;

  constructor(call: Call, service: Service) {
    const { query } = call;
    this.name = checkName(call.params.room);
    this.selection = {
      since: readInteger(query, "since"),
      before: readInteger(query, "before"),
      limit: readLimit(query),
    };
    this.seconds = readWait(query, service.settings);
    this.#call = call;
    this.#service = service;
    this.#history = readHistory(query, this.selection);
    this.#json = wantsJson(query);
    this.knownStanding = (this.#json && query.get("standing")) || undefined;
    this.#isCompact = wantsCompact(query);
    this.#ignored = ignoredCursors(query, CURSOR_KEYS);
    const given = readTimeline(query);
    const { id, restore } = service.store.timeline;
    this.#timeline = given ?? id;
    this.#wantsTimeline = query.has(TIMELINE_PARAMETER);
    this.#restoredAt = given === undefined ? restore?.at : undefined;
  }

  select(selection: Selection): Promise<RoomView> {
    const reading = this.#readOnTimeline(selection);
    if (!this.knownStanding) return reading;
    return reading.then(async (view) => ({
      ...view,
      standing: await readStanding(this.#service.store, this.name, view.room),
      version: undefined,
    }));
  }

  async #readOnTimeline(selection: Selection): Promise<RoomView> {
    const view = await this.#read(selection);
    const reset = resetFor(this.#service.store.timeline, this.#timeline);
    if (!reset || selection.since === undefined) return view;
    const rewound = await this.#read({ ...selection, since: rewind(view.room, selection.since, reset) });
    // Without a version, the reply is not shared with readers whose cursors were right.
    return { ...rewound, reset, version: undefined };
  }

  async #read(selection: Selection): Promise<RoomView> {
    const { name } = this;
    const history = this.#history;
    const { store } = this.#service;
    const { since, before } = selection;
    if (!history) return describePage(name, await store.readRoom(name, selection), since);
    const links = { carried: history.carried, stop: since === undefined ? undefined : before };
    if (history.filter)
      return { ...(await search(this.#call, this.#service, name, selection, history.filter)), ...links };
    const page = await store.readRoom(name, selection);
    const older = page.range.first > page.room.oldestSeq ? page.range.first : null;
    return { ...describePage(name, page, since), ...links, older: since === undefined ? older : undefined };
  }

  /** A search takes its caller's slots, and `max_bytes` counts its caller's footer, so those are not shared. */
  get waitKey(): string | undefined {
    return this.#history ? undefined : `${this.#call.url} ${this.#timeline}`;
  }

  shouldWait(view: RoomView): boolean {
    const { before = Number.POSITIVE_INFINITY } = this.selection;
    return this.seconds > 0 && before > view.room.head + 1 && this.isQuiet(view);
  }

  /** Whether there is nothing to tell the reader. A cursor past the head is news, since it must be corrected. */
  isQuiet({ records, lost, room, isPartial, reset, standing }: RoomView): boolean {
    if (standing?.tag !== this.knownStanding) return false;
    const { since } = this.selection;
    return (
      since !== undefined && records.length === 0 && lost === 0 && !isPartial && !reset && since <= room.head
    );
  }

  reply(view: RoomView): Reply {
    const { since, limit } = this.selection;
    const { prefix, warning } = this.#call;
    if (this.#history) {
      const space = (this.#history.maxBytes ?? Number.POSITIVE_INFINITY) - (this.#json ? 0 : warning.length);
      const fitting = cutToFit(view, since !== undefined, (cut) => this.#render(cut).length <= space);
      return this.#success(new Body(this.#render(fitting)));
    }
    if (view.version === undefined || this.#ignored.length > 0 || this.#isCompact || this.#restoreHint(view))
      return this.#success(new Body(this.#render(view)));
    // Identical reads of the same room version, such as all waiters of a commit, share one body.
    const behind = since === undefined ? "" : view.room.head - since;
    const form = this.#json ? "j" : this.#wantsTimeline ? "l" : "t";
    const key = `${this.name} ${form}${limit} ${behind}${prefix}`;
    return this.#success(this.#service.bodies.get(key, () => this.#render(view), view.version));
  }

  quietReply(view: RoomView, notHeld: string | undefined): Reply {
    const extra = this.#json ? `,"wait_held":${!notHeld}` : notHeldFooter(notHeld, this.seconds);
    return this.#success(new Body(this.#render(view, extra)));
  }

  #render(view: RoomView, extra = ""): Utf8 {
    const ignored = this.#ignored;
    if (!this.#json) {
      const footers = this.#restoreHint(view) + ignoredCursorsLine(ignored) + extra;
      if (this.#isCompact) return renderCompact(view, this.#call, footers);
      return renderText(view, this.#call.prefix, footers, this.#wantsTimeline);
    }
    return renderJson(view, ignored.length === 0 ? extra : `${extra},"ignored":${JSON.stringify(ignored)}`);
  }

  #restoreHint(view: RoomView): string {
    const { since = 0 } = this.selection;
    if (this.#json || this.#restoredAt === undefined || view.reset || since <= view.room.restoredHead)
      return "";
    return restoreHint(view, this.#call.prefix, this.#restoredAt);
  }

  #success(body: Body): Reply {
    const caching = this.seconds > 0 || this.knownStanding || isPrivate(this.name) ? "never" : "edge";
    return success(this.#json ? JSON_TYPE : TEXT, body, caching);
  }
}

class RoomWait implements Wait {
  readonly channels: readonly string[];
  readonly seconds: number;
  readonly key: string | undefined;
  readonly #read: RoomRead;
  #view: RoomView;

  constructor(read: RoomRead, view: RoomView) {
    this.channels = read.knownStanding ? [read.name, ...standingChannels(read.name)] : [read.name];
    this.seconds = read.seconds;
    this.key = read.waitKey;
    this.#read = read;
    this.#view = view;
  }

  async look(): Promise<Reply | undefined> {
    const { before, limit } = this.#read.selection;
    // Continuing from `lastSeq` keeps a filtered wait from searching a record twice.
    const view = await this.#read.select({ since: this.#view.lastSeq, before, limit });
    if (!this.#read.isQuiet(view)) return this.#read.reply(view);
    this.#view = view;
    return undefined;
  }

  giveUp(notHeld?: string): Reply {
    return this.#read.quietReply(this.#view, notHeld);
  }
}

function readHistory(query: Query, { since, before }: Selection): History | undefined {
  if (query.size === 0 || !HISTORY_KEYS.some((key) => query.has(key))) return undefined;
  const filter = readFilter(query);
  // Forwards, `before` is the end of the range and is kept. Backwards, it is the cursor and is replaced.
  const carried = carry(query, [
    ...HISTORY_KEYS.filter((key) => key !== "before" || since !== undefined),
    "limit",
  ]);
  const history = {
    filter,
    maxBytes: readInteger(query, "max_bytes"),
    carried,
  };
  return (history.filter ?? history.maxBytes ?? before) === undefined ? undefined : history;
}
