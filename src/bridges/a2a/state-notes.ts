import { ConflictError } from "../../client/internal.ts";
import type { Bridge } from "../core/bridge.ts";
import { giveUpIfRefused } from "../core/posting.ts";
import { Queue } from "../core/queue.ts";

/**
 * Publishes each task's state in a note. Writes are conditional, so a delayed one cannot restore an old
 * state. The notes are never read back into tasks, since anyone can overwrite them.
 */
export function openStateNotes(bridge: Bridge, maxTasks: number): (taskId: string, state: string) => void {
  const lastSeen = bridge.state.table<string | null>("note values", maxTasks);
  const queue = new Queue<string>(bridge, {
    name: "task notes",
    maxPerKey: 1,
    describe: (id) => `to publish the state of task ${id}`,
    async run(state, id) {
      const previous = lastSeen.get(id);
      const condition = previous ? { ifEquals: previous } : { ifAbsent: true };
      try {
        await bridge.client.notes.set(`a2a-task-${id.slice(0, 2)}`, id.slice(2), state, condition);
      } catch (error) {
        if (!(error instanceof ConflictError)) giveUpIfRefused(error);
        if (error.current !== state) {
          lastSeen.set(id, error.current ?? null);
          throw new Error("its note has expired, or someone else has written it");
        }
      }
      lastSeen.set(id, state);
    },
  });
  return (id, state) => {
    if (queue.keys.length < maxTasks || queue.keys.includes(id)) queue.push(id, state);
  };
}
