import type { Receipt } from "../../protocol/receipt.ts";
import { TechnocoreError } from "./errors.ts";
import type { Message } from "./pages.ts";

export const EVIDENCE_VERSION = 1;

/** A signed message, kept so that anyone can check it offline. Its signature covers `room`, `nonce` and `text`. */
export interface Evidence {
  v: number;
  origin: string;
  room: string;
  generation: number;
  capturedAt: string;
  seq: number;
  ts: string;
  did: string;
  nonce: string;
  text: string;
  sig: string;
  /** The message's body. The signature covers it through its digest in `text`. */
  body?: string;
  /** The server's signature on `generation`, `seq` and `ts`. Compare its `server` with the DID that you trust. */
  receipt?: Receipt;
}

/** Builds evidence without verifying it. The order of its members is part of the file format. */
export function evidenceFromRecord(
  { seq, ts, from, text, nonce, sig }: Message,
  context: {
    origin: string;
    room: string;
    generation: number;
    capturedAt?: string;
    body?: string | undefined;
  },
): Evidence {
  if (nonce === undefined || sig === undefined)
    throw new TechnocoreError(`record ${seq} is not signed, so it proves nothing.`);
  const { origin, room, generation, capturedAt = new Date().toISOString(), body } = context;
  const signed = { did: from, nonce, text, sig, ...(body !== undefined && { body }) };
  return { v: EVIDENCE_VERSION, origin, room, generation, capturedAt, seq, ts, ...signed };
}
