import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import {
  type Artifact,
  Message,
  Role,
  type StreamResponse,
  Task,
  TaskState,
  taskStateToJSON,
} from "@a2a-js/sdk";
import type { Bridge } from "../core/bridge.ts";
import type { State, Table } from "../core/state.ts";
import { openStateNotes } from "./state-notes.ts";

type TaskEvent = NonNullable<StreamResponse["payload"]>;

export interface Change {
  state?: TaskState | undefined;
  message?: Message | undefined;
  artifacts?: Artifact[] | undefined;
  /** Append the parts to the existing artifacts instead of replacing them. */
  append?: boolean | undefined;
  lastChunk?: boolean | undefined;
}

/** The fields that ListTasks filters and sorts by, so it need not load every task. */
export interface Summary {
  id: string;
  contextId: string;
  state: TaskState | undefined;
  /** When the status last changed, in milliseconds. Unique, so it serves as a page token. */
  changedAt: number;
}

const MAX_TASKS = 1000;
/** A subscriber that falls this far behind is disconnected. */
const MAX_UNREAD_EVENTS = 512;
const MAX_TASK_CHARS = 2 * 1024 * 1024;

const { TASK_STATE_COMPLETED, TASK_STATE_FAILED, TASK_STATE_CANCELED, TASK_STATE_REJECTED } = TaskState;
const FINAL = [TASK_STATE_COMPLETED, TASK_STATE_FAILED, TASK_STATE_CANCELED, TASK_STATE_REJECTED];
const FINAL_OR_PAUSED = [...FINAL, TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED];

type HasStatus = Pick<Task, "status">;
export const isFinal = ({ status }: HasStatus): boolean => FINAL.some((state) => state === status?.state);
export const isFinalOrPaused = ({ status }: HasStatus): boolean =>
  FINAL_OR_PAUSED.some((state) => state === status?.state);

export const hasContent = ({ parts }: Pick<Message, "parts">): boolean =>
  parts.length > 0 && parts.every(({ content }) => content);

export const agentMessage = (text: string): Message =>
  Message.fromJSON({ messageId: randomUUID(), role: Role.ROLE_AGENT, parts: [{ text }] });

export const failure = (reason: string): Change => ({
  state: TASK_STATE_FAILED,
  message: agentMessage(reason),
});

export class Tasks {
  readonly #state: State;
  readonly #stored: Table<unknown>;
  readonly #summaries: Table<Summary>;
  readonly #publish: (id: string, state: string) => void;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #lastChangeAt = 0;

  constructor(bridge: Bridge) {
    this.#state = bridge.state;
    this.#stored = bridge.state.table("tasks", MAX_TASKS);
    this.#summaries = bridge.state.table("task summaries", MAX_TASKS);
    this.#publish = openStateNotes(bridge, MAX_TASKS);
  }

  get(id: string): Task | undefined {
    const json = this.#stored.get(id);
    return json === undefined ? undefined : Task.fromJSON(json);
  }

  /** Latest change first. */
  summaries(): Summary[] {
    return this.#summaries.values().sort((a, b) => b.changedAt - a.changedAt);
  }

  /** Buffers the task's events from now until `signal` aborts. */
  events(id: string, signal: AbortSignal): AsyncIterable<TaskEvent> {
    const unread = new PassThrough({ objectMode: true, highWaterMark: MAX_UNREAD_EVENTS / 2, signal });
    const keep = (event: TaskEvent): unknown => unread.write(event) || unread.destroy();
    this.#events.on(id, keep);
    // Avoid an unhandled error event. The iterator still throws the error.
    return unread.on("error", () => {}).once("close", () => this.#events.off(id, keep));
  }

  change(task: Task, { state, message, artifacts = [], append = false, lastChunk = false }: Change): Task {
    const ids = { taskId: task.id, contextId: task.contextId };
    const next = { ...task, artifacts: [...task.artifacts] };
    const events: TaskEvent[] = [];
    for (const artifact of artifacts) {
      const index = next.artifacts.findIndex(({ artifactId }) => artifactId === artifact.artifactId);
      const earlier = next.artifacts[index];
      if (!earlier) next.artifacts.push(artifact);
      else if (append) next.artifacts[index] = { ...earlier, parts: [...earlier.parts, ...artifact.parts] };
      else next.artifacts[index] = artifact;
      events.push({
        $case: "artifactUpdate",
        value: { ...ids, artifact, append, lastChunk, metadata: undefined },
      });
    }
    if (state !== undefined) {
      const said = message && { ...message, ...ids };
      if (said) next.history = [...task.history, said];
      this.#lastChangeAt = Math.max(Date.now(), this.#lastChangeAt + 1);
      const timestamp = new Date(this.#lastChangeAt).toISOString();
      next.status = { state, timestamp, message: said?.role === Role.ROLE_USER ? undefined : said };
      events.push({ $case: "statusUpdate", value: { ...ids, status: next.status, metadata: undefined } });
    }

    const json = Task.toJSON(next);
    if (JSON.stringify(json).length > MAX_TASK_CHARS) {
      const emptied = { ...task, history: task.history.slice(0, 1), artifacts: [] };
      return this.change(emptied, failure("the task grew past 2 MiB."));
    }
    const { id, contextId, status } = next;
    this.#state.atomically(() => {
      this.#stored.set(id, json);
      const changedAt = Date.parse(status?.timestamp ?? "");
      this.#summaries.set(id, { id, contextId, state: status?.state, changedAt });
      if (state !== undefined && state !== task.status?.state) this.#publish(id, taskStateToJSON(state));
    });
    for (const event of events) this.#events.emit(task.id, event);
    return next;
  }
}
