import { evidenceFromRecord } from "../../client/core/evidence.ts";
import { messagePlace, readBody, sha256Hex } from "../../client/core/team/bodies.ts";
import { type Receipt, receiptPayload } from "../../protocol/receipt.ts";
import { requestJson, transport } from "../api/http.ts";
import { verify } from "../identity/ed25519.ts";
import { download } from "../parts/copy.tsx";
import { PUBLIC_URL } from "../state/address.ts";
import { cachedBody } from "../team/bodies/load.ts";
import type { Message } from "./message.ts";

/** It fails for a message that has just been redacted, which is then not saved. */
async function fetchReceipt(message: Message): Promise<Receipt> {
  const receipt = await requestJson<Receipt>(`r/${message.room}/${message.seq}/receipt`);
  const expected = receiptPayload({
    generation: receipt.generation,
    ...message,
    sha256: await sha256Hex(message.text),
  });
  if (await verify(receipt.server, expected, receipt.sig)) return receipt;
  throw new Error("The server's receipt for this message does not verify.");
}

export async function saveEvidence(message: Message): Promise<void> {
  const receipt = await fetchReceipt(message);
  const { room, generation = receipt?.generation ?? 0, seq } = message;
  const body =
    message.body && (cachedBody(message.body)?.text ?? (await readBody(transport, messagePlace(room, seq))));
  const evidence = {
    ...evidenceFromRecord(message, { origin: PUBLIC_URL, room, generation, body }),
    receipt,
  };
  download(`${JSON.stringify(evidence, null, 2)}\n`, `evidence-${room}-${seq}.json`);
}
