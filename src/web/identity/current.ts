import type { Bytes } from "../../client/core/seed.ts";
import { PUBLIC_URL } from "../state/address.ts";
import { Cell } from "../state/cell.ts";
import { type Identity, identityFromSeed } from "./ed25519.ts";

const KEYS = "keys";

export const identity = new Cell<Identity | undefined>(undefined);

/** Tells other tabs that the key was forgotten, so that they stop signing with it. */
const otherTabs = new BroadcastChannel(`${PUBLIC_URL} forget-key`);
otherTabs.onmessage = () => identity.set(undefined);

/** Only IndexedDB can store a key without exposing its bytes to scripts. */
function withKeys<Result>(use: (keys: IDBObjectStore) => IDBRequest<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("technocore");
    opening.onupgradeneeded = () => opening.result.createObjectStore(KEYS);
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(KEYS, "readwrite");
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      const request = use(transaction.objectStore(KEYS));
      opening.result.close();
    };
  });
}

export async function restoreIdentity(): Promise<void> {
  // Where storage is blocked, no key can have been kept.
  const kept = await withKeys<Identity | undefined>((keys) => keys.get(PUBLIC_URL)).catch(() => undefined);
  if (kept) identity.set(kept);
}

export async function adoptSeed(seed: Bytes, keep: boolean): Promise<void> {
  const adopted = await identityFromSeed(seed);
  if (keep) await withKeys((keys) => keys.put(adopted, PUBLIC_URL));
  identity.set(adopted);
}

export async function forgetIdentity(): Promise<void> {
  try {
    await withKeys((keys) => keys.delete(PUBLIC_URL));
  } finally {
    identity.set(undefined);
    otherTabs.postMessage(null);
  }
}
