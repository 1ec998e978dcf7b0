import { parseObject } from "../../protocol/json.ts";
import { quote } from "../../protocol/text.ts";
import { createSender, type Send } from "../core/outbound.ts";
import { PeerError } from "../core/retry.ts";

type Json = Record<string, unknown>;

interface CallOptions {
  body?: Json;
  /** The ghost to act as, in place of the bridge's own user. */
  as?: string;
  /** Error codes that are given back rather than thrown. */
  expected?: string[];
}

/** A path whose values are escaped. */
export const path = (pieces: TemplateStringsArray, ...values: string[]): string =>
  String.raw(pieces, ...values.map(encodeURIComponent));

/** The client-server API, as an application service calls it. */
export class Homeserver {
  readonly #url: string;
  readonly #token: string;
  readonly #send: Send;

  constructor(url: string, token: string, signal: AbortSignal) {
    this.#url = url.replace(/\/+$/, "");
    this.#token = token;
    // Private addresses are allowed because the operator chose this one.
    this.#send = createSender({ signal, allowPrivateTargets: true });
  }

  /** @param endpoint what follows `/_matrix/client/`. */
  async call(method: string, endpoint: string, { body, as, expected = [] }: CallOptions = {}): Promise<Json> {
    const url = `${this.#url}/_matrix/client/${endpoint}${as ? path`?user_id=${as}` : ""}`;
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const answer = await this.#send(url, { method, headers, body: body && JSON.stringify(body) });
    const json = parseObject(answer.text);
    if (json && (answer.ok || expected.includes(String(json.errcode)))) return json;
    const problem = typeof json?.errcode === "string" ? quote(json.errcode) : "and not as Matrix does";
    const hint = answer.status === 401 ? ". Check that it has loaded the registration file" : "";
    // Before Matrix 1.10, servers send `retry_after_ms` instead of the header.
    const retryAfterMs = answer.retryAfterMs || Number(json?.retry_after_ms) || 0;
    throw new PeerError(`the homeserver answered ${answer.status} ${problem}${hint}`, retryAfterMs);
  }
}
