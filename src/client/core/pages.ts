import type { Filter } from "../../protocol/filter.ts";
import { finishSearch } from "../../protocol/partial.ts";
import { pickMembers, type RoomRecord } from "../../protocol/record.ts";
import { type Reset, TIMELINE_PARAMETER } from "../../protocol/timeline.ts";
import { MAX_LIMIT, type RoomViewJson } from "../../protocol/wire.ts";
import { query, roomPlace } from "./paths.ts";
import type { AttemptOptions, Transport } from "./transport.ts";

/** A message of a room. Its `text`, and its `from` unless it verifies, are untrusted. */
export type Message = RoomRecord;

/** The record in a parsed JSON value, or `undefined` if it is not one. */
export function toMessage(json: unknown): Message | undefined {
  const members = (json ?? {}) as Record<string, unknown>;
  const { seq, ts, from, text, sig } = members;
  if (typeof seq !== "number" || typeof from !== "string" || typeof text !== "string") return undefined;
  const message: Message = { seq, ts: typeof ts === "string" ? ts : "", from, text };
  const nonce = members.nonce_text ?? members.nonce;
  if (typeof nonce !== "object" && /^\d{1,19}$/.test(String(nonce))) message.nonce = String(nonce);
  if (typeof sig === "string") message.sig = sig;
  return Object.assign(message, pickMembers(members));
}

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

export const DEFAULT_LIMIT = 50;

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

/** Reads one page. If the server stops a search early, this continues it until there are `enough` matches. */
export async function readView(
  transport: Transport,
  room: string,
  options: ReadOptions & AttemptOptions & { standing?: string },
  enough?: number,
): Promise<RoomViewJson> {
  const { since, timeline, before, waitSeconds, q, from, signed, re, signal, maxRetries } = options;
  const { path, label } = roomPlace(room);
  const limit = options.limit && Math.min(options.limit, MAX_LIMIT);
  const parameters = {
    format: "json",
    since,
    [TIMELINE_PARAMETER]: timeline,
    wait: waitSeconds || undefined,
    standing: options.standing,
    limit,
    before,
    q,
    from,
    signed,
    re,
  };
  const fetchView = (rest?: object): Promise<RoomViewJson> =>
    transport.readJson(
      { path: path + query({ ...parameters, ...rest }), label, waitSeconds, signal, maxRetries },
      "messages",
    );
  // Once there are matches to deliver, the rest of the search must not wait for more.
  return finishSearch(await fetchView(), enough ?? (limit || DEFAULT_LIMIT), (rest) =>
    fetchView({ ...rest, wait: undefined }),
  );
}
