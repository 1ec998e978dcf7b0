import { followEach, warnOfLoss } from "../compat/reading.ts";
import { UnsupportedError } from "../core/errors.ts";
import { notePlace, roomPlace } from "../core/paths.ts";
import { keepTrying } from "../core/polling.ts";
import type { Transport } from "../core/transport.ts";
import {
  type Cursors,
  type NoteEvent,
  type RoomEvent,
  type WatchLoopOptions,
  watchTargets,
} from "../core/watch.ts";
import { type Note, toNote, withBody } from "./note-reading.ts";

/** Names, which are watched from now, or names with the `seq` or revision that you have seen. */
export type WatchTargets = readonly string[] | Readonly<Record<string, number | undefined>>;

export interface WatchOptions extends WatchLoopOptions {
  rooms?: WatchTargets | undefined;
  /** Each as `<ns>/<key>`. */
  notes?: WatchTargets | undefined;
}

/** `note` is `undefined` once the note is deleted or has expired. */
export type WatchEvent = RoomEvent | NoteEvent<Note | undefined>;

function toCursors(targets: WatchTargets = []): Cursors {
  return new Map(Array.isArray(targets) ? targets.map((name) => [name, undefined]) : Object.entries(targets));
}

export async function* watch(transport: Transport, given: WatchOptions): AsyncGenerator<WatchEvent> {
  const options = { ...given, onLoss: given.onLoss ?? warnOfLoss };
  const [rooms, notes] = [toCursors(options.rooms), toCursors(options.notes)];
  for (const room of rooms.keys()) roomPlace(room);
  for (const path of notes.keys()) notePlace(path.split("/", 1).join(), path.replace(/^[^/]*\/?/, ""));
  if (!(await keepTrying(() => transport.has("watch", options.signal), options))) {
    if (notes.size > 0) throw new UnsupportedError("watch", "watching notes");
    return yield* followEach(transport, rooms, options);
  }

  for await (const event of watchTargets(transport, rooms, notes, options)) {
    if (event.type === "message") yield event;
    else {
      const note = await keepTrying(() => withBody(transport, toNote(event.note), options.signal), options);
      yield { ...event, note };
    }
  }
}
