import { ConflictError } from "../../client/internal.ts";
import type { Bridge } from "../core/bridge.ts";
import { giveUpIfRefused } from "../core/posting.ts";
import { Queue } from "../core/queue.ts";

/**
 * Copies the state of tasks to notes, for onlookers. Each write names the state that it replaces, so one that
 * is delayed on its way cannot take a note back. Anyone can overwrite a note, so none ever moves a task.
 */
export function openStateNotes(bridge: Bridge, maxTasks: number): (taskId: string, state: string) => void {
  const lastSeen = bridge.state.table<string | null>("note values", maxTasks);
  const queue = new Queue<string>(bridge, {
    name: "task notes",
    maxPerLane: 1,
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
    if (queue.lanes.length < maxTasks || queue.lanes.includes(id)) queue.push(id, state);
  };
}
