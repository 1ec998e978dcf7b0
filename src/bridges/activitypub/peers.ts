import { LRUCache } from "lru-cache";
import { parseObject } from "../../protocol/json.ts";
import { createSender, failureOf, type PeerAnswer, type Send, type SenderOptions } from "../core/outbound.ts";
import { Undeliverable } from "../core/retry.ts";
import { type Scheme, type SigningKey, signedHeaders } from "./signatures.ts";
import { ACTIVITY_STREAMS, type Json, MEDIA_TYPE } from "./vocabulary.ts";

export class Gone extends Error {}

const MAX_KNOWN_ORIGINS = 2000;
/** Servers refuse a signature with any of these. */
const REJECTIONS = [400, 401, 403];

export class Peers {
  readonly #send: Send;
  readonly #allowsHttp: boolean;
  readonly #fetchKey: SigningKey;
  readonly #schemes = new LRUCache<string, Scheme>({ max: MAX_KNOWN_ORIGINS });

  constructor(options: SenderOptions, fetchKey: SigningKey) {
    this.#send = createSender(options);
    this.#allowsHttp = options.allowPrivateTargets === true;
    this.#fetchKey = fetchKey;
  }

  post(inbox: string, key: SigningKey, activity: Json): Promise<PeerAnswer> {
    const body = JSON.stringify({ "@context": ACTIVITY_STREAMS, ...activity });
    return this.#sendSigned("POST", inbox, key, { "content-type": MEDIA_TYPE }, body);
  }

  async fetch(id: string): Promise<Json> {
    const answer = await this.#sendSigned("GET", id, this.#fetchKey, { accept: MEDIA_TYPE });
    if (answer.status === 410) throw new Gone("it has been deleted");
    if (!answer.ok) throw failureOf(answer);
    // Check the content type, or a file that a user uploaded could pose as a document.
    const isActivityStreams =
      answer.contentType.startsWith(MEDIA_TYPE) ||
      (answer.contentType.startsWith("application/ld+json") && answer.contentType.includes(ACTIVITY_STREAMS));
    const document = isActivityStreams ? parseObject(answer.text) : undefined;
    if (document?.id !== id) throw new Error("it is not an ActivityStreams document with that id");
    return document;
  }

  /** Servers do not advertise their signature scheme, so a rejected request is retried with the other. */
  async #sendSigned(
    method: string,
    url: string,
    key: SigningKey,
    headers: Record<string, string>,
    body?: string,
  ): Promise<PeerAnswer> {
    const { origin, protocol } = new URL(url);
    // A key fetched over plain HTTP could be forged.
    if (protocol !== "https:" && !this.#allowsHttp)
      throw new Undeliverable("it is not an https URL. To allow that, pass --allow-private-targets.");
    const attempt = async (scheme: Scheme): Promise<PeerAnswer> =>
      this.#send(url, {
        method,
        body,
        ignoreAnswerBody: method === "POST",
        headers: await signedHeaders(scheme, key, { method, url, headers }, body),
      });

    const usual = this.#schemes.get(origin) ?? "cavage";
    const first = await attempt(usual);
    if (!REJECTIONS.includes(first.status)) return first;
    const other = usual === "cavage" ? "rfc9421" : "cavage";
    const second = await attempt(other);
    if (second.ok) this.#schemes.set(origin, other);
    // If both fail, the first answer is more useful: the second scheme may just be unsupported.
    return second.ok ? second : first;
  }
}
