import { parseExact, stringifyExact } from "../jsonrpc/exact-json.ts";
import { REPLY_KEY } from "../jsonrpc/frames.ts";
import { isCall, isObject, metaOf, type RpcMessage, withMeta } from "../jsonrpc/messages.ts";

// One key may have several MCP connections open, and they share two mailboxes. So each id on the wire
// starts with its connection's name, and each notification has that name in `_meta`. Both ends take it
// off again, which keeps the ids that MCP repeats in parameters true. Revision 2026-07-28 needs no
// connection, and a caller that speaks it by hand may leave the name out.

const SESSION_KEY = "chat.technocore/session";
const TAGGED_ID = /^tc:(\w{1,32}):(.+)$/s;

/** The notification with which a caller says that its connection has ended. */
export const CLOSE_METHOD = "chat.technocore/close";

export function tag(message: RpcMessage, session: string): RpcMessage {
  if (session === "") return message;
  if (message.id === undefined) return withMeta(message, { [SESSION_KEY]: session });
  return { ...message, id: `tc:${session}:${stringifyExact(message.id)}` };
}

/** The message as it was before it travelled, and its connection's name, which may be empty. */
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
