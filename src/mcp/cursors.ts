import type { Parameters, Place } from "../client/internal.ts";
import { ASK_FOR_TIMELINE } from "../protocol/timeline.ts";
import { read } from "./requests.ts";
import type { Agent } from "./tool.ts";

const MOST_PLACES = 256;
/** Nothing that a caller wrote can start a line, so this one is the server's. */
const TIMELINE_IN_NEXT = /^next: \S*&tl=([\w-]+)/m;

/** For each connection to a server, the timeline of the last reply from each path. */
const timelines = new WeakMap<Agent["transport"], Map<string, string>>();

/** Reads with the timeline of the last reply unless `tl` is given, so a model that passes only `since` hears of a restore. */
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
  if (known.size > MOST_PLACES) known.delete(leastRecent);
  return text;
}
