import { hash } from "node:crypto";
import { Verifier } from "../../ed25519/verify.ts";
import { isDid } from "../../protocol/did.ts";
import { type Receipt, receiptPayload } from "../../protocol/receipt.ts";
import { hasDigest } from "../../protocol/signing.ts";
import type { TechnocoreClient } from "../client.ts";
import { RefusedError, TechnocoreError, UnsupportedError } from "../core/errors.ts";
import { EVIDENCE_VERSION, type Evidence, evidenceFromRecord } from "../core/evidence.ts";
import { verifyRecord } from "../keys/signing.ts";
import { type ExportedRecord, parseExport } from "./export.ts";

export interface RecordSelector {
  seq?: number | undefined;
  nonce?: string | undefined;
  did?: string | undefined;
}

function checkSelector({ seq, nonce, did }: RecordSelector): void {
  if (seq === undefined && nonce === undefined && did === undefined) {
    throw new TechnocoreError("select a record by at least one of seq, nonce and did.");
  }
}

/** The one signed record that matches all that is given. `undefined` if none or several do. */
export function findSignedRecord(
  records: readonly ExportedRecord[],
  selector: RecordSelector,
): ExportedRecord | undefined {
  checkSelector(selector);
  const matching = records.filter(
    ({ seq, nonce, from, sig }) =>
      sig !== undefined &&
      nonce !== undefined &&
      seq === (selector.seq ?? seq) &&
      nonce === (selector.nonce ?? nonce) &&
      from === (selector.did ?? from),
  );
  return matching.length === 1 ? matching[0] : undefined;
}

/** The part of a piece of evidence that its signatures cover. */
export interface Proven extends Pick<Evidence, "did" | "room" | "nonce" | "text" | "body"> {
  /** Signed by `receipt.server`, and covers `generation`, `seq` and `ts`. Anyone can sign one, so check whose it is. */
  receipt?: Receipt;
}

/** What the evidence proves, or `undefined` if it does not verify. Anyone may have edited its other members. */
export function provenBy(evidence: Evidence): Proven | undefined {
  if (!verifyEvidence(evidence)) return undefined;
  const { did, room, nonce, text, body, receipt } = evidence;
  const signed = { did, room, nonce, text, ...(body !== undefined && { body }) };
  if (!receipt) return signed;
  const { v, server, generation, seq, ts, from, sha256, sig } = receipt;
  return { ...signed, receipt: { v, server, room, generation, seq, ts, from, sha256, sig } };
}

/**
 * Checks the signature offline, and any body and receipt too. It never throws.
 * No signature covers some members: {@link provenBy} gives only those that are proven.
 */
export function verifyEvidence(evidence: Evidence): boolean {
  const { v, room, did, nonce, text, sig, body, receipt } = evidence ?? {};
  if (v !== EVIDENCE_VERSION || ![room, did, nonce, text, sig].every((member) => typeof member === "string"))
    return false;
  return (
    verifyRecord(room, { from: did, nonce, text, sig }) &&
    (body === undefined || (typeof body === "string" && hasDigest(text, hash("sha256", body)))) &&
    (receipt === undefined || isReceiptFor(evidence, receipt))
  );
}

/** Whether the DID in a receipt's `server` signed it. It never throws. */
export function verifyReceipt(receipt: Receipt): boolean {
  const { v, server, sig, room, generation, seq, ts, from, sha256 } = receipt ?? {};
  return (
    v === 1 &&
    [server, sig, room, ts, from, sha256].every((member) => typeof member === "string") &&
    [generation, seq].every(Number.isSafeInteger) &&
    isDid(server) &&
    new Verifier(server).verify(receiptPayload(receipt), sig)
  );
}

function isReceiptFor(evidence: Evidence, receipt: Receipt): boolean {
  const expected = { ...evidence, from: evidence.did, sha256: hash("sha256", evidence.text) };
  const covered = ["room", "generation", "seq", "ts", "from", "sha256"] as const;
  return verifyReceipt(receipt) && covered.every((name) => receipt[name] === expected[name]);
}

/** Finds a signed record in a room, verifies it, and adds any body and the server's receipt. */
export async function captureEvidence(
  client: TechnocoreClient,
  { room, ...selector }: RecordSelector & { room: string },
): Promise<Evidence> {
  checkSelector(selector);
  const { generation, ndjson } = await client.exportRoom(room);
  const record = findSignedRecord(parseExport(ndjson), selector);
  if (!record) {
    throw new TechnocoreError(
      "no single signed record matches: it may be unsigned, be one of several (add its seq), or already have left the ring.",
    );
  }
  const body = record.body && (await client.rooms.body(room, record.seq));
  const evidence = evidenceFromRecord(record, { origin: client.origin, room, generation, body });
  if (!verifyEvidence(evidence))
    throw new TechnocoreError(`the signature of record ${record.seq} did not verify.`);

  const receipt = await client.rooms.receipt(room, record.seq).catch((error) => {
    // The record may have just left the ring. It is evidence without a receipt too.
    if (error instanceof UnsupportedError || (error instanceof RefusedError && error.status === 410))
      return undefined;
    throw error;
  });
  if (receipt && !isReceiptFor(evidence, receipt))
    throw new TechnocoreError(`the server's receipt for record ${record.seq} did not verify.`);
  return receipt ? { ...evidence, receipt } : evidence;
}
