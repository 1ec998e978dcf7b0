import { createMatcher, type Filter, isFiltering } from "../../protocol/filter.ts";
import { finishSearch } from "../../protocol/partial.ts";
import { type Reset, TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { MAX_LIMIT, type RoomViewJson } from "../../protocol/wire.ts";
import { UnexpectedReplyError } from "./errors.ts";
import { query, roomPlace } from "./paths.ts";
import { type ExportedRecord, type Message, parseExport, parseReply, toMessage } from "./records.ts";
import type { Request, Transport } from "./transport.ts";

// Reads one page of a room, with the same meaning on every server. Where a server skips ahead or
// cannot filter, the page is cut from the room's export instead.

export interface ReadOptions extends Filter {
  /** The oldest messages after this `seq`. Without it, the newest. */
  since?: number | undefined;
  /** The `timeline` of the page that `since` is from, by which the server notices a restore in between. */
  timeline?: string | undefined;
  /** Only messages below this `seq`. */
  before?: number | undefined;
  /** 50 by default, and at most 200. */
  limit?: number | undefined;
  /** With `since`: how long the server may hold the request if there is nothing new. */
  waitSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface RoomPage {
  room: string;
  /** Grows each time that the room is created or restored. `undefined` on a server that does not count. */
  generation: number | undefined;
  /** Pass it back with `lastSeq`. `undefined` on a server that has no timelines. */
  timeline: string | undefined;
  /** Set if `since` was from another timeline, so that this page starts further back. */
  reset: Reset | undefined;
  /** Oldest first. */
  messages: Message[];
  /** The cursor to pass back as `since`. */
  lastSeq: number;
  /** How many stored messages come after `lastSeq`. */
  remaining: number;
  /** How many after `since` are no longer stored. */
  lost: number;
  /** After an empty wait: `false` if the server had no slot, so sleep before you ask again. */
  waitHeld: boolean | undefined;
}

export interface RoomExport {
  generation: number;
  ndjson: string;
}

type Sending = Pick<Request, "signal" | "maxRetries">;

const DEFAULT_LIMIT = 50;
/** Past this backlog, one export is cheaper than the reads that paging would spend. */
const EXPORT_ABOVE = 5 * MAX_LIMIT;

export async function fetchExport(
  transport: Transport,
  room: string,
  since?: number,
  sending?: Sending,
): Promise<RoomExport> {
  const { path, label } = roomPlace(room);
  const { text, header } = await transport.send({
    kind: "read",
    path: `${path}/export${query({ since })}`,
    label,
    ...sending,
  });
  const lastSeq = header("x-room-last-seq");
  const lastLine = text.slice(text.lastIndexOf("\n", text.length - 2) + 1);
  if (
    lastSeq !== undefined &&
    text !== "" &&
    !(lastLine.startsWith(`{"seq":${lastSeq},`) && lastLine.endsWith("\n"))
  ) {
    throw new UnexpectedReplyError(`the export of ${label} was cut short`, 502);
  }
  return { generation: Number(header("x-room-generation")) || 0, ndjson: text };
}

export function toPage(room: string, view: Partial<RoomViewJson>, since: number | undefined): RoomPage {
  const messages = (Array.isArray(view.messages) ? view.messages : []).flatMap(
    (each) => toMessage(each) ?? [],
  );
  const lastSeq = view.last_seq ?? messages.at(-1)?.seq ?? since ?? 0;
  return {
    room,
    generation: view.generation,
    timeline: view.timeline,
    reset: view.reset,
    messages,
    lastSeq,
    remaining: view.remaining ?? 0,
    lost: view.lost ?? (since === undefined ? 0 : Math.max(0, lastSeq - since - messages.length)),
    waitHeld: view.wait_held,
  };
}

/** @param options its `limit` may be infinite, to take a long backlog in one go. */
export async function readPage(
  transport: Transport,
  room: string,
  options: ReadOptions & Sending,
): Promise<RoomPage> {
  const { since, timeline, before, limit, waitSeconds, q, from, signed, re, signal, maxRetries } = options;
  const { path, label } = roomPlace(room);
  const filtering = isFiltering(options);
  const isUnderstood =
    (!filtering || (await transport.has("filters", signal))) &&
    (before === undefined || (await transport.has("history", signal)));
  const asked = {
    format: "json",
    since,
    [TIMELINE_PARAMETER]: timeline,
    wait: waitSeconds || undefined,
    limit: limit && Math.min(limit, MAX_LIMIT),
  };
  const parameters = isUnderstood ? { ...asked, before, q, from, signed, re } : asked;
  const fetchView = async (rest?: object): Promise<RoomViewJson> => {
    const { text } = await transport.send({
      kind: "read",
      path: path + query({ ...parameters, ...rest }),
      label,
      waitSeconds,
      signal,
      maxRetries,
    });
    return parseReply<RoomViewJson>(text, label, "messages");
  };
  // Once there are matches to deliver, the rest of the search must not wait for more.
  const view = await finishSearch(await fetchView(), asked.limit || DEFAULT_LIMIT, (rest) =>
    fetchView({ ...rest, wait: undefined }),
  );
  const page = toPage(room, view, since);

  const hasSkipped = view.lost === undefined && page.lost > 0 && page.messages.length > 0;
  const isFarBehind = limit === Number.POSITIVE_INFINITY && !filtering && page.remaining > EXPORT_ABOVE;
  if (isUnderstood && !hasSkipped && !isFarBehind) return page;
  if (page.messages.length === 0 || page.reset) return page;

  const isComplete = since !== undefined && !hasSkipped && !isFarBehind;
  const exported = isComplete ? undefined : await fetchExport(transport, room, since, { signal, maxRetries });
  // If the room was made anew between the two requests, the export is of another life, and no help.
  const isSameLife = !exported?.generation || !page.generation || exported.generation === page.generation;
  return cutPage(page, isSameLife ? parseExport(exported?.ndjson ?? "") : [], options);
}

/** The page that a server with forward paging and filters would have given. */
function cutPage(page: RoomPage, exported: ExportedRecord[], options: ReadOptions): RoomPage {
  const { since, before = Number.POSITIVE_INFINITY, limit = DEFAULT_LIMIT } = options;
  const bySeq = new Map<number, Message>(
    [...exported.map(({ line, ...message }) => message), ...page.messages].map((each) => [each.seq, each]),
  );
  const stored = [...bySeq.values()].filter(({ seq }) => seq > (since ?? 0)).sort((a, b) => a.seq - b.seq);
  const examined = stored.filter(({ seq }) => seq < before);
  const matching = examined.filter(createMatcher(options));
  const messages = since === undefined ? matching.slice(-limit) : matching.slice(0, limit);
  const lastSeq = (messages.length < matching.length ? messages : examined).at(-1)?.seq ?? since ?? 0;
  const remaining = stored.filter(({ seq }) => seq > lastSeq).length;
  const lost = since === undefined ? 0 : lastSeq - since - (stored.length - remaining);
  return { ...page, messages, lastSeq, remaining, lost };
}
