import type { Parameters, Place } from "../client/internal.ts";
import { ASK_FOR_TIMELINE } from "../protocol/timeline.ts";
import { read } from "./requests.ts";
import type { Call } from "./tool.ts";

const MAX_PATHS = 256;

// These match the server's own lines in a text reply. A user's text never starts a line, so it cannot fake them.
const TIMELINE_IN_NEXT = /^next: \S*&tl=([\w-]+)/m;
const NO_MATCHES_YET = /^\(no matches so far\)$/m;
const LOSS = /^# (?:lost|reset):/m;
const BACKWARDS = /^# (?:older|next): \S*?\?(before|cursor)=(\d+)/m;
const FORWARDS = /^next: \S*?\?(since)=(\d+)/m;

/** For each connection to a server, the timeline of the last reply from each path. */
const timelines = new WeakMap<Call["transport"], Map<string, string>>();

/** Reads with `tl` defaulting to the last reply's timeline, so a model that passes only `since` learns of a restore. */
export async function readFromCursor(call: Call, place: Place, parameters: Parameters): Promise<string> {
  const known = timelines.get(call.transport) ?? new Map<string, string>();
  timelines.set(call.transport, known);
  const ask = (await call.transport.has("timelines", call.signal)) ? ASK_FOR_TIMELINE : undefined;
  const text = await read(call, place, { ...parameters, tl: parameters.tl ?? known.get(place.path) ?? ask });
  const timeline = TIMELINE_IN_NEXT.exec(text)?.[1];
  known.delete(place.path);
  if (timeline) known.set(place.path, timeline);
  const [leastRecent = ""] = known.keys();
  if (known.size > MAX_PATHS) known.delete(leastRecent);
  return text;
}

/** Like {@link readFromCursor}, but continues a search that reached the server's scan limit without a match. */
export async function search(call: Call, place: Place, parameters: Parameters): Promise<string> {
  for (let cursor = {}; ; ) {
    const text = await readFromCursor(call, place, { ...parameters, ...cursor });
    const [, key, value] = BACKWARDS.exec(text) ?? FORWARDS.exec(text) ?? [];
    if (!key || !NO_MATCHES_YET.test(text) || LOSS.test(text)) return text;
    cursor = { [key]: value };
  }
}
