import { type Cursors, readNews } from "../../client/core/watch.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import type { Turn } from "./follow.ts";
import { transport } from "./http.ts";

/** Waits for any of the rooms or notes to move past its cursor. A room's messages are not needed, only its head. */
export function watch(
  kind: "rooms" | "notes",
  cursors: (readonly [target: string, cursor: number])[],
  { waitSeconds, signal }: Partial<Turn>,
): ReturnType<typeof readNews> {
  const only = (wanted: typeof kind): Cursors => new Map(kind === wanted ? cursors : []);
  return readNews(transport, only("rooms"), only("notes"), { limit: 1, waitSeconds, signal });
}

/** Unlike a plain read, this gives an absent note as revision 0 rather than as an error. */
export async function readNote(ns: string, key: string, signal?: AbortSignal): Promise<NoteJson> {
  const { notes } = await watch("notes", [[`${ns}/${key}`, 0]], { signal });
  return notes[0] ?? { ns, key, value: null, rev: 0 };
}
