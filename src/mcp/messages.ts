import { isObject, parseJson, parseObject, quoteLongIntegers } from "../protocol/json.ts";

export interface RpcMessage {
  id?: unknown;
  method?: unknown;
  params?: { requestId?: unknown; _meta?: Record<string, unknown> };
}

export const rpcError = (code: number, message: string, id: unknown = null): object => ({
  jsonrpc: "2.0",
  id,
  error: { code, message },
});

/**
 * Parses what a host sent, over stdio or HTTP, or gives `undefined` if it is not JSON. The SDK's own parser would
 * round a nonce of 19 digits, and drop a request that has `null` for something optional.
 */
export function parseMessages(text: string): RpcMessage | RpcMessage[] | null | undefined {
  const parsed = parseJson(quoteLongIntegers(text.trim()));
  for (const message of [parsed].flat()) if (isObject(message)) repair(message);
  return parsed as RpcMessage;
}

function repair(message: Record<string, unknown>): void {
  const { params } = message;
  if (params === null || (Array.isArray(params) && params.length === 0)) delete message.params;
  if (!isObject(params)) return;
  if (typeof params.arguments === "string")
    params.arguments = params.arguments === "" ? null : (parseObject(params.arguments) ?? params.arguments);
  for (const members of [params, params._meta].filter(isObject))
    for (const key in members) if (members[key] === null) delete members[key];
}
