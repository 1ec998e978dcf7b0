import { Artifact, Message, Role, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus } from "@a2a-js/sdk";
import { isObject, parseJson } from "../../protocol/json.ts";
import { repliesTo } from "../../protocol/team/mentions.ts";
import { wholeText } from "../core/bodies.ts";
import type { Bridge } from "../core/bridge.ts";
import { relay } from "../core/relay.ts";
import { isSignedBy, readFrame } from "../jsonrpc/frames.ts";
import { isCall, isResponse, type RpcMessage } from "../jsonrpc/messages.ts";
import { agentMessage, type Change, failure, hasContent, isFinal, type Tasks } from "./tasks.ts";

interface Answer extends Change {
  taskId: string;
}

/** A request's id is `<task id>-<turn number>`. */
export const requestIdOf = ({ id, history }: Task): string => `${id}-${history.length}`;
export const taskIdOf = (requestId: unknown): string => String(requestId).split("-", 1).join();

export async function followAnswers(
  bridge: Bridge,
  tasks: Tasks,
  room: string,
  agent: string,
): Promise<void> {
  // After a crash the last message may be delivered again, and must not be appended twice.
  const once = bridge.state.oncePerKey("applied", 1);

  async function readReply(seq: number, text: string): Promise<Answer | undefined> {
    const [asked] = (await bridge.client.rooms.read(room, { since: seq - 1, limit: 1 })).messages;
    if (asked?.seq !== seq || asked.from !== bridge.did) return undefined;
    const request = parseJson(await readFrame(bridge, room, asked));
    if (!isCall(request)) return undefined;
    return {
      taskId: taskIdOf(request.id),
      ...completedWith(agentMessage(text.replace(/^re: *\d+[:,]? ?/i, ""))),
    };
  }

  await relay(bridge, room, async ({ message, id }) => {
    if (!isSignedBy([agent], room, message)) return;
    const seq = repliesTo(message.text);
    const answer = seq
      ? await readReply(seq, await wholeText(bridge, room, message))
      : toAnswer(parseJson(await readFrame(bridge, room, message)));
    const task = answer && tasks.get(answer.taskId);
    if (answer && task && !isFinal(task)) once(id, () => tasks.change(task, answer));
  });
}

function completedWith(message: Message): Change {
  const artifact = { ...Artifact.fromJSON({ artifactId: "answer" }), parts: message.parts };
  const state = TaskState.TASK_STATE_COMPLETED;
  return { state, message: fromAgent(message), artifacts: [artifact], lastChunk: true };
}

function fromAgent(message: Message): Message {
  if (!hasContent(message)) throw new Error("a message needs parts that have content");
  return { ...message, role: Role.ROLE_AGENT, messageId: message.messageId || crypto.randomUUID() };
}

function checked(artifact: Artifact | undefined): Artifact {
  if (!artifact?.artifactId || !hasContent(artifact))
    throw new Error("an artifact needs an artifactId, and parts that have content");
  return artifact;
}

function statusChange(status: TaskStatus | undefined): Change {
  if (!status || status.state <= TaskState.TASK_STATE_UNSPECIFIED)
    throw new Error("it needs a message, or a status with a state such as TASK_STATE_COMPLETED");
  return { state: status.state, message: status.message && fromAgent(status.message) };
}

function responseChange({ result, error }: RpcMessage): Change {
  if (error) return failure(String(error.message));
  const { message, task } = isObject(result) ? result : {};
  if (message) return completedWith(Message.fromJSON(message));
  const { status, artifacts } = Task.fromJSON(task ?? {});
  return { ...statusChange(status), artifacts: artifacts.map(checked), lastChunk: true };
}

function artifactChange(params: unknown): Change {
  const { artifact, append, lastChunk } = TaskArtifactUpdateEvent.fromJSON(params);
  return { artifacts: [checked(artifact)], append, lastChunk };
}

function toAnswer(frame: unknown): Answer | undefined {
  if (isResponse(frame)) return orFailure(taskIdOf(frame.id), () => responseChange(frame));
  if (!isCall(frame) || !isObject(frame.params)) return undefined;
  const { method, params } = frame;
  const taskId = String(params.taskId);
  if (method === "TaskStatusUpdate")
    return orFailure(taskId, () => statusChange(TaskStatus.fromJSON(params.status ?? {})));
  return method === "TaskArtifactUpdate" ? orFailure(taskId, () => artifactChange(params)) : undefined;
}

/** An invalid frame fails its task, since ignoring it would leave the client waiting forever. */
function orFailure(taskId: string, read: () => Change): Answer {
  try {
    return { taskId, ...read() };
  } catch (error) {
    return { taskId, ...failure(`the agent's answer is not valid A2A: ${(error as Error).message}.`) };
  }
}
