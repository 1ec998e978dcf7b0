import type { Filter } from "../../protocol/filter.ts";
import { isEphemeral } from "../../protocol/names.ts";
import { finishSearch } from "../../protocol/partial.ts";
import { MAX_LIMIT, type RoomViewJson } from "../../protocol/wire.ts";
import { follow } from "../api/follow.ts";
import { requestJson } from "../api/http.ts";
import { AT_ONCE, createPace, PACES, type Pace } from "../api/pace.ts";
import { Cell } from "../state/cell.ts";
import { type Message, messagesOf } from "./message.ts";

const FIRST_PAGE = 50;
/** Only this many messages are in the document at once, however many are loaded. */
const MAX_DRAWN = 240;
const SCROLL_STEP = 40;
const MAX_LOADED = 20_000;
/** Further behind than this, the log skips to the newest messages, to save read budget. */
const MAX_BEHIND = 1000;

const historyPace = createPace(PACES.history);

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
  heldAt?: number | undefined;
  /** The message of a permalink. A new object asks for it to be scrolled into view. */
  target?: { seq: number } | undefined;
  /** How many messages after the last loaded one left the server unread. */
  lost: number;
  /** Whether the server's data was restored or replaced while the room was open. */
  wasReset: boolean;
  head: number;
  oldest: number | null;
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

/** What a reader has loaded of one room under one filter, and where they are in it. */
export class Log extends Cell<LogState> {
  readonly #room: string;
  readonly #filter: Filter;
  /** Kept across reloads, because a flood forces many and each would otherwise get a new burst. */
  readonly #livePace = createPace(PACES.room);
  #loading = new AbortController();
  #listening = new AbortController();
  #isPaging = false;
  /** The timeline that the stretch is from. */
  #timeline: string | undefined;

  constructor(room: string, filter: Filter) {
    super(EMPTY);
    this.#room = room;
    this.#filter = filter;
  }

  /** Shows the message `seq` among its neighbours, or else the newest. */
  open(seq?: number): void {
    const { messages, live } = this.value;
    const index = messages.findIndex((message) => message.seq === seq);
    if (seq === undefined && live) this.#change({ heldAt: undefined, target: undefined });
    else if (seq === undefined || index === -1) this.#load(AT_ONCE, seq);
    else this.#change({ heldAt: this.#seqAt(index + MAX_DRAWN / 2), target: { seq } });
  }

  close(): void {
    this.#loading.abort();
    this.#listening.abort();
  }

  /** Called when the reader scrolls up from the end. */
  hold(): void {
    if (this.value.heldAt === undefined) this.#change({ heldAt: this.value.cursor });
  }

  /** Called when the reader nears the first message drawn. */
  extendUp(): void {
    const { start, end } = drawnRange(this.value);
    if (start > 0) this.#change({ heldAt: this.#seqAt(end - 1 - Math.min(start, SCROLL_STEP)) });
    else if (this.value.hasOlder) this.#page((signal) => this.#readOlder(signal));
  }

  /** Called when the reader nears or reaches the last message drawn. */
  extendDown(isAtEnd: boolean): void {
    const { messages, live, heldAt } = this.value;
    const { end } = drawnRange(this.value);
    if (end < messages.length) this.#change({ heldAt: this.#seqAt(end - 1 + SCROLL_STEP) });
    else if (!live) this.#page((signal) => this.#readNewer(signal));
    else if (isAtEnd && heldAt !== undefined) this.#change({ heldAt: undefined });
  }

  #change(changes: Partial<LogState>): void {
    this.set({ ...this.value, ...changes });
  }

  #seqAt(index: number): number | undefined {
    const { messages } = this.value;
    return (messages[index] ?? messages.at(-1))?.seq;
  }

  async #read(
    selection: Record<string, number | string | undefined>,
    signal: AbortSignal,
  ): Promise<RoomViewJson> {
    const { q, from, signed, re } = this.#filter;
    const filter = { q: q || undefined, from, signed: signed ? 1 : undefined, re };
    const query = { limit: MAX_LIMIT, ...selection, ...filter };
    const read = (rest?: object): Promise<RoomViewJson> =>
      requestJson(`r/${this.#room}`, { query: { ...query, ...rest, limit: query.limit }, signal });
    // The first matches are shown at once, and scrolling asks for more.
    return finishSearch(await read(), 1, read);
  }

  #load(pace: Pace, seq?: number): void {
    this.close();
    this.#loading = new AbortController();
    this.#isPaging = true;
    void follow(pace, this.#loading.signal, async ({ signal }) => {
      let view = await this.#read({ before: seq && seq + FIRST_PAGE / 2, limit: FIRST_PAGE }, signal);
      // If the message and its neighbours are gone, show the oldest that are still stored.
      if (view.count === 0 && seq) view = await this.#read({ since: 0, limit: FIRST_PAGE }, signal);
      const { head_seq: head, oldest_seq: oldest, first_seq: first } = view;
      const messages = messagesOf(view);
      const cursor = (seq && messages.at(-1)?.seq) || head;
      const hasOlder = view.older === undefined ? (first ?? 0) > (oldest ?? 0) : view.older !== null;
      const place = seq ? { heldAt: cursor, target: { seq } } : {};
      this.#isPaging = false;
      this.#timeline = view.timeline;
      this.set({
        ...EMPTY,
        wasReset: this.value.wasReset,
        loaded: true,
        messages,
        hasOlder,
        cursor,
        head,
        oldest,
        ...place,
      });
      if (cursor >= head) this.#listen();
      return "done";
    });
  }

  #page(read: (signal: AbortSignal) => Promise<void>): void {
    if (this.#isPaging || !this.value.loaded) return;
    this.#isPaging = true;
    void follow(historyPace, this.#loading.signal, async ({ signal }) => {
      await read(signal);
      this.#isPaging = false;
      return "done";
    });
  }

  async #readOlder(signal: AbortSignal): Promise<void> {
    const start = (): number => this.#seqAt(0) ?? this.value.cursor + 1;
    const before = start();
    const view = await this.#read({ before }, signal);
    // The oldest loaded messages were dropped during the request, so adding this page would leave a hole.
    if (before !== start()) return;
    const all = [...messagesOf(view), ...this.value.messages];
    const messages = all.slice(0, MAX_LOADED);
    this.#change({ messages, hasOlder: !!view.older, oldest: view.oldest_seq });
    if (all.length <= MAX_LOADED) return;
    this.#stopListening();
    this.#change({ cursor: messages.at(-1)?.seq, lost: 0 });
  }

  async #readNewer(signal: AbortSignal): Promise<void> {
    const view = await this.#read({ since: this.value.cursor, tl: this.#timeline }, signal);
    if (view.reset) return this.#startOver();
    this.#append(view);
    if (view.remaining === 0) this.#listen();
  }

  #listen(): void {
    this.#listening = new AbortController();
    this.#change({ live: true });
    void follow(this.#livePace, this.#listening.signal, async ({ wait, signal }) => {
      const view = await this.#read({ since: this.value.cursor, tl: this.#timeline, wait }, signal);
      const { cursor, heldAt, messages } = this.value;
      const isFarBehind = view.remaining > MAX_BEHIND;
      // A head below the cursor means that the server has lost its data, and its numbers start again.
      if (view.reset || view.head_seq < cursor) this.#startOver();
      else if (isFarBehind && heldAt === undefined) this.#load(this.#livePace);
      else if (heldAt !== undefined && (isFarBehind || messages.length >= MAX_LOADED)) this.#stopListening();
      else this.#append(view);
    });
  }

  #startOver(): void {
    this.#change({ wasReset: true });
    this.#load(this.#livePace);
  }

  #stopListening(): void {
    this.#listening.abort();
    this.#change({ live: false });
  }

  #append(view: RoomViewJson): void {
    const { last_seq: cursor, head_seq: head, oldest_seq: oldest } = view;
    const { heldAt, hasOlder } = this.value;
    const arrived = messagesOf(view);
    const lost = this.value.lost + view.lost;
    if (arrived[0]) arrived[0].lostBefore = lost;
    let messages = arrived.length > 0 ? [...this.value.messages, ...arrived] : this.value.messages;
    // Expired messages are removed from the screen too, unless the reader has scrolled up.
    if (isEphemeral(this.#room) && heldAt === undefined)
      messages = messages.filter(({ seq }) => oldest !== null && seq >= oldest);
    const isOverfull = messages.length > MAX_LOADED;
    this.#change({
      messages: isOverfull ? messages.slice(-MAX_LOADED) : messages,
      hasOlder: hasOlder || isOverfull,
      lost: arrived.length > 0 ? 0 : lost,
      cursor,
      head,
      oldest,
    });
  }
}
