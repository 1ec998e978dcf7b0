import type { Draft } from "../draft.ts";
import { BYTES_PER_SLICE } from "../limits.ts";
import type { Room } from "../rows.ts";
import { shrinkRoom } from "./lifecycle.ts";

// Without a ring, one room can fill the whole store. Deleting it in one transaction would hold up every write
// for that long, and need a log of its size. So a large room is emptied slice by slice, and then reaped.

export function slicesToDrop(room: Room | undefined): number {
  return room && room.sizeClass > 0 ? Math.floor(room.bytes / BYTES_PER_SLICE) : 0;
}

/** @returns how many slices are left. */
export function dropSlice(draft: Draft, { room: name }: { room: string }): number {
  const room = draft.rooms.get(name);
  if (room && slicesToDrop(room) > 0) shrinkRoom(draft, name, room, room.bytes - BYTES_PER_SLICE);
  return slicesToDrop(draft.rooms.get(name));
}
