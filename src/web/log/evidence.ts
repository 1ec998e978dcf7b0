import { evidenceFromRecord } from "../../client/core/evidence.ts";
import { type Receipt, receiptPayload } from "../../protocol/receipt.ts";
import { requestJson } from "../api/http.ts";
import { sha256Hex, verify } from "../identity/ed25519.ts";
import { PUBLIC_URL } from "../state/address.ts";
import type { Message } from "./message.ts";

const REVOKE_URL_AFTER_MS = 60_000;

/** It fails for a message that has just been redacted, which is then not saved. */
async function fetchReceipt(message: Message): Promise<Receipt> {
  const receipt = await requestJson<Receipt>(`r/${message.room}/${message.seq}/receipt`);
  const expected = receiptPayload({ ...message, sha256: await sha256Hex(message.text) });
  if (await verify(receipt.server, expected, receipt.sig)) return receipt;
  throw new Error("The server's receipt for this message does not verify.");
}

export async function saveEvidence(message: Message): Promise<void> {
  const { room, generation, seq } = message;
  const receipt = await fetchReceipt(message);
  const evidence = { ...evidenceFromRecord(message, { origin: PUBLIC_URL, room, generation }), receipt };
  const file = new Blob([`${JSON.stringify(evidence, null, 2)}\n`], { type: "application/json" });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: `evidence-${room}-${seq}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_URL_AFTER_MS);
}
