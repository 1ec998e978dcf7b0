import { RefusedError } from "../../../client/core/errors.ts";
import { type Claim, listClaims } from "../../../client/core/team/claims.ts";
import { composeNote } from "../../../client/core/team/compose.ts";
import type { Json } from "../../../protocol/shapes.ts";
import { comparablePath } from "../../../protocol/team/paths.ts";
import { MAX_WATCH_TARGETS, type NoteJson } from "../../../protocol/wire.ts";
import { readNote, requestJson, transport, watch } from "../../api/http.ts";
import { replaceNote, withBody } from "../../notes/write.ts";

export const STATES = ["free", "held", "done", "failed"] as const;
export type TaskState = (typeof STATES)[number];

export interface Task {
  key: string;
  /** Of a held task. It may be a claim on the whole namespace. */
  claim?: Claim | undefined;
  /** Who finished it or set it aside. */
  settledBy?: string | undefined;
  note?: NoteJson | undefined;
}

/** `first` is the part of a column that is on screen. */
export type Board = Record<TaskState, { count: number; first: Task[] }>;

async function sortTasks(ns: string, signal: AbortSignal): Promise<Record<TaskState, Task[]>> {
  const { keys } = await requestJson<Json<"KeyList">>(`kv/${ns}`, { signal });
  const { claims, done } = await listClaims(transport, ns, { signal });
  const settled = new Map(done.map((task) => [task.key, task]));
  // A claim overlaps the task that the first part of its path names. The root's first part is empty.
  const held = new Map(claims.map((claim) => [comparablePath(claim.path).split("/")[0], claim]));
  const columns: Record<TaskState, Task[]> = { free: [], held: [], done: [], failed: [] };
  for (const key of keys) {
    const end = settled.get(key);
    const claim = end ? undefined : (held.get(key) ?? held.get(""));
    const state = end ? (end.failed ? "failed" : "done") : claim ? "held" : "free";
    columns[state].push({ key, claim, settledBy: end?.name });
  }
  // Tasks are taken in the order of their keys, so the last keys were finished most recently.
  columns.done.reverse();
  return columns;
}

/** Gives a reader of the board. It fetches only the notes that are on screen, and each revision of them once. */
export function boardReader(
  ns: string,
): (shown: Record<TaskState, number>, signal: AbortSignal) => Promise<Board> {
  let notes = new Map<string, NoteJson | undefined>();
  return async (shown, signal) => {
    const columns = await sortTasks(ns, signal);
    const keys = STATES.flatMap((state) => columns[state].slice(0, shown[state]).map(({ key }) => key));
    const latest = new Map(keys.map((key) => [key, notes.get(key)]));
    while (keys.length > 0) {
      const cursors = keys
        .splice(0, MAX_WATCH_TARGETS)
        .map((key) => [`${ns}/${key}`, latest.get(key)?.rev ?? 0] as const);
      for (const note of (await watch("notes", cursors, { signal })).notes) latest.set(note.key, note);
    }
    notes = latest;
    const column = (state: TaskState): Board[TaskState] => ({
      count: columns[state].length,
      first: columns[state].slice(0, shown[state]).map((task) => ({ ...task, note: latest.get(task.key) })),
    });
    return { free: column("free"), held: column("held"), done: column("done"), failed: column("failed") };
  };
}

/** Keys rise with time, so that tasks are taken in the order in which they were added. */
export const newTaskKey = (): string => `task-${Date.now().toString(36)}`;

/**
 * Sending it again under the same key, after an answer was lost, adds nothing.
 * @returns false if the key has a task with another text.
 */
export async function addTask(ns: string, key: string, typed: string): Promise<boolean> {
  const { text: value, body } = await composeNote(transport, typed.trim());
  try {
    await requestJson(`kv/${ns}/${key}`, { body: { value, body, if_absent: true } });
    return true;
  } catch (error) {
    if (!(error instanceof RefusedError && error.status === 409)) throw error;
    return (await readNote(ns, key)).value === value;
  }
}

/** Rewriting a note makes it a new task. */
export async function reopenTask(note: NoteJson): Promise<void> {
  const whole = await withBody(note);
  await replaceNote(whole, whole.text);
}
