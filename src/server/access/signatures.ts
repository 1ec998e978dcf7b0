import { availableParallelism } from "node:os";
import { LRUCache } from "lru-cache";
import { Verifier } from "../../ed25519/verify.ts";
import { isDid } from "../../protocol/did.ts";
import { NONCE_PATTERN, SIGNATURE_PATTERN, type Signature } from "../../protocol/signing.ts";
import { refuse } from "../../rules/refusals.ts";
import { detach } from "../../store/utf8.ts";
import { MAX_SIGNATURE_CHECKS } from "../load/limits.ts";

/** On one core, the thread pool would only add the cost of switching threads. */
const ONE_CORE = availableParallelism() === 1;
const MAX_CACHED_KEYS = 20_000;

export class Signatures {
  readonly #verifiers = new LRUCache<string, Verifier>({ max: MAX_CACHED_KEYS });
  #underWay = 0;

  async check({ did, nonce, sig }: Signature, payload: string): Promise<void> {
    if (!NONCE_PATTERN.test(nonce)) throw refuse("bad-nonce", nonce);
    const verifier = this.#verifiers.get(did) ?? this.#newVerifier(did);
    if (!SIGNATURE_PATTERN.test(sig)) throw refuse("bad-signature-encoding");
    if (this.#underWay >= MAX_SIGNATURE_CHECKS) throw refuse("overloaded", { retryAfter: 1 });
    this.#underWay++;
    try {
      const isValid = ONE_CORE
        ? verifier.verify(payload, sig)
        : await verifier.verifyInBackground(payload, sig);
      if (!isValid) throw refuse("bad-signature", { did, payload });
    } finally {
      this.#underWay--;
    }
  }

  #newVerifier(did: string): Verifier {
    if (!isDid(did)) throw refuse("bad-did", did);
    const verifier = new Verifier(did);
    this.#verifiers.set(detach(did), verifier);
    return verifier;
  }
}
