import { AGENT_CARD_PATH, AgentCard, SSE_HEADERS } from "@a2a-js/sdk";
import { isV1JsonRpcMethod } from "@a2a-js/sdk/compat/v0_3";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { toJsonRpcError, VersionNotSupportedError } from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { isObject, parseJson } from "../../protocol/json.ts";
import { bearerOf, isSameSecret } from "../../serving/secrets.ts";
import type { Bridge } from "../core/bridge.ts";
import { type Incoming, json, type ListenOptions, listen, plain, type Reply } from "../core/listener.ts";
import { checkDids } from "../jsonrpc/frames.ts";
import { errorResponse, invalidResponse, isCall } from "../jsonrpc/messages.ts";
import { openOutbox } from "../jsonrpc/outbox.ts";
import { followAnswers, taskIdOf } from "./answers.ts";
import { cardOf, legacyCardOf } from "./card.ts";
import { asEvents } from "./event-stream.ts";
import { type Agent, methodsFor } from "./methods.ts";
import { failure, isFinal, Tasks } from "./tasks.ts";

export interface EndpointOptions extends ListenOptions {
  room: string;
  agent: string;
  token: string;
  /** Members of the agent card, such as `name` and `skills`. */
  card?: object | undefined;
}

/** Small enough to fit in a frame even if it does not compress. */
const MAX_REQUEST_BYTES = 128 * 1024;
/** Proxies and clients close idle streams. */
const HEARTBEAT_MS = 15_000;
const LEGACY_VERSION = "0.3";
const TRANSPORTS = new Map<string, typeof JsonRpcTransportHandler | typeof LegacyJsonRpcTransportHandler>([
  ["1.0", JsonRpcTransportHandler],
  [LEGACY_VERSION, LegacyJsonRpcTransportHandler],
]);

export function startEndpoint(bridge: Bridge, options: EndpointOptions): Promise<string> {
  const { room, token } = options;
  checkDids([options.agent]);
  return listen(bridge, options, async (origin) => {
    const card = cardOf(origin, room, [...TRANSPORTS.keys()], options.card);
    const tasks = new Tasks(bridge);
    const outbox = openOutbox(bridge, (requestId) => failUnsent(tasks, requestId));
    const agent = { bridge, room, card, tasks, outbox };
    await followAnswers(bridge, tasks, room, options.agent);
    return async (request) => {
      const { method, url } = request;
      if (method === "GET" && url.pathname === `/${AGENT_CARD_PATH}`) return cardReply(origin, card, request);
      if (method !== "POST" || url.pathname !== "/")
        return plain(404, `this is an A2A agent. See /${AGENT_CARD_PATH}.`);
      if (isSameSecret(bearerOf(request.headers), token)) return call(agent, request);
      return plain(401, "send the bridge's token as Authorization: Bearer <token>.", {
        "www-authenticate": "Bearer",
      });
    };
  });
}

/** The major and minor version, from the header or else the query. Without either, A2A assumes 0.3. */
function versionOf({ headers, url }: Incoming): string {
  const inQuery = [...url.searchParams].find(([name]) => name.toLowerCase() === "a2a-version")?.[1];
  return String(headers["a2a-version"] || inQuery || LEGACY_VERSION)
    .split(".", 2)
    .join(".");
}

/** The SDK lets a 0.3 send wait if it has no configuration, but not if that only lacks `blocking`. */
function blockingByDefault(params: unknown): unknown {
  if (!isObject(params) || !isObject(params.configuration)) return params;
  const { configuration } = params;
  return { ...params, configuration: { ...configuration, blocking: configuration.blocking ?? true } };
}

function cardReply(origin: string, card: AgentCard, request: Incoming): Reply {
  const body = versionOf(request) === LEGACY_VERSION ? legacyCardOf(origin, card) : AgentCard.toJSON(card);
  return json(body, 200, { vary: "A2A-Version" });
}

/** Fails a task whose message could not be posted, since the agent will never answer it. */
function failUnsent(tasks: Tasks, requestId: string): void {
  const task = tasks.get(taskIdOf(requestId));
  if (task && !isFinal(task))
    tasks.change(task, failure("the room refused the message. The bridge's log says why."));
}

async function call(agent: Agent, request: Incoming): Promise<Reply> {
  const frame = parseJson((await request.body(MAX_REQUEST_BYTES)).toString());
  if (!isCall(frame)) return json(invalidResponse(frame));
  const errorReply = (error: unknown): Reply => json(errorResponse(frame.id, toJsonRpcError(error)));
  const requestedVersion = versionOf(request);
  const Transport = TRANSPORTS.get(requestedVersion);
  if (!Transport) return errorReply(new VersionNotSupportedError("set A2A-Version to 1.0 or 0.3."));
  if (requestedVersion === LEGACY_VERSION && isV1JsonRpcMethod(frame.method))
    return errorReply(new VersionNotSupportedError(`${frame.method} needs the header A2A-Version: 1.0.`));

  const transport = new Transport(methodsFor(agent, request.signal));
  // ListTasks has only optional parameters, but the SDK wants an object.
  const { params = {} } = frame;
  const answer = await transport.handle(
    { ...frame, params: requestedVersion === LEGACY_VERSION ? blockingByDefault(params) : params },
    new ServerCallContext({ requestedVersion }),
  );
  if (!(Symbol.asyncIterator in answer)) return json(answer);
  try {
    // An error before the first event is sent as a plain JSON response.
    const { value: first } = await answer.next();
    return { status: 200, headers: SSE_HEADERS, body: asEvents(first, answer, HEARTBEAT_MS) };
  } catch (error) {
    return errorReply(error);
  }
}
