import type { Parameters, Place } from "../client/internal.ts";
import { readFromCursor } from "./cursors.ts";
import type { Agent } from "./tool.ts";

// No text of a caller's starts a line of a reply, so none can pass for one of these.
const NOTHING_YET = /^\(no matches so far\)$/m;
const LOSS = /^# (?:lost|reset):/m;
const BACKWARDS = /^# (?:older|next): \S*?\?(before|cursor)=(\d+)/m;
const FORWARDS = /^next: \S*?\?(since)=(\d+)/m;

/** Like {@link readFromCursor}, but goes on with a search that stopped at the server's bound with nothing to tell. */
export async function search(
  agent: Agent,
  place: Place,
  parameters: Parameters,
  signal: AbortSignal,
): Promise<string> {
  for (let cursor = {}; ; ) {
    const text = await readFromCursor(agent, place, { ...parameters, ...cursor }, signal);
    const [, key, value] = BACKWARDS.exec(text) ?? FORWARDS.exec(text) ?? [];
    if (!key || !NOTHING_YET.test(text) || LOSS.test(text)) return text;
    cursor = { [key]: value };
  }
}
