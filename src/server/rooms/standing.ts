import { isDid } from "../../protocol/did.ts";
import { isOwnable, ROOM_ALLOW, ROOM_OWNERS, TOPICS } from "../../protocol/names.ts";
import type { StandingJson } from "../../protocol/wire.ts";
import { digest } from "../../rules/digest.ts";
import { noteId } from "../../rules/rows.ts";
import type { Store } from "../../store/store.ts";
import type { RoomState } from "../../store/types.ts";

// A room's standing is all that can change about it without a new message. Only a read that asks for it pays for it.

const namespacesOf = (name: string): string[] =>
  isOwnable(name) ? [TOPICS, ROOM_OWNERS, ROOM_ALLOW] : [TOPICS];

/** The notes that are part of it. An operator's action needs no channel, because it wakes every waiter. */
export const standingChannels = (name: string): string[] => namespacesOf(name).map((ns) => noteId(ns, name));

export async function readStanding(store: Store, name: string, room: RoomState): Promise<StandingJson> {
  const notes = await Promise.all(namespacesOf(name).map((ns) => store.readNote(ns, name)));
  const [topic, owner, allowList] = notes.map((read) => read?.note.value);
  const standing = {
    redactions: room.edits,
    frozen: store.controls.policies.get(name)?.frozen ? (true as const) : undefined,
    topic,
    owner,
    allowed: owner === undefined ? undefined : (allowList ?? "").split(/\s+/).filter(isDid),
  };
  // With these two in the tag, a wait also ends when the room is deleted or its oldest messages go.
  return { tag: digest(JSON.stringify([standing, room.exists, room.oldestSeq])), ...standing };
}
