import { EMPTY_ALLOW_LIST } from "../../protocol/names.ts";
import type { RefusalFacts } from "../core/errors.ts";
import type { HttpResponse } from "../core/exchange.ts";
import type { Parameters } from "../core/paths.ts";
import type { Transport } from "../core/transport.ts";

// What the client does about features that a Python server (0.11 and later) lacks. See also reading.ts.

const NEEDED_FEATURES = {
  "a write id": "write-id",
  "a ttl or ifRev": "note-rev",
  "waiting for a note": "note-rev",
  "deleting a note": "note-rev",
  "a receipt": "receipts",
  "searching or paging the directory": "history",
} as const;

export function checkSupported(
  transport: Transport,
  operation: keyof typeof NEEDED_FEATURES,
  signal?: AbortSignal,
): Promise<void> {
  return transport.require(NEEDED_FEATURES[operation], operation, signal);
}

export const takesSignedNotes = (transport: Transport): Promise<boolean> => transport.has("signed-notes");

/** A Python server has no value for an empty allow-list, so there the owner lists only their own DID. */
export async function emptyAllowList(transport: Transport, owner: string): Promise<string> {
  return (await takesSignedNotes(transport)) ? EMPTY_ALLOW_LIST : owner;
}

/** Drops the optional parameters of an unsigned message that the server would ignore. */
export async function supportedPostOptions(
  transport: Transport,
  id: string,
  ack?: boolean,
): Promise<Parameters> {
  const { features } = await transport.infoIfKnown();
  return { id: features.includes("write-id") ? id : undefined, ack: ack && features.includes("ack") };
}

/** A Python server sends a note as text even if JSON is asked for: a warning, an empty line and the value. */
export function parseNoteText(text: string): { value: string } | undefined {
  const value = /^!! UNTRUSTED.*\n\n(.*)/.exec(text)?.[1];
  return value === undefined ? undefined : { value };
}

const STALE_NONCE = /^40[03] nonce (\d+) (?:is not greater than|was already used for \S+ \(last) (\d{1,19})/;

export function parseRefusalText({ status, text }: HttpResponse): RefusalFacts {
  const [, nonce, lastNonce] = STALE_NONCE.exec(text) ?? [];
  const storedSeq = status === 400 && lastNonce && /\nalready stored: \/r\/[^/]+\/(\d+)\s*$/.exec(text)?.[1];
  return {
    nonce,
    lastNonce,
    storedSeq: storedSeq ? Number(storedSeq) : undefined,
    currentValue: /\ncurrent value follows \(\d+ chars\):\n(.*)$/.exec(text.trimEnd())?.[1],
    isNoteAbsent: status === 404 && text.startsWith("404 no note"),
    wroteNothing: /^503 .*nothing was written/.test(text),
  };
}
