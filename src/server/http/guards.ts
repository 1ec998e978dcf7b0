import type { IncomingMessage } from "node:http";
import { refuse } from "../../rules/refusals.ts";

/** Enough for a full note of four-byte characters, each as twelve bytes of escapes. */
export const MAX_URL_BYTES = 128 * 1024;
export const HEADER_LIMITS = { fields: 48, bytes: 8192 };

export function checkSize({ url = "", rawHeaders }: IncomingMessage): void {
  // Each field counts its name, its value and four bytes of punctuation.
  let bytes = 2 * rawHeaders.length;
  for (const part of rawHeaders) bytes += part.length;
  if (rawHeaders.length > 2 * HEADER_LIMITS.fields || bytes > HEADER_LIMITS.bytes) {
    throw refuse("headers-too-large", HEADER_LIMITS);
  }
  if (url.length > MAX_URL_BYTES) throw refuse("url-too-long", MAX_URL_BYTES);
}
