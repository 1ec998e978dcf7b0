import type { Resume } from "../../client/core/cursor.ts";
import { Follower } from "../../client/core/follow.ts";
import { type ReadOptions, type RoomPage, readView, toPage } from "../../client/core/pages.ts";
import type { Filter } from "../../protocol/filter.ts";
import { MAX_LIMIT, type RoomViewJson, type StandingJson } from "../../protocol/wire.ts";
import { createPacers, follow, type Pacers, RATES, type Turn } from "../api/follow.ts";
import { transport } from "../api/http.ts";
import { Cell } from "../state/cell.ts";
import { type Message, messagesOf } from "./message.ts";

const FIRST_PAGE = 50;
/** What is loaded when the log opens at a message. */
const AROUND = { before: 50, limit: 150 };
/** Only this many messages are in the document at once, however many are loaded. */
const MAX_DRAWN = 240;
const SCROLL_STEP = 40;
const MAX_LOADED = 20_000;
/** Further behind than this, the log skips to the newest messages, to save read budget. */
const MAX_BEHIND = 1000;

const historyPacers = createPacers(RATES.history);

type Page = RoomPage & { view: RoomViewJson };

/** A message to scroll to. A `link` is centred and highlighted, and a `place` is where the reader left off. */
export interface Target {
  seq: number;
  kind: "link" | "place";
}

export interface LogState {
  loaded: boolean;
  /** Consecutive messages of the room, or consecutive matches of the filter, oldest first. */
  messages: readonly Message[];
  hasOlder: boolean;
  /** The seq up to which the room has been read. */
  cursor: number;
  /** Whether new messages are being added. If not, later ones load as the reader scrolls down. */
  live: boolean;
  /** The seq of the last message to draw. If undefined, the view follows the newest message. */
  heldAt?: number;
  /** A new object asks for it to be scrolled into view. */
  target?: Target | undefined;
  /** How many messages after the last loaded one left the server unread. */
  lost: number;
  /** Whether the server's data was restored or replaced while the room was open. */
  wasReset: boolean;
  head: number;
  oldest: number | null;
  standing?: StandingJson | undefined;
}

const EMPTY: LogState = {
  loaded: false,
  messages: [],
  hasOlder: false,
  cursor: 0,
  live: false,
  lost: 0,
  wasReset: false,
  head: 0,
  oldest: null,
};

/** The indexes of the messages to draw, with `end` just past the last. */
export function drawnRange({ messages, heldAt }: LogState): { start: number; end: number } {
  const held =
    heldAt === undefined ? messages.length : messages.findLastIndex(({ seq }) => seq <= heldAt) + 1;
  const end = Math.min(messages.length, Math.max(held, MAX_DRAWN));
  return { start: Math.max(0, end - MAX_DRAWN), end };
}

/** The part of a room that the page has loaded. It adds what arrives, and drops what the server no longer has. */
export class Log extends Cell<LogState> {
  /** The seq of the first message on screen, which the view keeps up to date. */
  topSeq: number | undefined;
  readonly #room: string;
  readonly #filter: Filter;
  /** Kept across reloads, because a flood forces many and each would otherwise get a new burst. */
  readonly #livePacers = createPacers(RATES.room);
  #loading = new AbortController();
  #listening = new AbortController();
  #isPaging = false;
  /** The timeline and generation that the cursor belongs to. */
  #resume: Resume = {};

  constructor(room: string, filter: Filter) {
    super(EMPTY);
    this.#room = room;
    this.#filter = { ...filter, q: filter.q || undefined };
  }

  /** Shows a message among its neighbours, or else the newest. */
  open(target?: Target): void {
    const { messages, live } = this.value;
    const index = messages.findIndex(({ seq }) => seq === target?.seq);
    if (!target && live) this.#change({ heldAt: undefined, target });
    else if (index === -1) this.#load(undefined, target?.seq, target);
    else this.#change({ heldAt: this.#seqAt(index + MAX_DRAWN / 2), target });
  }

  close(): void {
    this.#loading.abort();
    this.#listening.abort();
  }

  hold(): void {
    if (this.value.heldAt === undefined) this.#change({ heldAt: this.value.cursor });
  }

  extendUp(): void {
    const { start, end } = drawnRange(this.value);
    if (start > 0) this.#change({ heldAt: this.#seqAt(end - 1 - Math.min(start, SCROLL_STEP)) });
    else if (this.value.hasOlder) this.#loadPage((turn) => this.#loadOlder(turn));
  }

  extendDown(isAtEnd: boolean): void {
    const { messages, live, heldAt } = this.value;
    const { end } = drawnRange(this.value);
    if (end < messages.length) this.#change({ heldAt: this.#seqAt(end - 1 + SCROLL_STEP) });
    else if (!live) this.#loadPage((turn) => this.#loadNewer(turn));
    else if (isAtEnd && heldAt !== undefined) this.#change({ heldAt: undefined });
  }

  #change(changes: Partial<LogState>): void {
    this.set({ ...this.value, ...changes });
  }

  #seqAt(index: number): number | undefined {
    const { messages } = this.value;
    return (messages[index] ?? messages.at(-1))?.seq;
  }

  /** A read that waits also ends when the room's standing is no longer the one on screen. */
  readonly #read = async (options: ReadOptions): Promise<Page> => {
    const standing = this.value.standing?.tag ?? "1";
    // A long search returns at its first match, which is shown at once. Scrolling asks for more.
    const view = await readView(transport, this.#room, { ...options, standing }, 1);
    return { ...toPage(this.#room, view, options.since), view };
  };

  /** Replaces all that is loaded with the messages around `seq`, or else with the newest. */
  #load(pacers: Pacers | undefined, seq?: number, target?: Target): void {
    this.close();
    this.#loading = new AbortController();
    this.#isPaging = true;
    if (target) this.#change({ live: false });
    void follow(pacers, this.#loading.signal, async ({ signal }) => {
      const read = (range: ReadOptions): Promise<Page> => this.#read({ ...this.#filter, ...range, signal });
      const since = Math.max(0, (seq ?? 0) - 1 - AROUND.before);
      const around = seq ? await read({ since, limit: AROUND.limit }) : undefined;
      const page = around?.messages.length ? around : await read({ limit: FIRST_PAGE });
      const { view, timeline, generation } = page;
      const { head_seq: head, oldest_seq: oldest, first_seq: first, older, standing } = view;
      const cursor = page === around ? page.lastSeq : head;
      const startsAt = page === around ? since + 1 : (first ?? 0);
      const isHeld = page === around && (target?.kind === "link" || (seq ?? 0) <= head);
      this.#isPaging = false;
      this.#resume = { timeline, generation };
      this.set({
        loaded: true,
        messages: messagesOf(page),
        hasOlder: older === undefined ? startsAt > (oldest ?? 0) : older !== null,
        cursor,
        live: cursor >= head,
        heldAt: isHeld ? cursor : undefined,
        target: isHeld || target?.kind === "link" ? target : undefined,
        lost: 0,
        wasReset: this.value.wasReset,
        head,
        oldest,
        standing,
      });
      this.#listen(this.value.live);
      return "done";
    });
  }

  #loadPage(read: (turn: Turn) => Promise<void>): void {
    if (this.#isPaging || !this.value.loaded) return;
    this.#isPaging = true;
    void follow(historyPacers, this.#loading.signal, async (turn) => {
      await read(turn);
      // A reload that began meanwhile has taken over.
      if (!turn.signal.aborted) this.#isPaging = false;
      return "done";
    });
  }

  async #loadOlder({ signal }: Turn): Promise<void> {
    const start = (): number => this.#seqAt(0) ?? this.value.cursor + 1;
    const before = start();
    const page = await this.#read({ ...this.#filter, before, limit: MAX_LIMIT, signal });
    // The oldest loaded messages were dropped during the request, so adding this page would leave a hole.
    if (before !== start()) return;
    const all = [...messagesOf(page), ...this.value.messages];
    const messages = all.slice(0, MAX_LOADED);
    this.#change({ messages, hasOlder: !!page.view.older, oldest: page.view.oldest_seq });
    if (all.length <= MAX_LOADED) return;
    this.#listen(false);
    this.#change({ cursor: messages.at(-1)?.seq, lost: 0 });
  }

  async #loadNewer(turn: Turn): Promise<void> {
    const page = await this.#readOn(this.value.cursor, this.#filter, { ...turn, waitSeconds: 0 });
    if (page) this.#append(page);
    if (page?.remaining === 0) this.#listen(true);
  }

  /** Waits for news. A log that is not live adds no messages, but still learns of the head and of removals. */
  #listen(live: boolean): void {
    this.#listening.abort();
    this.#listening = new AbortController();
    this.#change({ live });
    void follow(this.#livePacers, this.#listening.signal, async (turn) => {
      const { cursor, head } = this.value;
      const page = await this.#readOn(live ? cursor : head, live ? this.#filter : {}, turn);
      if (!page || !live) return;
      const { heldAt, messages } = this.value;
      const isFarBehind = page.remaining > MAX_BEHIND;
      if (isFarBehind && heldAt === undefined) this.#load(this.#livePacers);
      else if (heldAt !== undefined && (isFarBehind || messages.length >= MAX_LOADED)) this.#listen(false);
      else this.#append(page);
    });
  }

  /** @returns nothing if what is loaded can no longer be trusted, in which case the log reloads. */
  async #readOn(since: number, filter: Filter, turn: Turn): Promise<Page | undefined> {
    const { waitSeconds, wasCutOff, signal } = turn;
    // Checking the last message costs a read, and is needed only if the server may have restarted.
    const resume = { ...this.#resume, last: wasCutOff ? this.value.messages.at(-1) : undefined };
    const follower = new Follower({ read: this.#read }, { ...filter, since, resume });
    const { loss, ...page } = await follower.next({ waitSeconds, signal });
    const { heldAt, standing, target } = this.value;
    if (loss && !loss.count) {
      this.#change({ wasReset: true });
      this.#load(this.#livePacers);
    } else if ((page.view.standing?.redactions ?? 0) > (standing?.redactions ?? 0)) {
      // The server says only that something was redacted. The same target does not make the view scroll.
      this.#load(undefined, heldAt && (this.topSeq ?? heldAt), target);
    } else {
      this.#learn(page);
      return { ...page, lost: loss?.count ?? 0 };
    }
    return undefined;
  }

  /** Drops the messages that have expired, or were trimmed or deleted with their room. */
  #learn({ timeline, generation, view: { head_seq: head, oldest_seq: oldest, standing } }: Page): void {
    this.#resume = { timeline, generation };
    const { messages, hasOlder } = this.value;
    const firstStored = oldest ?? head + 1;
    const hasGone = (messages[0]?.seq ?? firstStored) < firstStored;
    const kept = hasGone ? messages.filter(({ seq }) => seq >= firstStored) : messages;
    this.#change({ messages: kept, hasOlder: hasOlder && !hasGone, head, oldest, standing });
  }

  #append(page: Page): void {
    const arrived = messagesOf(page);
    const lost = this.value.lost + page.lost;
    if (arrived[0]) arrived[0].lostBefore = lost;
    const messages = arrived.length > 0 ? [...this.value.messages, ...arrived] : this.value.messages;
    const isOverfull = messages.length > MAX_LOADED;
    this.#change({
      messages: isOverfull ? messages.slice(-MAX_LOADED) : messages,
      hasOlder: this.value.hasOlder || isOverfull,
      lost: arrived.length > 0 ? 0 : lost,
      cursor: page.lastSeq,
    });
  }
}
