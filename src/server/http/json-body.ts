import type { IncomingMessage } from "node:http";
import { type Refusal, refuse } from "../../rules/refusals.ts";
import type { Fields } from "../parameters/fields.ts";
import { BUFFER_OVERHEAD_BYTES } from "./reply.ts";

export const MAX_BODY_BYTES = 256 * 1024;
export const BODY_SECONDS = 10;
const MAX_BYTES_UNDER_WAY = 32 * 1024 * 1024;

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });
/** Each escape of a JSON text in turn. The group captures a surrogate that has no partner. */
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)/gi;

/** Reads POST bodies, with a bound on each and on all that are arriving at once. */
export class BodyReader {
  #bytesUnderWay = 0;

  async read(request: IncomingMessage): Promise<Buffer> {
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES)
      throw refuse("body-too-large", MAX_BODY_BYTES);
    return this.#collect(request);
  }

  #collect(request: IncomingMessage): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      // After a refusal the rest is read and dropped: closing on unread data would lose the reply.
      const finish = (refusal?: Refusal): void => {
        clearTimeout(timer);
        request.off("data", take).off("end", finish).off("error", abandon);
        this.#bytesUnderWay -= bytes + chunks.length * BUFFER_OVERHEAD_BYTES;
        if (refusal) reject(refusal);
        else resolve(Buffer.concat(chunks));
      };
      const take = (chunk: Buffer): void => {
        chunks.push(chunk);
        bytes += chunk.length;
        // A body can come a byte at a time.
        this.#bytesUnderWay += chunk.length + BUFFER_OVERHEAD_BYTES;
        if (bytes > MAX_BODY_BYTES) finish(refuse("body-too-large", MAX_BODY_BYTES));
        else if (this.#bytesUnderWay > MAX_BYTES_UNDER_WAY) finish(refuse("overloaded", { retryAfter: 1 }));
      };
      const abandon = (): void => finish(refuse("body-timeout", BODY_SECONDS));
      const timer = setTimeout(abandon, BODY_SECONDS * 1000);
      request.on("data", take).on("end", finish).on("error", abandon);
    });
  }
}

export function parseJsonBody(bytes: Buffer): Fields {
  if (bytes.length === 0) return {};
  let text: string;
  let value: unknown;
  try {
    text = strictUtf8.decode(bytes);
    value = JSON.parse(text);
  } catch {
    throw refuse("bad-json");
  }
  if (/\\ud[89a-f]/i.test(text))
    for (const [, lone] of text.matchAll(ESCAPE)) if (lone) throw refuse("bad-json");
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw refuse("not-an-object");
  return value as Fields;
}
