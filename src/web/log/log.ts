import type { Resume } from "../../client/core/cursor.ts";
import { Follower } from "../../client/core/follow.ts";
import { type ReadOptions, type RoomPage, readView, toPage } from "../../client/core/pages.ts";
import type { Filter } from "../../protocol/filter.ts";
import { isEphemeral } from "../../protocol/names.ts";
import { MAX_LIMIT, type RoomViewJson } from "../../protocol/wire.ts";
import { createPacers, follow, type Pacers, RATES, type Turn } from "../api/follow.ts";
import { transport } from "../api/http.ts";
import { Cell } from "../state/cell.ts";
import { type Message, messagesOf } from "./message.ts";

const FIRST_PAGE = 50;
/** Only this many messages are in the document at once, however many are loaded. */
const MAX_DRAWN = 240;
const SCROLL_STEP = 40;
const MAX_LOADED = 20_000;
/** Further behind than this, the log skips to the newest messages, to save read budget. */
const MAX_BEHIND = 1000;

const historyPacers = createPacers(RATES.history);

type Page = RoomPage & { view: RoomViewJson };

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

export class Log extends Cell<LogState> {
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

  /** Shows the message `seq` among its neighbours, or else the newest. */
  open(seq?: number): void {
    const { messages, live } = this.value;
    const index = messages.findIndex((message) => message.seq === seq);
    if (seq === undefined && live) this.#change({ heldAt: undefined, target: undefined });
    else if (seq === undefined || index === -1) this.#load(undefined, seq);
    else this.#change({ heldAt: this.#seqAt(index + MAX_DRAWN / 2), target: { seq } });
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

  readonly #read = async (options: ReadOptions): Promise<Page> => {
    // A long search returns at its first match, which is shown at once. Scrolling asks for more.
    const view = await readView(transport, this.#room, options, 1);
    return { ...toPage(this.#room, view, options.since), view };
  };

  #load(pacers: Pacers | undefined, seq?: number): void {
    this.close();
    this.#loading = new AbortController();
    this.#isPaging = true;
    void follow(pacers, this.#loading.signal, async ({ signal }) => {
      const options = { ...this.#filter, limit: FIRST_PAGE, signal };
      let page = await this.#read({ ...options, before: seq && seq + FIRST_PAGE / 2 });
      // If the message and its neighbours are gone, show the oldest that are still stored.
      if (page.messages.length === 0 && seq) page = await this.#read({ ...options, since: 0 });
      const { view, timeline, generation } = page;
      const { head_seq: head, oldest_seq: oldest, first_seq: first } = view;
      const messages = messagesOf(page);
      const cursor = (seq && messages.at(-1)?.seq) || head;
      const hasOlder = view.older === undefined ? (first ?? 0) > (oldest ?? 0) : view.older !== null;
      const place = seq ? { heldAt: cursor, target: { seq } } : {};
      this.#isPaging = false;
      this.#resume = { timeline, generation };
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

  #loadPage(read: (turn: Turn) => Promise<void>): void {
    if (this.#isPaging || !this.value.loaded) return;
    this.#isPaging = true;
    void follow(historyPacers, this.#loading.signal, async (turn) => {
      await read(turn);
      this.#isPaging = false;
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
    this.#stopListening();
    this.#change({ cursor: messages.at(-1)?.seq, lost: 0 });
  }

  /** Reads on from the cursor. @returns nothing if the room has started over, in which case the log reloads. */
  async #readNewer({ waitSeconds, wasCutOff, signal }: Turn): Promise<Page | undefined> {
    const { cursor: since, messages } = this.value;
    // Checking the last message costs a read, and is needed only if the server may have restarted.
    const resume = { ...this.#resume, last: wasCutOff ? messages.at(-1) : undefined };
    const follower = new Follower({ read: this.#read }, { ...this.#filter, since, resume });
    const { loss, ...page } = await follower.next({ waitSeconds, signal });
    if (!loss || loss.count) return { ...page, lost: loss?.count ?? 0 };
    this.#change({ wasReset: true });
    this.#load(this.#livePacers);
    return undefined;
  }

  async #loadNewer(turn: Turn): Promise<void> {
    const page = await this.#readNewer({ ...turn, waitSeconds: 0 });
    if (page) this.#append(page);
    if (page?.remaining === 0) this.#listen();
  }

  #listen(): void {
    this.#listening = new AbortController();
    this.#change({ live: true });
    void follow(this.#livePacers, this.#listening.signal, async (turn) => {
      const page = await this.#readNewer(turn);
      if (!page) return;
      const { heldAt, messages } = this.value;
      const isFarBehind = page.remaining > MAX_BEHIND;
      if (isFarBehind && heldAt === undefined) this.#load(this.#livePacers);
      else if (heldAt !== undefined && (isFarBehind || messages.length >= MAX_LOADED)) this.#stopListening();
      else this.#append(page);
    });
  }

  #stopListening(): void {
    this.#listening.abort();
    this.#change({ live: false });
  }

  #append(page: Page): void {
    const { lastSeq: cursor, timeline, generation } = page;
    const { head_seq: head, oldest_seq: oldest } = page.view;
    this.#resume = { timeline, generation };
    const { heldAt, hasOlder } = this.value;
    const arrived = messagesOf(page);
    const lost = this.value.lost + page.lost;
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
