import type { IncomingMessage } from "node:http";
import { Refusal, refuse } from "../../rules/refusals.ts";
import { readBody } from "../../serving/body.ts";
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
    let held = 0;
    const onChunk = (bytes: number): Error | undefined => {
      // The overhead counts because a caller can send a body one byte at a time.
      held += bytes + BUFFER_OVERHEAD_BYTES;
      this.#bytesUnderWay += bytes + BUFFER_OVERHEAD_BYTES;
      return this.#bytesUnderWay > MAX_BYTES_UNDER_WAY ? refuse("overloaded", { retryAfter: 1 }) : undefined;
    };
    try {
      const body = await readBody(request, MAX_BODY_BYTES, { timeoutMs: BODY_SECONDS * 1000, onChunk });
      if (body) return body;
      throw refuse("body-too-large", MAX_BODY_BYTES);
    } catch (error) {
      throw error instanceof Refusal ? error : refuse("body-timeout", BODY_SECONDS);
    } finally {
      this.#bytesUnderWay -= held;
    }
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
