import { isDeepStrictEqual } from "node:util";
import {
  type AgentCard,
  Message,
  Part,
  Role,
  type SendMessageRequest,
  type StreamResponse,
  Task,
  TaskState,
} from "@a2a-js/sdk";
import {
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { type Bridge, nameFor } from "../core/bridge.ts";
import { pack, REPLY_KEY } from "../jsonrpc/frames.ts";
import type { Outbox } from "../jsonrpc/outbox.ts";
import { requestIdOf } from "./answers.ts";
import { hasContent, isFinal, isFinalOrPaused, type Tasks } from "./tasks.ts";

export interface Agent {
  bridge: Bridge;
  room: string;
  card: AgentCard;
  tasks: Tasks;
  outbox: Outbox;
}

const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_SIZE = 100;

const noPush = (): Promise<never> => Promise.reject(new PushNotificationNotSupportedError());

function withHistory(task: Task, length: number | undefined): Task {
  return length === undefined ? task : { ...task, history: length > 0 ? task.history.slice(-length) : [] };
}

const isSameContent = (one: Message, other: Message): boolean =>
  isDeepStrictEqual(one.parts.map(Part.toJSON), other.parts.map(Part.toJSON));

/** The A2A methods, for one HTTP request. `gone` aborts when its client disconnects. */
export function methodsFor(
  { bridge, room, card, tasks, outbox }: Agent,
  gone: AbortSignal,
): A2ARequestHandler {
  function find(id: string): Task {
    const task = tasks.get(id);
    if (!task) throw new TaskNotFoundError("there is no such task.");
    return task;
  }

  function checkOutbox(): void {
    if (outbox.isFull(room)) throw new Error("too many messages wait for the room. Try again later.");
  }

  /** Queues a message for the agent. A resent message only returns its existing task. */
  function submit({ message, configuration, metadata }: SendMessageRequest): Task {
    if (!message?.messageId || !hasContent(message))
      throw new RequestMalformedError("the message needs a messageId, and parts that have content.");
    // Ignoring this would leave the client waiting for a push notification.
    if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
    const id = message.taskId || nameFor(message.messageId);
    const task = message.taskId
      ? find(id)
      : (tasks.get(id) ?? Task.fromJSON({ id, contextId: message.contextId || room }));
    const earlier = task.history.find(({ messageId }) => messageId === message.messageId);
    if (earlier && !isSameContent(earlier, message))
      throw new RequestMalformedError("another message has had this messageId. Give each its own.");
    if (message.contextId && message.contextId !== task.contextId)
      throw new RequestMalformedError("the task is in another context. Leave contextId out.");
    if (earlier) return task;
    if (isFinal(task))
      throw new UnsupportedOperationError("the task has ended. Send the message without a taskId.");
    checkOutbox();

    const asked = { ...message, taskId: id, contextId: task.contextId, role: Role.ROLE_USER };
    const requestId = requestIdOf(task);
    const acceptedOutputModes = configuration?.acceptedOutputModes;
    const params = {
      message: Message.toJSON(asked),
      configuration: acceptedOutputModes?.length ? { acceptedOutputModes } : undefined,
      metadata,
      _meta: { [REPLY_KEY]: room },
    };
    const packed = pack({ jsonrpc: "2.0", id: requestId, method: "SendMessage", params });
    bridge.state.atomically(() => {
      outbox.push(room, { packed, id: requestId });
      tasks.change(task, { state: TaskState.TASK_STATE_SUBMITTED, message: asked });
    });
    return find(id);
  }

  /** Yields the task, and then each update until it ends or needs input. */
  async function* follow(task: Task): AsyncGenerator<StreamResponse, void, undefined> {
    const events = tasks.events(task.id, gone);
    yield { payload: { $case: "task", value: task } };
    for await (const payload of events) {
      yield { payload };
      if (payload.$case === "statusUpdate" && isFinalOrPaused(payload.value)) return;
    }
  }

  return {
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
    getAgentCard: async () => card,
    getAuthenticatedExtendedAgentCard: () =>
      Promise.reject(new UnsupportedOperationError("this agent has only its public card.")),

    async sendMessage(request) {
      const task = submit(request);
      if (!request.configuration?.returnImmediately && !isFinalOrPaused(task))
        for await (const _ of follow(task));
      return withHistory(find(task.id), request.configuration?.historyLength);
    },

    async *sendMessageStream(request) {
      const task = withHistory(submit(request), request.configuration?.historyLength);
      if (isFinalOrPaused(task)) yield { payload: { $case: "task", value: task } };
      else yield* follow(task);
    },

    async *resubscribe({ id }) {
      const task = find(id);
      if (isFinal(task)) throw new UnsupportedOperationError("the task has ended. Use GetTask.");
      yield* follow(task);
    },

    async getTask({ id, historyLength }) {
      return withHistory(find(id), historyLength);
    },

    async listTasks(request) {
      const { contextId, status, pageToken, statusTimestampAfter, pageSize = DEFAULT_PAGE_SIZE } = request;
      const after = statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0;
      const before = pageToken ? Number(pageToken) : Number.POSITIVE_INFINITY;
      const check = (isValid: boolean, rule: string): void => {
        if (!isValid) throw new RequestMalformedError(rule);
      };
      check(pageSize >= 1 && pageSize <= MAX_PAGE_SIZE, `pageSize must be 1 to ${MAX_PAGE_SIZE}.`);
      check(!Number.isNaN(after), "statusTimestampAfter must be an ISO 8601 time.");
      check(!Number.isNaN(before), "pageToken must be the nextPageToken of an earlier page.");
      check(status !== TaskState.UNRECOGNIZED, "status must be a state such as TASK_STATE_WORKING.");
      const matching = tasks
        .summaries()
        .filter((each) => (!contextId || each.contextId === contextId) && (!status || each.state === status))
        .filter(({ changedAt }) => changedAt >= after);
      const rest = matching.filter(({ changedAt }) => changedAt < before);
      const last = rest.length > pageSize ? rest[pageSize - 1] : undefined;
      const page = rest.slice(0, pageSize).map(({ id }) => {
        const task = withHistory(find(id), request.historyLength);
        return request.includeArtifacts ? task : { ...task, artifacts: [] };
      });
      return {
        tasks: page,
        pageSize,
        totalSize: matching.length,
        nextPageToken: String(last?.changedAt ?? ""),
      };
    },

    async cancelTask({ id }) {
      const task = find(id);
      if (task.status?.state === TaskState.TASK_STATE_CANCELED) return task;
      if (isFinal(task)) throw new TaskNotCancelableError("the task has ended.");
      checkOutbox();
      bridge.state.atomically(() => {
        const packed = pack({ jsonrpc: "2.0", method: "CancelTask", params: { id } });
        outbox.push(room, { packed, id: `${id}-cancel` });
        tasks.change(task, { state: TaskState.TASK_STATE_CANCELED });
      });
      return find(id);
    },
  };
}
