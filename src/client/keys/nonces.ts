import { existsSync, realpathSync } from "node:fs";
import { parseObject } from "../../protocol/json.ts";
import { ROOM_ALLOW, ROOM_OWNERS } from "../../protocol/names.ts";
import { NONCE_PATTERN } from "../../protocol/signing.ts";
import { TechnocoreError } from "../core/errors.ts";
import { nonceAfter } from "../core/nonces.ts";
import { readTextFile } from "./files.ts";
import { lockedUpdate } from "./locked-update.ts";

/** Above this many entries, those more than a day behind the clock are dropped. */
const PRUNE_ABOVE_ENTRIES = 1000;
const STALE_AFTER_MS = 86_400_000;
const OWNERSHIP = new RegExp(`^(?:${ROOM_OWNERS}|${ROOM_ALLOW})/(.*)$`);

/**
 * Hands out rising nonces, from a file that any number of processes may share.
 *
 * @example
 * const nonces = new NonceManager("nonces.json");
 * nonces.next("lobby"); // "1767225600000"
 */
export class NonceManager {
  readonly #path: string;
  readonly #now: () => number;

  constructor(statePath: string, now: () => number = Date.now) {
    this.#path = statePath;
    this.#now = now;
  }

  /**
   * The time in milliseconds, or one more than the last nonce if that is greater. It is on disk before this returns.
   *
   * @param scope a room, or `<namespace>/<key>` for a note.
   * @param above a nonce that was used elsewhere and must be exceeded too.
   * @throws if the file is damaged. Starting afresh could repeat a nonce.
   */
  next(scope: string, above = "0"): string {
    // A rename would replace a symbolic link rather than its target, and split the file in two.
    const path = existsSync(this.#path) ? realpathSync(this.#path) : this.#path;
    let nonce = "";
    lockedUpdate(path, () => {
      const spent = readNonces(path);
      const now = this.#now();
      nonce = nonceAfter([above, ...scopesSharingCounter(scope).map((each) => spent.get(each))], now);
      if (!NONCE_PATTERN.test(nonce)) {
        throw new TechnocoreError("this key has used the highest possible nonce there. Use another key.");
      }
      const kept = [...spent.set(scope, BigInt(nonce))].filter(
        ([, last]) => spent.size <= PRUNE_ABOVE_ENTRIES || last > now - STALE_AFTER_MS,
      );
      // Other tools that read this file keep only bare numbers.
      return `{${kept.map(([key, last]) => `${JSON.stringify(key)}:${last}`)}}\n`;
    });
    return nonce;
  }
}

/** A server has one nonce counter for a room's claims and allow-lists. */
export function scopesSharingCounter(scope: string): string[] {
  const room = OWNERSHIP.exec(scope)?.[1];
  return room === undefined ? [scope] : [`${ROOM_OWNERS}/${room}`, `${ROOM_ALLOW}/${room}`];
}

function readNonces(path: string): Map<string, bigint> {
  const entries = parseObject(readTextFile(path, "nonce file") ?? "{}");
  // A long number that was written with a point or an exponent has been rounded, perhaps down.
  const isDigits = (value: unknown): boolean =>
    (typeof value === "string" || Number.isSafeInteger(value)) && /^\d{1,20}$/.test(String(value));
  if (!entries || !Object.values(entries).every(isDigits)) {
    throw new TechnocoreError(
      `the nonce file ${path} is damaged: it must be one JSON object of whole numbers, such as {"lobby":1767225600000}. ` +
        "Mend it, or delete it to start again from the clock.",
    );
  }
  return new Map(Object.entries(entries).map(([scope, last]) => [scope, BigInt(String(last))]));
}
