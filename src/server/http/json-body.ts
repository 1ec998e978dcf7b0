import type { IncomingMessage } from "node:http";
import { Refusal, refuse } from "../../rules/refusals.ts";
import { readBody } from "../../serving/body.ts";
import { BODY_SECONDS, MAX_ARRIVING_BODY_BYTES, MAX_BODY_BYTES } from "../load/limits.ts";
import type { Fields } from "../parameters/fields.ts";
import { BUFFER_OVERHEAD_BYTES } from "./reply.ts";

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });
/** Matches one escape in JSON text. The group captures an unpaired surrogate. */
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)/gi;

export class BodyReader {
  #arriving = 0;

  async read(request: IncomingMessage, maxBytes = MAX_BODY_BYTES): Promise<Buffer> {
    let held = 0;
    const onChunk = (bytes: number): Error | undefined => {
      // The overhead counts because a caller can send a body one byte at a time.
      held += bytes + BUFFER_OVERHEAD_BYTES;
      this.#arriving += bytes + BUFFER_OVERHEAD_BYTES;
      return this.#arriving > MAX_ARRIVING_BODY_BYTES ? refuse("overloaded", { retryAfter: 1 }) : undefined;
    };
    try {
      const body = await readBody(request, maxBytes, { timeoutMs: BODY_SECONDS * 1000, onChunk });
      if (body) return body;
      throw refuse("body-too-large", maxBytes);
    } catch (error) {
      throw error instanceof Refusal ? error : refuse("body-timeout", BODY_SECONDS);
    } finally {
      this.#arriving -= held;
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
    for (const [, unpaired] of text.matchAll(ESCAPE)) if (unpaired) throw refuse("bad-json");
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw refuse("not-an-object");
  return value as Fields;
}
