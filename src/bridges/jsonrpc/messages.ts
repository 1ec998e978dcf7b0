import { isObject } from "../../protocol/json.ts";

export type Id = string | number | null;
type RpcError = { code: number; message: string; data?: unknown };

export interface RpcMessage {
  jsonrpc: "2.0";
  id?: Id | undefined;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: RpcError;
}

/** A call's failure. A method throws it to choose the code, and `call` rejects with it. */
export class JsonRpcError extends Error {
  override name = "JsonRpcError";
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

const PARSE_ERROR = { code: -32700, message: "Parse error" };
const INVALID_REQUEST = { code: -32600, message: "Invalid Request" };
export const METHOD_NOT_FOUND = { code: -32601, message: "Method not found" };
export const INTERNAL_ERROR = { code: -32603, message: "Internal error" };

export const errorResponse = (id: Id | undefined, error: RpcError): RpcMessage => ({
  jsonrpc: "2.0",
  id: id ?? null,
  error,
});

/** An error response from the bridge itself. JSON-RPC leaves its code to implementations. */
export const bridgeError = (id: Id | undefined, message: string): RpcMessage =>
  errorResponse(id, { code: -32000, message });

const isId = (id: unknown): id is Id => id === null || typeof id === "string" || typeof id === "number";

/** The response to a value that is no valid message, where `undefined` stands for text that is not JSON. */
export function invalidResponse(value: unknown): RpcMessage {
  const id = isObject(value) && "method" in value && isId(value.id) ? value.id : null;
  return errorResponse(id, value === undefined ? PARSE_ERROR : INVALID_REQUEST);
}

/** The id of what is meant as a response, however malformed. */
export function responseIdIn(value: unknown): Id {
  if (!isObject(value) || "method" in value || !isId(value.id)) return null;
  return "jsonrpc" in value || "result" in value || "error" in value ? value.id : null;
}

export function isCall(value: unknown): value is RpcMessage & { method: string } {
  if (!isObject(value) || value.jsonrpc !== "2.0" || typeof value.method !== "string") return false;
  const { id, params } = value;
  return (
    (id === undefined || isId(id)) && (params === undefined || isObject(params) || Array.isArray(params))
  );
}

export function isResponse(value: unknown): value is RpcMessage & { id: Id } {
  if (!isObject(value) || value.jsonrpc !== "2.0" || "method" in value || !isId(value.id)) return false;
  return "result" in value || isObject(value.error);
}

export function metaOf({ params }: RpcMessage): Record<string, unknown> {
  return isObject(params) && isObject(params._meta) ? params._meta : {};
}

/** Adds to `params._meta`, unless the parameters are positional. */
export function withMeta(call: RpcMessage, meta: object): RpcMessage {
  const { params = {} } = call;
  return isObject(params) ? { ...call, params: { ...params, _meta: { ...metaOf(call), ...meta } } } : call;
}
