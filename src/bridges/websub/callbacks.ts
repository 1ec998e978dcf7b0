import { createHmac, randomBytes } from "node:crypto";
import { failureOf, type PeerAnswer, type Send } from "../core/outbound.ts";
import type { Intent } from "./requests.ts";

// The hub's requests to its subscribers. Section numbers refer to the WebSub specification.

export type Subscription = Omit<Intent, "mode" | "leaseSeconds"> & { expiresAt: number };

export const CONTENT_TYPE = "application/json";

/** A notification's body. It omits the text, so the hub never signs what strangers wrote. */
export const contentOf = (room: string, { epoch, seq }: { epoch: number; seq: number }): string =>
  JSON.stringify({ room, epoch, last_seq: seq });

export const linksOf = (hubOrigin: string, self: string): string =>
  `<${hubOrigin}/>; rel="hub", <${self}>; rel="self"`;

/** Reports name only the host, as a callback's path and query are secret. */
export const hostOf = (callback: string): string => new URL(callback).host;

/** §5.3. It rejects unless the callback echoes the challenge. */
export async function verifyIntent(
  send: Send,
  { mode, topic, callback, leaseSeconds }: Intent,
): Promise<void> {
  const challenge = randomBytes(24).toString("base64url");
  const answer = await ask(send, callback, {
    "hub.mode": mode,
    "hub.topic": topic,
    "hub.challenge": challenge,
    ...(mode === "subscribe" && { "hub.lease_seconds": String(leaseSeconds) }),
  });
  if (!answer.ok) throw failureOf(answer);
  if (answer.text !== challenge) throw new Error("it did not echo the challenge");
}

/** §5.2. */
export async function deny(
  send: Send,
  { topic, callback }: Pick<Intent, "topic" | "callback">,
  reason: string,
): Promise<void> {
  await ask(send, callback, { "hub.mode": "denied", "hub.topic": topic, "hub.reason": reason });
}

/**
 * §7 and §7.1.
 * @returns false if the subscriber has ended its subscription with a 410.
 */
export async function deliver(
  send: Send,
  hubOrigin: string,
  { self, callback, secret }: Subscription,
  body: string,
): Promise<boolean> {
  const headers = {
    "content-type": CONTENT_TYPE,
    link: linksOf(hubOrigin, self),
    ...(secret && {
      "x-hub-signature": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
    }),
  };
  const answer = await send(callback, { method: "POST", headers, body, ignoreAnswerBody: true });
  if (!answer.ok && answer.status !== 410) throw failureOf(answer);
  return answer.ok;
}

/** §5.1.1: the callback's own query stays as it is. */
function ask(send: Send, callback: string, parameters: Record<string, string>): Promise<PeerAnswer> {
  return send(`${callback}${callback.includes("?") ? "&" : "?"}${new URLSearchParams(parameters)}`);
}
