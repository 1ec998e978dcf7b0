import { ROOM_NONCE } from "../../protocol/names.ts";
import type { Connection } from "../api/connection.ts";
import { Notes } from "../api/notes.ts";

/** What the nonce of a claim, hand-over or allow-list must exceed. On older servers all of a room's owners share it. */
export async function ownershipNonceFloor(connection: Connection, room: string): Promise<string | undefined> {
  const counter = await new Notes(connection).get(ROOM_NONCE, room);
  return /^\d{1,19}$/.exec(counter?.value ?? "")?.[0];
}
