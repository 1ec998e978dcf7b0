import { ed25519Floor } from "../floors/ed25519.ts";
import type { Row } from "../harness/row.ts";
import { noteNames, roomNames } from "../traffic/names.ts";
import { requestRate, type Workload } from "./request-rate.ts";
import { streamRate, wakeRate } from "./wake-rate.ts";

export interface ThroughputRow extends Row {
  /** The share of the floor's rate to reach, or the name of a peer to outdo. */
  target: number | { aheadOf: string };
}

type InitialData = Pick<Workload, "names" | "fill">;

const READ_DEPTH = 50;

/** Rooms that hold as many messages as a read returns. */
const readableRooms = (count: number, { json = false } = {}): Workload => ({
  names: roomNames(count),
  fill: (writes, all) => writes.history(all, READ_DEPTH),
  request: (room) => `/r/${room}${json ? "?format=json" : ""}`,
  peer: (peer, work) => peer.read({ ...work, depth: READ_DEPTH, json }),
});

/** Rooms that hold as many messages as a write returns, so replies have their full size at once. */
const writableRooms = (count: number): InitialData => ({
  names: roomNames(count),
  fill: (writes, all) => writes.history(all, 20),
});

const notes = (count: number): InitialData => ({
  names: noteNames(count),
  fill: (writes, all) => all.map((n) => writes.set(n)),
});

const ACTIVE_ROOMS = 300;

// The server caches a room that is read again while it is among the last few hundred to be read.
// Going round this many in order therefore never finds one cached.
const MORE_ROOMS_THAN_CACHED = 4000;

const saying: Pick<Workload, "request" | "peer"> = {
  request: (room, writes) => writes.say(room),
  peer: (peer, work) => peer.write(work),
};

export const ROWS: ThroughputRow[] = [
  {
    id: "read-text",
    work: "read 50 messages, text",
    target: 0.8,
    setUp: requestRate(readableRooms(ACTIVE_ROOMS)),
  },
  {
    id: "read-json",
    work: "read 50 messages, JSON",
    target: 0.8,
    setUp: requestRate(readableRooms(ACTIVE_ROOMS, { json: true })),
  },
  {
    id: "read-note",
    work: "read a note",
    target: 0.75,
    setUp: requestRate({ ...notes(10_000), request: (note) => `/kv/${note}` }),
  },
  {
    id: "write-one-room",
    work: "synced write, one room",
    target: 0.3,
    setUp: requestRate({ ...writableRooms(1), ...saying }),
  },
  {
    id: "write-many-rooms",
    work: "synced write, 1,000 rooms",
    target: 0.25,
    setUp: requestRate({ ...writableRooms(1000), ...saying }),
  },
  {
    id: "write-note",
    work: "synced note write, 10,000 keys",
    target: 0.35,
    setUp: requestRate({ ...notes(10_000), request: (note, writes) => writes.set(note) }),
  },
  {
    id: "write-signed",
    work: "signed write from 2,000 keys, beside bare Ed25519 checks",
    target: 0.7,
    setUp: requestRate({
      ...writableRooms(1),
      request: (room, writes) => writes.saySigned(room),
      floor: ed25519Floor,
    }),
  },
  {
    id: "write-signed-new-keys",
    work: "signed write from keys never seen, beside the same checks",
    target: 0.7,
    setUp: requestRate({
      ...writableRooms(1),
      request: (room, writes) => writes.saySignedByNewKey(room),
      floor: ed25519Floor,
    }),
  },
  {
    id: "wake-waiters",
    work: "one write wakes 5,000 waiters",
    target: 0.9,
    setUp: wakeRate(5000),
  },
  {
    id: "wake-streams",
    work: "one write reaches 5,000 event streams",
    target: { aheadOf: "ntfy" },
    setUp: streamRate(5000),
  },
  {
    id: "read-uncached",
    work: "read a room that is in no cache",
    target: 0.3,
    setUp: requestRate(readableRooms(MORE_ROOMS_THAN_CACHED)),
  },
];
