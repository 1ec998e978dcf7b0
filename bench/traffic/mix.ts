import { itemAt } from "../harness/lookup.ts";
import { type Shape, teamNote } from "../stores/shape.ts";
import { LOBBY, roomNames } from "./names.ts";
import { type Endless, seededRandom, times } from "./sequences.ts";
import type { Writes } from "./writes.ts";

const ACTIVE_ROOMS = 300;

/**
 * 80% room reads, 8% note reads, 2% `/rooms`, 5% signed writes and 5% note writes. The lobby is full,
 * so its writes trim it, and some of the notes expire a second after they are written.
 */
export function* mixedRequests(shape: Shape, writes: Writes): Endless<string> {
  const below = seededRandom(shape.seed);
  const rooms = roomNames(shape.busyRooms);
  const activeRoom = () => itemAt(rooms, below(ACTIVE_ROOMS));
  const note = () => teamNote(below(shape.teamNotes));
  let leases = 0;

  const percentages: [percent: number, make: () => string][] = [
    [16, () => `/r/${LOBBY}`],
    [40, () => `/r/${activeRoom()}`],
    [20, () => `/r/${activeRoom()}?format=json`],
    [4, () => `/r/${rooms[below(rooms.length)]}`],
    [8, () => `/kv/${note()}`],
    [2, () => "/rooms"],
    [3, () => writes.saySigned(LOBBY)],
    [2, () => writes.saySigned(activeRoom())],
    [3, () => writes.set(note())],
    [2, () => `${writes.set(`leases/job-${leases++}`)}?ttl=1`],
  ];
  const makers = percentages.flatMap(([percent, make]) => times(percent, () => make));
  for (;;) yield itemAt(makers, below(makers.length))();
}
