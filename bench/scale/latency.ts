import { type CheckedRow, timesAtMost } from "../harness/checks.ts";
import { itemAt } from "../harness/lookup.ts";
import { type Contender, median } from "../harness/rounds.ts";
import { sendAll } from "../load/send.ts";
import { requestLatency, SHORT_TURN } from "../load/timing.ts";
import { timeStreams } from "../load/waiters.ts";
import { type ServedStore, SMALL, serveStore } from "../stores/copies.ts";
import { ASCII_ROOM, type Shape, TOPIC_WORDS, teamNote, WIDE_NAMESPACE, wideKey } from "../stores/shape.ts";
import { roomNames } from "../traffic/names.ts";
import { cycle, seededRandom, times } from "../traffic/sequences.ts";
import { eventStream } from "../traffic/waits.ts";
import type { Writes } from "../traffic/writes.ts";

const PAGE = 50;
const CACHED_ROOMS = 100;
const DIRECTORY_PAGES = 60;
const WATCHED_OF_EACH_KIND = 32;

/** Picks rooms, notes and keys from the whole of a store, in the same way for every store. */
function chooser(shape: Shape) {
  const below = seededRandom(shape.seed);
  const rooms = roomNames(shape.busyRooms);
  const everyRoom = cycle(rooms);
  let created = 0;
  return {
    hotRoom: () => itemAt(rooms, below(CACHED_ROOMS)),
    // There are more of them than the caches hold, so each has been dropped before its next turn.
    coldRoom: () => everyRoom.next().value,
    newRoom: () => `fresh-${created++}`,
    seq: () => PAGE + 1 + below(shape.busyDepth - PAGE),
    note: () => teamNote(below(shape.teamNotes)),
    key: () => wideKey(below(shape.wideKeys - PAGE)),
  };
}

type Chooser = ReturnType<typeof chooser>;

function compare(
  id: string,
  work: string,
  contenderOn: (server: ServedStore) => Contender | Promise<Contender>,
): CheckedRow {
  return {
    id: `large-${id}`,
    work: `large store against small: ${work}`,
    checks: [timesAtMost("large", "small", 1.5)],
    setUp: async ({ scale, profileDir }) => ({
      large: await contenderOn(await serveStore({ scale, profileDir, isWarm: true })),
      small: await contenderOn(await serveStore({ scale: SMALL, isWarm: true })),
    }),
  };
}

function compareRequest(
  id: string,
  work: string,
  request: (pick: Chooser, writes: Writes) => string,
  expected?: string,
): CheckedRow {
  return compare(id, work, ({ url, shape, writes }) => {
    const pick = chooser(shape);
    return requestLatency(url, () => request(pick, writes), expected);
  });
}

/** Half are rooms with one record to report, half are notes that have changed. */
function watchPath({ busyDepth }: Shape, pick: Chooser): string {
  const some = (choose: () => string) =>
    [...new Set(times(2 * WATCHED_OF_EACH_KIND, choose))].slice(0, WATCHED_OF_EACH_KIND);
  const rooms = some(pick.coldRoom).map((room) => `${room}:${busyDepth - 1}`);
  return `/watch?r=${rooms}&kv=${some(pick.note).map((note) => `${note}:0`)}`;
}

async function directoryPages({ url }: ServedStore): Promise<Contender> {
  const paths = ["/rooms?format=json"];
  while (paths.length <= DIRECTORY_PAGES) {
    const { next_cursor: cursor } = (await (await fetch(url + paths.at(-1))).json()) as {
      next_cursor: string;
    };
    paths.push(`/rooms?format=json&cursor=${cursor}`);
  }
  const later = cycle(paths.slice(1));
  return requestLatency(url, () => later.next().value, "next_cursor");
}

async function cachedRooms({ url, shape }: ServedStore): Promise<Contender> {
  await sendAll(
    url,
    roomNames(CACHED_ROOMS).map((room) => `/r/${room}`),
  );
  const pick = chooser(shape);
  return requestLatency(url, () => `/r/${pick.hotRoom()}`);
}

function watching({ url, shape }: ServedStore): Contender {
  const pick = chooser(shape);
  return requestLatency(url, () => watchPath(shape, pick));
}

function streaming({ url, writes }: ServedStore): Contender {
  const stream = eventStream("streamed", writes);
  return async (seconds) => ({ value: median(await timeStreams(url, 1, stream, seconds * SHORT_TURN)) });
}

/** Rows that write come last, so that the others find the store as generated. */
export const LATENCY_ROWS: CheckedRow[] = [
  compare("room-cached", "read a cached room", cachedRooms),
  compareRequest("room-uncached", "read a room in no cache", (pick) => `/r/${pick.coldRoom()}`),
  compareRequest("history", "a page of history", (pick) => `/r/${pick.coldRoom()}?before=${pick.seq()}`),
  compareRequest("record", "one record", (pick) => `/r/${pick.coldRoom()}/${pick.seq()}`),
  compareRequest("note", "read a note", (pick) => `/kv/${pick.note()}`),
  compareRequest("rooms", "`/rooms`", () => "/rooms"),
  compare("directory-page", "a later directory page", directoryPages),
  ...Object.entries(TOPIC_WORDS).map(([kind, word]) =>
    compareRequest(`directory-${kind}`, `directory search, ${kind} word`, () => `/rooms?q=${word}`, word),
  ),
  compareRequest("keys", "a key page", (pick) => `/kv/${WIDE_NAMESPACE}?limit=${PAGE}&after=${pick.key()}`),
  compareRequest(
    "key-values",
    "a key page with values",
    (pick) => `/kv/${WIDE_NAMESPACE}?limit=${PAGE}&values=1&after=${pick.key()}`,
  ),
  compareRequest("search", "search a room", () => `/r/${ASCII_ROOM}?q=deploy+failed`, "deploy"),
  compare("watch", "`/watch` of 64 targets", watching),
  compare("stream", "a write reaches an event stream", streaming),
  compareRequest("say", "write a message", (pick, writes) => writes.say(pick.coldRoom())),
  compareRequest("say-signed", "write a signed message", (pick, writes) => writes.saySigned(pick.coldRoom())),
  compareRequest("new-room", "make a room", (pick, writes) => writes.say(`p-${pick.newRoom()}`)),
  compareRequest("set", "write a note", (pick, writes) => writes.set(pick.note())),
];
