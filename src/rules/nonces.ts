import type { Signature } from "../protocol/signing.ts";
import { digest } from "./digest.ts";
import type { Draft } from "./draft.ts";

/** Records a nonce as the signer's last in the row `id`. A message also gives the `seq` that it got. */
export function spendNonce(
  draft: Draft,
  id: string,
  { nonce, sig }: Omit<Signature, "did">,
  seq?: number,
): void {
  const previous = draft.nonces.get(id);
  if (!previous) draft.totals.remembered++;
  draft.nonces.set(id, {
    nonce,
    seq: seq ?? null,
    proof: seq === undefined ? null : digest(sig),
    // If the clock steps back, the nonce must not be forgotten sooner, which would allow a replay.
    writtenAt: Math.max(draft.now, previous?.writtenAt ?? 0),
    indexedAt: previous?.indexedAt ?? draft.now,
  });
}
