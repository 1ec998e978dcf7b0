import type { IncomingMessage } from "node:http";
import { type Reply, textReply } from "../http/reply.ts";

const METHODS = ["GET", "POST"];
const REQUEST_HEADERS = ["Accept", "Accept-Language", "Content-Language", "Content-Type"];
const EXPOSED_HEADERS =
  "X-Room-Generation, X-Room-Last-Seq, X-Ignored, X-Error-Code, X-Error-Details, Retry-After";
/** These are allowed too, but a preflight reply lists them only if the page asks for them. */
const ON_REQUEST = ["Authorization", "Last-Event-ID", "MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"];

export function allowsOrigin(origin: string | undefined, allowed: readonly string[]): boolean {
  return allowed.includes("*") || (origin !== undefined && allowed.includes(origin));
}

/** A shared cache must tell origins apart even for a reply that grants nothing. */
export function variesByOrigin(allowed: readonly string[]): boolean {
  return allowed.length > 0 && !allowed.includes("*");
}

export function corsHeaders(origin: string | undefined, allowed: readonly string[]): string[] {
  if (!allowsOrigin(origin, allowed)) return [];
  const granted = origin !== undefined && variesByOrigin(allowed) ? origin : "*";
  return ["Access-Control-Allow-Origin", granted, "Access-Control-Expose-Headers", EXPOSED_HEADERS];
}

export function answerPreflight(
  { method, headers }: IncomingMessage,
  allowed: readonly string[],
): Reply | undefined {
  if (method !== "OPTIONS") return undefined;
  const wantedMethod = headers["access-control-request-method"];
  if (headers.origin === undefined || wantedMethod === undefined) return undefined;
  const wantedHeaders = (headers["access-control-request-headers"] ?? "").toLowerCase().split(/[\s,]+/);
  const granted = [
    ...REQUEST_HEADERS,
    ...ON_REQUEST.filter((name) => wantedHeaders.includes(name.toLowerCase())),
  ];
  const isAllowed = (name: string): boolean => !name || granted.some((each) => each.toLowerCase() === name);
  const terms = [
    ["Access-Control-Allow-Methods", METHODS.join(", ")],
    ["Access-Control-Allow-Headers", granted.join(", ")],
    ["Access-Control-Max-Age", "600"],
  ].flat();
  const problem =
    (!allowsOrigin(headers.origin, allowed) && "origin: the operator can list it in CHAT_CORS_ORIGINS") ||
    (!METHODS.includes(wantedMethod) && `method: use ${METHODS.join(" or ")}`) ||
    (!wantedHeaders.every(isAllowed) && `headers: send only ${REQUEST_HEADERS.join(", ")}`);
  if (!problem) return { ...textReply("OK\n", "never"), headers: terms };
  const refused = textReply(`Disallowed CORS ${problem}.\n`, "never");
  return { ...refused, status: 400, headers: [...terms, "X-Error-Code", "cors-disallowed"] };
}
