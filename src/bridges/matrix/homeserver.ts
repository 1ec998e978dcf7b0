import { parseObject } from "../../protocol/json.ts";
import { quote } from "../../protocol/text.ts";
import { createSender } from "../core/outbound.ts";
import { PeerError } from "../core/retry.ts";

interface CallOptions {
  body?: object;
  /** The ghost to act as, in place of the bridge's own user. */
  as?: string;
  /** Error codes that are given back rather than thrown. */
  expected?: string[];
}

export const FORBIDDEN = ["M_FORBIDDEN"];

export const path = (pieces: TemplateStringsArray, ...values: string[]): string =>
  String.raw(pieces, ...values.map(encodeURIComponent));

/** Calls the client-server API as an application service. `endpoint` is what follows `/_matrix/client/`. */
export type Homeserver = (
  method: string,
  endpoint: string,
  options?: CallOptions,
) => Promise<Record<string, unknown>>;

export function homeserverAt(baseUrl: string, token: string, signal: AbortSignal): Homeserver {
  // Private addresses are allowed because the operator chose this one.
  const send = createSender({ signal, allowPrivateTargets: true });
  return async (method, endpoint, { body, as, expected = [] } = {}) => {
    const url = `${baseUrl.replace(/\/+$/, "")}/_matrix/client/${endpoint}${as ? path`?user_id=${as}` : ""}`;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const answer = await send(url, { method, headers, body: body && JSON.stringify(body) });
    const json = parseObject(answer.text);
    if (json && (answer.ok || expected.includes(String(json.errcode)))) return json;
    const problem = typeof json?.errcode === "string" ? quote(json.errcode) : "and not as Matrix does";
    const hint = answer.status === 401 ? ". Check that it has loaded the registration file" : "";
    // Before Matrix 1.10, servers send `retry_after_ms` instead of the header.
    const retryAfterMs = answer.retryAfterMs || Number(json?.retry_after_ms) || 0;
    throw new PeerError(`the homeserver answered ${answer.status} ${problem}${hint}`, retryAfterMs);
  };
}
