import { availableParallelism } from "node:os";
import { isDid } from "../../protocol/did.ts";
import { NONCE_PATTERN, SIGNATURE_PATTERN, type Signature } from "../../protocol/signing.ts";
import { refuse } from "../../rules/refusals.ts";
import { SIGNATURE_CHECKS } from "../load/limits.ts";
import { VerifierPool } from "./verifier-pool.ts";
import { type Check, verify } from "./verify.ts";

/**
 * Checks the signatures of writes. The first few of each turn of the event loop are checked at once, so a quiet server
 * starts no thread. The rest go to the other cores. With only one core they stay here too: their time then counts
 * towards the turn's length, and `Turns` queues the client that floods.
 */
export class Signatures {
  readonly #pool: VerifierPool | undefined;
  #checksThisTurn = 0;

  constructor(cores = availableParallelism()) {
    if (cores > 1) this.#pool = new VerifierPool(Math.min(cores - 1, SIGNATURE_CHECKS.threads));
  }

  async check({ did, nonce, sig }: Signature, payload: string): Promise<void> {
    if (!NONCE_PATTERN.test(nonce)) throw refuse("bad-nonce", nonce);
    if (!isDid(did)) throw refuse("bad-did", did);
    if (!SIGNATURE_PATTERN.test(sig)) throw refuse("bad-signature-encoding");
    const check: Check = [did, payload, sig];
    const isValid = this.#pool && this.#isBusyTurn() ? await this.#pool.verify(check) : verify(check);
    if (!isValid) throw refuse("bad-signature", { did, payload });
  }

  close(): void {
    this.#pool?.close();
  }

  #isBusyTurn(): boolean {
    if (this.#checksThisTurn++ === 0)
      setImmediate(() => {
        this.#checksThisTurn = 0;
      });
    return this.#checksThisTurn > SIGNATURE_CHECKS.onMainThread;
  }
}
