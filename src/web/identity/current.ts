import type { Bytes } from "../../client/core/seed.ts";
import { shortDid } from "../../protocol/did.ts";
import { PUBLIC_URL } from "../state/address.ts";
import { Cell } from "../state/cell.ts";
import { type Identity, identityFromSeed } from "./ed25519.ts";

const KEYS = "keys";

export const identity = new Cell<Identity | undefined>(undefined);

/** Tells other tabs which key was forgotten, so that they stop signing with it. */
const otherTabs = new BroadcastChannel(`${PUBLIC_URL} forget-key`);
otherTabs.onmessage = ({ data: did }) => identity.value?.did === did && identity.set(undefined);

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

/** Where storage is blocked, no key can have been kept. */
const keptIdentity = (): Promise<Identity | undefined> =>
  withKeys<Identity | undefined>((keys) => keys.get(PUBLIC_URL)).catch(() => undefined);

const NO_WAY_BACK = "Only its seed or passkey can bring it back.";

export async function restoreIdentity(): Promise<void> {
  const kept = await keptIdentity();
  if (kept) identity.set(kept);
}

export async function adoptSeed(seed: Bytes, keep: boolean): Promise<void> {
  const adopted = await identityFromSeed(seed);
  if (keep) {
    // Another tab may have remembered a key since this one was opened.
    const { did = adopted.did } = (await keptIdentity()) ?? {};
    if (did !== adopted.did && !confirm(`Replace the remembered key ${shortDid(did)}? ${NO_WAY_BACK}`))
      return;
    await withKeys((keys) => keys.put(adopted, PUBLIC_URL));
  }
  identity.set(adopted);
}

export async function forgetIdentity({ did }: Identity): Promise<void> {
  if (!confirm(`Forget the key ${shortDid(did)}? ${NO_WAY_BACK}`)) return;
  if ((await keptIdentity())?.did === did) await withKeys((keys) => keys.delete(PUBLIC_URL));
  identity.set(undefined);
  otherTabs.postMessage(did);
}
