import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

export function bearerOf({ authorization }: IncomingHttpHeaders): string | undefined {
  return authorization === undefined ? undefined : /^bearer +(.*)$/i.exec(authorization)?.[1];
}

/** Compares hashes in constant time, so that timing reveals not even the length. An empty secret never matches. */
export function isSameSecret(offered: string | undefined, secret: string): boolean {
  const matches = timingSafeEqual(hash("sha256", offered ?? "", "buffer"), hash("sha256", secret, "buffer"));
  return matches && secret !== "";
}
