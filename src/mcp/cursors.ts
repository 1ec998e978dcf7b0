import type { Parameters, Place } from "../client/internal.ts";
import { ASK_FOR_TIMELINE } from "../protocol/timeline.ts";
import { read } from "./requests.ts";
import type { Agent } from "./tool.ts";

const MAX_PATHS = 256;

// These match the server's own lines in a text reply. A user's text never starts a line, so it cannot fake them.
const TIMELINE_IN_NEXT = /^next: \S*&tl=([\w-]+)/m;
const NO_MATCHES_YET = /^\(no matches so far\)$/m;
const LOSS = /^# (?:lost|reset):/m;
const BACKWARDS = /^# (?:older|next): \S*?\?(before|cursor)=(\d+)/m;
const FORWARDS = /^next: \S*?\?(since)=(\d+)/m;

/** For each connection to a server, the timeline of the last reply from each path. */
const timelines = new WeakMap<Agent["transport"], Map<string, string>>();

/** Reads with `tl` defaulting to the last reply's timeline, so a model that passes only `since` learns of a restore. */
export async function readFromCursor(
  agent: Agent,
  place: Place,
  parameters: Parameters,
  signal: AbortSignal,
): Promise<string> {
  const known = timelines.get(agent.transport) ?? new Map<string, string>();
  timelines.set(agent.transport, known);
  const ask = (await agent.transport.has("timelines", signal)) ? ASK_FOR_TIMELINE : undefined;
  const text = await read(
    agent,
    place,
    { ...parameters, tl: parameters.tl ?? known.get(place.path) ?? ask },
    signal,
  );
  const timeline = TIMELINE_IN_NEXT.exec(text)?.[1];
  known.delete(place.path);
  if (timeline) known.set(place.path, timeline);
  const [leastRecent = ""] = known.keys();
  if (known.size > MAX_PATHS) known.delete(leastRecent);
  return text;
}

/** Like {@link readFromCursor}, but continues a search that reached the server's scan limit without a match. */
export const search: typeof readFromCursor = async (agent, place, parameters, signal) => {
  for (let cursor = {}; ; ) {
    const text = await readFromCursor(agent, place, { ...parameters, ...cursor }, signal);
    const [, key, value] = BACKWARDS.exec(text) ?? FORWARDS.exec(text) ?? [];
    if (!key || !NO_MATCHES_YET.test(text) || LOSS.test(text)) return text;
    cursor = { [key]: value };
  }
};
