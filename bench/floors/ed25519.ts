import { sign, verify } from "node:crypto";
import { setImmediate as yieldToSignals } from "node:timers/promises";
import { moveTo } from "../harness/machine.ts";
import type { Contender } from "../harness/rounds.ts";
import { signers } from "../traffic/signers.ts";
import { distinctTexts } from "../traffic/texts.ts";

/** Signatures a second that `node:crypto` verifies on the server's core, with the keys already parsed. */
export function ed25519Floor(): Contender {
  const texts = distinctTexts();
  const messages = signers().map(({ privateKey, publicKey }) => {
    const payload = Buffer.from(texts.next().value);
    return { payload, publicKey, signature: sign(null, payload, privateKey) };
  });

  return async (seconds) => {
    moveTo("server");
    const start = performance.now();
    const elapsedSeconds = () => (performance.now() - start) / 1000;
    let verified = 0;
    while (elapsedSeconds() < seconds) {
      for (const { payload, publicKey, signature } of messages) {
        if (verify(null, payload, publicKey, signature)) verified++;
      }
      await yieldToSignals();
    }
    const value = verified / elapsedSeconds();
    moveTo("load");
    return { value };
  };
}
