import { formatTimestamp } from "../../protocol/record.ts";
import { compactLines } from "../../protocol/team/compact.ts";
import { EVERYONE } from "../../protocol/team/mentions.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import type { Timeline } from "../../rules/operator/restore.ts";
import { POSITIONS_PER_MS } from "../../rules/team/feed.ts";
import { FEED_CHANNEL, inboxChannel } from "../../store/team/channels.ts";
import type { Inbox } from "../../store/team/reader.ts";
import { toUtf8, type Utf8 } from "../../store/utf8.ts";
import { Body, JSON_TYPE, type Reply, success, TEXT } from "../http/reply.ts";
import { carry } from "../http/target.ts";
import { notHeldFooter, type Wait } from "../load/waiters.ts";
import { readInteger, readLimit, readWait, wantsJson } from "../parameters/lenient.ts";
import { badValue } from "../parameters/strict.ts";
import { readFilter } from "../rooms/record-search.ts";
import { mostThatFit } from "../rooms/view.ts";
import type { Call, Service } from "../service.ts";
import { type FeedFilter, type FeedScan, scanFeed } from "./feed-scan.ts";
import { mayActAs, openInbox } from "./names.ts";
import { checkQueryKeys, formatCursor, parseCursor, readAfter } from "./parameters.ts";

export const FEED_PARAMETERS = [
  "since",
  "after",
  "before",
  "wait",
  "q",
  "from",
  "signed",
  "limit",
  "max_bytes",
  "format",
] as const;
const CARRIED = ["q", "from", "signed", "re", "limit", "max_bytes", "format"];

export function readFeed(call: Call, service: Service): Promise<Reply | Wait> {
  return new FeedRead(call, service, undefined).answer(undefined);
}

export async function readInbox(call: Call, service: Service): Promise<Reply | Wait> {
  const { store } = service;
  const name = checkName(call.params.name);
  // The whole request is checked before anything is acknowledged.
  const read = new FeedRead(call, service, name);
  const done = call.query.get("done");
  if (done === undefined) return read.answer(await openInbox(call, service));
  const through = parseCursor(done, store.timeline, name);
  if (through === undefined)
    throw badValue("done", done, `the cursor of an unfiltered page of /inbox/${name}. Read that again`);
  await store.write({ kind: "visit", name, by: call.caller.tokenName, through }, call.caller.client);
  return read.answer(await store.team.inbox(name));
}

interface Page extends FeedScan {
  /** The position that a reader has reached if the scan did not stop early. */
  end: number;
  unread: number | undefined;
}

/** One parsed request to read the feed or an inbox. */
class FeedRead {
  readonly #call: Call;
  readonly #service: Service;
  readonly #name: string | undefined;
  /** The one in which its positions were read. PostgreSQL can be restored under a request that waits. */
  readonly #timeline: Timeline;
  readonly #filter: FeedFilter | undefined;
  readonly #before: number | undefined;
  readonly #isForwards: boolean;
  /** Whether its pages leave out nothing unread before their cursor, so that acknowledging that loses nothing. */
  readonly #isWholeInbox: boolean;
  #after: number;

  constructor(call: Call, service: Service, name: string | undefined) {
    const { query } = call;
    checkQueryKeys(query, name ? [...FEED_PARAMETERS, "done"] : FEED_PARAMETERS);
    this.#call = call;
    this.#service = service;
    this.#name = name;
    this.#timeline = service.store.timeline;
    const since = this.#readCursor("since");
    const laterThan = readAfter(query, service.clock());
    const filter = readFilter(query);
    this.#filter = laterThan === undefined ? filter : { ...filter, laterThan };
    this.#before = this.#readCursor("before");
    this.#after = Math.max(since ?? 0, (laterThan ?? 0) * POSITIONS_PER_MS);
    this.#isForwards = name !== undefined || since !== undefined || laterThan !== undefined;
    const followsOwnPage = !since || parseCursor(query.get("since") ?? "", this.#timeline, name) === since;
    this.#isWholeInbox = name !== undefined && !this.#filter && this.#before === undefined && followsOwnPage;
  }

  async answer(inbox: Inbox | undefined): Promise<Reply | Wait> {
    const { store, settings } = this.#service;
    const name = this.#name;
    const seconds = this.#isForwards && this.#before === undefined ? readWait(this.#call.query, settings) : 0;
    const isQuiet = ({ entries, isPartial }: Page): boolean => entries.length === 0 && !isPartial;
    let page = await this.#read(inbox);
    if (seconds === 0 || !isQuiet(page)) return this.#reply(page);
    // An inbox's links, a search's slots and the space for a footer all depend on the caller.
    const isSameForAll = name === undefined && !this.#filter && !this.#call.query.has("max_bytes");
    return {
      channels: name === undefined ? [FEED_CHANNEL] : [inboxChannel(name), inboxChannel(EVERYONE)],
      seconds,
      key: isSameForAll ? `${this.#call.url} ${this.#timeline.id}` : undefined,
      look: async () => {
        if (store.timeline.id !== this.#timeline.id) return this.#reply(page);
        this.#after = page.end;
        page = await this.#read(name === undefined ? undefined : await store.team.inbox(name));
        return isQuiet(page) ? undefined : this.#reply(page);
      },
      giveUp: (notHeld) => this.#reply(page, { notHeld, seconds }),
    };
  }

  async #read(inbox: Inbox | undefined): Promise<Page> {
    const { store } = this.#service;
    // The head is read first. A message that is committed during the scan is then left for the next read.
    const { feedHead } = await store.queries.totals();
    const after = Math.max(this.#after, inbox?.row?.acknowledged ?? 0);
    const before = Math.min(this.#before ?? Number.POSITIVE_INFINITY, feedHead + 1);
    const selection = {
      inbox,
      after,
      before,
      count: readLimit(this.#call.query),
      newestFirst: !this.#isForwards,
    };
    const scan = await scanFeed(this.#call, this.#service, selection, this.#filter);
    // An inbox's cursor stays at its last message, so that acknowledging an empty page writes nothing.
    const end = this.#isWholeInbox ? (scan.entries.at(-1)?.position ?? after) : Math.max(after, before - 1);
    return { ...scan, end, unread: inbox && (await store.team.countUnread(inbox)) };
  }

  #reply(page: Page, quiet?: { notHeld: string | undefined; seconds: number }): Reply {
    const { query, warning } = this.#call;
    const space = (readInteger(query, "max_bytes") ?? Number.POSITIVE_INFINITY) - warning.length;
    const keeping = (count: number): Page => {
      const entries = page.entries.slice(0, count);
      return { ...page, entries, stoppedAt: entries.at(-1)?.position, isPartial: false };
    };
    let body = this.#render(page, quiet);
    if (body.length > space && page.entries.length > 1)
      body = this.#render(
        keeping(mostThatFit(page.entries.length, (count) => this.#render(keeping(count)).length <= space)),
      );
    return success(wantsJson(query) ? JSON_TYPE : TEXT, new Body(body), "never");
  }

  #render(
    { entries, stoppedAt, isPartial, end, unread }: Page,
    quiet?: { notHeld: string | undefined; seconds: number },
  ): Utf8 {
    const { query, prefix } = this.#call;
    const name = this.#name;
    const forwards = this.#isForwards;
    const path = name === undefined ? `${prefix}/feed` : `${prefix}/inbox/${name}`;
    const cursor = formatCursor(
      (forwards ? stoppedAt : undefined) ?? end,
      this.#timeline.id,
      this.#isWholeInbox ? name : "",
    );
    const more = forwards && stoppedAt !== undefined;
    const older =
      forwards || stoppedAt === undefined ? undefined : formatCursor(stoppedAt, this.#timeline.id);
    // An age would mean another time at each page, so it is passed on as a time.
    const laterThan =
      more && this.#filter?.laterThan !== undefined
        ? `&after=${formatTimestamp(this.#filter.laterThan)}`
        : "";
    const step =
      name !== undefined && this.#isWholeInbox && mayActAs(this.#call, this.#service, name)
        ? "done"
        : "since";
    const next = `${path}?${step}=${cursor}${laterThan}${carry(query, [...(forwards ? ["before"] : []), "wait", ...CARRIED])}`;
    const oldestFirst = forwards ? entries : entries.toReversed();

    if (wantsJson(query)) {
      const messages = oldestFirst.map(({ room, record }) => `{"room":"${room}",${record.json.slice(1)}`);
      const rest = {
        cursor,
        next,
        unread,
        more: more || undefined,
        older,
        partial: isPartial || undefined,
        wait_held: quiet && !quiet.notHeld,
      };
      return `{"messages":[${messages.join()}],${JSON.stringify(rest).slice(1)}\n` as Utf8;
    }
    const lines = compactLines(
      oldestFirst.map(({ room, record }) => ({ ...record.decode(), room })),
      { withRooms: true, prefix },
    );
    return toUtf8(
      (lines.length > 0
        ? `${UNTRUSTED_BANNER}\n${lines.join("\n")}\n`
        : this.#filter
          ? "(no matches)\n"
          : "(nothing new)\n") +
        `next: ${next}\n` +
        (isPartial
          ? `# partial: the search is not finished; go on with ${older ? "older:" : "next:"}\n`
          : "") +
        (older ? `# older: ${path}?before=${older}${carry(query, CARRIED)}\n` : "") +
        (more && !isPartial
          ? `# more: ${unread === undefined ? "" : `${unread} unread in all; `}keep following next:\n`
          : "") +
        notHeldFooter(quiet?.notHeld, quiet?.seconds ?? 0),
    );
  }

  #readCursor(key: "since" | "before"): number | undefined {
    const text = this.#call.query.get(key);
    if (text === undefined) return undefined;
    const position =
      text === "0" ? 0 : (parseCursor(text, this.#timeline) ?? parseCursor(text, this.#timeline, this.#name));
    if (position === undefined)
      throw badValue(
        key,
        text,
        "a cursor of this server. Use since=0 for the start, or after=12h for a time",
      );
    return position;
  }
}
