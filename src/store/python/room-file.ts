import { isUtf8 } from "node:buffer";
import { closeSync, openSync, readSync } from "node:fs";
import { isDid } from "../../protocol/did.ts";
import { parseObject } from "../../protocol/json.ts";
import { isName } from "../../protocol/names.ts";
import { encodeRecord, pickMembers } from "../../protocol/record.ts";
import { NONCE_PATTERN } from "../../protocol/signing.ts";
import type { ImportedRecord } from "../../rules/operator/import.ts";
import { MAX_IMPORTED_SEQ, type Skip } from "./layout.ts";

const NEWLINE = 0x0a;
/** Far above the longest record, which is under 20 KB. */
const MAX_LINE_BYTES = 256 * 1024;
/**
 * Exports and searches step through missing seqs, so a damaged seq must not leave a huge hole. No ring holds this
 * many.
 */
const LONGEST_HOLE = 1_000_000;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z$/;

// Lines are copied out before any is handed on, so one buffer serves every file.
const buffer = Buffer.alloc(MAX_LINE_BYTES);

/** The records of a room's file, in order. `skip` hears of each line that is not taken byte for byte. */
export function* readRoomFile(path: string, skip: Skip): Generator<ImportedRecord> {
  let [lineNumber, lastSeq, lastAt] = [0, 0, 0];
  for (const line of linesOf(path)) {
    lineNumber++;
    if (line === "") continue;
    const record = line === undefined ? undefined : toRecord(line, lastAt);
    const place = `${path}:${lineNumber}`;
    if (!record) skip(place, "it is not a whole record");
    else if (record.seq <= lastSeq) skip(place, "its seq is not above the one before it");
    else if (lastSeq > 0 && record.seq - lastSeq > LONGEST_HOLE)
      skip(place, "its seq is far above the one before it");
    else {
      if (record.line !== line) skip(place, "it is now spelled as the server writes records", "changed");
      [lastSeq, lastAt] = [record.seq, record.at];
      yield record;
    }
  }
}

function toRecord(original: string, notBefore: number): ImportedRecord | undefined {
  const json = parseObject(original) ?? {};
  const { seq, ts, from, text, nonce, sig } = json;
  if (typeof seq !== "number" || !Number.isInteger(seq) || seq < 1 || seq > MAX_IMPORTED_SEQ)
    return undefined;
  if (typeof ts !== "string" || typeof from !== "string" || typeof text !== "string") return undefined;
  if (!isName(from) && !isDid(from)) return undefined;
  const digits = typeof nonce !== "object" && NONCE_PATTERN.test(String(nonce)) ? String(nonce) : undefined;
  const proof = { nonce: digits, sig: typeof sig === "string" && /^[\w-]{86}$/.test(sig) ? sig : undefined };
  // A text view gives each record one line, so a control character must not get in. No server wrote one.
  const oneLine = text.replace(/[\p{Cc}\p{Cs}]/gu, " ");
  const line = encodeRecord({
    seq,
    ts: ts.replace(/[^\w:.+ -]/g, ""),
    from,
    text: oneLine,
    ...pickMembers(json),
    ...proof,
  });
  // Expiry needs times that never go back. A record with no readable time counts as old as the one before.
  const at = Math.max(notBefore, (TIMESTAMP.test(ts) && Date.parse(ts)) || 0);
  const signature =
    digits !== undefined && isDid(from) ? { did: from, nonce: digits, sig: proof.sig } : undefined;
  return { seq, at, bytes: Buffer.byteLength(line) + 1, line, signature };
}

/** Each line, trimmed, which also drops a byte-order mark. One that is too long or not UTF-8 is `undefined`. */
function* linesOf(path: string): Generator<string | undefined> {
  const file = openSync(path, "r");
  try {
    for (let position = 0, isInLongLine = false; ; ) {
      const length = readSync(file, buffer, 0, buffer.length, position);
      if (length === 0) return;
      // Only the file's last line may lack its newline.
      const end = length < buffer.length ? length : buffer.lastIndexOf(NEWLINE) + 1;
      const lines: (string | undefined)[] = [];
      for (let start = 0; start < end; ) {
        const newline = buffer.subarray(0, end).indexOf(NEWLINE, start);
        const bytes = buffer.subarray(start, newline === -1 ? end : newline);
        lines.push(isUtf8(bytes) && !isInLongLine ? bytes.toString().trim() : undefined);
        isInLongLine = false;
        start += bytes.length + 1;
      }
      isInLongLine = end === 0;
      position += end || length;
      yield* lines;
    }
  } finally {
    closeSync(file);
  }
}
