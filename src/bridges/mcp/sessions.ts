import { isObject } from "../../protocol/json.ts";
import { parseExact, stringifyExact } from "../jsonrpc/exact-json.ts";
import { REPLY_KEY } from "../jsonrpc/frames.ts";
import { isCall, metaOf, type RpcMessage, withMeta } from "../jsonrpc/messages.ts";

// All MCP connections of one key share two mailboxes. To tell them apart, a session name is added to each id,
// or to a notification's `_meta`. The receiver removes it, so ids quoted in parameters still match. MCP
// revision 2026-07-28 has no sessions, so the name is optional.

const SESSION_KEY = "chat.technocore/session";
const TAGGED_ID = /^tc:(\w{1,32}):(.+)$/s;

/** A caller sends this notification to end its session. */
export const CLOSE_METHOD = "chat.technocore/close";

export function tag(message: RpcMessage, session: string): RpcMessage {
  if (session === "") return message;
  if (message.id === undefined) return withMeta(message, { [SESSION_KEY]: session });
  return { ...message, id: `tc:${session}:${stringifyExact(message.id)}` };
}

/** Reverses {@link tag}. The session is empty if the message had none. */
export function untag(tagged: RpcMessage): { session: string; message: RpcMessage } {
  const { [SESSION_KEY]: named, [REPLY_KEY]: _reply, ...meta } = metaOf(tagged);
  const message = { ...tagged };
  if (isCall(message) && isObject(message.params)) {
    const { _meta, ...params } = message.params;
    message.params = Object.keys(meta).length > 0 ? { ...params, _meta: meta } : params;
  }
  const [, session, spelled = ""] = TAGGED_ID.exec(String(message.id)) ?? [];
  const id = parseExact(spelled);
  if (session && (typeof id === "string" || typeof id === "number"))
    return { session, message: { ...message, id } };
  return { session: typeof named === "string" ? named.slice(0, 32) : "", message };
}

/** The id of the request that a message cancels, if it does. Such a request gets no response. */
export function cancelledBy({ method, params }: RpcMessage): string | number | undefined {
  const id = method === "notifications/cancelled" && isObject(params) ? params.requestId : undefined;
  return typeof id === "string" || typeof id === "number" ? id : undefined;
}
