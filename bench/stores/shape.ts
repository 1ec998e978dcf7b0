import { WINDOW_RECORDS } from "../../src/store/read/directory-reader.ts";
import { LOBBY } from "../traffic/names.ts";
import { times } from "../traffic/sequences.ts";

/** What a generated store holds. */
export interface Shape {
  seed: number;
  /** Rooms at their ring limit. */
  fullRooms: string[];
  /** Listed rooms with a topic, named by `roomNames`. */
  busyRooms: number;
  /** Messages in each of those. */
  busyDepth: number;
  /** Rooms of one to seven messages, nine in ten of them unlisted. */
  tinyRooms: number;
  /** Notes in {@link WIDE_NAMESPACE}. */
  wideKeys: number;
  /** Notes named by {@link teamNote}. */
  teamNotes: number;
}

export const ASCII_ROOM = "full-ascii";
export const NON_LATIN_ROOM = "full-non-latin";
export const WIDE_NAMESPACE = "registry";

/** One is in every fourth topic, the other only in that of the room that was written first. */
export const TOPIC_WORDS = { common: "planning", rare: "zeppelin" };

const KEYS_PER_TEAM = 1000;

/** Retention settings are in seconds. */
const FIFTY_YEARS = String(50 * 365 * 86_400);

/** The default cap on rooms is the size of the large store, which would leave no space for more. */
export const ROOM_CAP = { CHAT_MAX_ROOMS: "300000" };

/** A generated store has fixed dates in the past. With these settings, none of it expires. */
export const KEEP_EVERYTHING = {
  CHAT_IDLE_SECONDS: FIFTY_YEARS,
  CHAT_STILLBORN_SECONDS: FIFTY_YEARS,
  CHAT_NONCE_RETENTION_SECONDS: FIFTY_YEARS,
};

/**
 * At 100, the large store: 250,000 rooms, 5 million notes and 2 GiB of messages. At 0, the small one:
 * the least that gives every request an equal reply, and that still overflows the server's caches.
 */
export function shapeAt(percent: number): Shape {
  const between = (small: number, large: number) => Math.round(small + ((large - small) * percent) / 100);
  const furtherFullRooms = times(between(0, 5), (index) => `full-${index}`);
  return {
    seed: 1,
    fullRooms: [ASCII_ROOM, NON_LATIN_ROOM, ...furtherFullRooms, LOBBY],
    busyRooms: 4000,
    busyDepth: between(WINDOW_RECORDS, 1300),
    tinyRooms: between(100, 245_991),
    wideKeys: between(1000, 160_000),
    teamNotes: between(5000, 4_836_000),
  };
}

/** A key of {@link WIDE_NAMESPACE}. Keys sort as their indexes do. */
export function wideKey(index: number): string {
  return `agent-${String(index).padStart(6, "0")}`;
}

/** The name of a note, as `<namespace>/<key>`. */
export function teamNote(index: number): string {
  return `team-${Math.floor(index / KEYS_PER_TEAM)}/status-${index % KEYS_PER_TEAM}`;
}
