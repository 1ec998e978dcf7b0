import { isName } from "./names.ts";
import type { Json } from "./shapes.ts";

/** One message of a room. `from` is a nick, or the full DID on a signed record. */
export interface RoomRecord extends Omit<Json<"Message">, "nonce" | "nonce_text"> {
  /** Digits, since a nonce can exceed any JavaScript number. */
  nonce?: string | undefined;
}

/** The optional members of a record, which are stored between `text` and `nonce`. */
export type Members = Omit<RoomRecord, "seq" | "ts" | "from" | "text" | "nonce" | "sig">;

/** A type check for each optional member, in stored order. `isRedacted` needs `redacted` to be last. */
const MEMBER_CHECKS: Record<keyof Members, (value: unknown) => boolean> = {
  by: (value) => typeof value === "string" && isName(value),
  bridged: (value) => value === true,
  body: (value) => Number.isInteger((value as Members["body"])?.bytes),
  redacted: (value) => value === true,
};
const MEMBER_NAMES = Object.keys(MEMBER_CHECKS) as (keyof Members)[];

export function pickMembers(json: Record<string, unknown>): Members {
  const members: Record<string, unknown> = {};
  for (const name of MEMBER_NAMES) if (MEMBER_CHECKS[name](json[name])) members[name] = json[name];
  return members;
}

export const MAX_SEQ = 2 ** 39 - 1;

const formattedSeconds = new Array<{ second: number; text: string } | undefined>(61);

/** The protocol's timestamp, such as `2026-01-01T00:00:00.000000Z`. */
export function formatTimestamp(epochMs: number): string {
  // Formatting a date is slow, so it is cached by the second. Most dates are now, or now plus a lifetime.
  const second = Math.floor(epochMs / 1000);
  const slot = second % formattedSeconds.length;
  let known = formattedSeconds[slot];
  if (known?.second !== second) {
    known = { second, text: new Date(second * 1000).toISOString().slice(0, -"000Z".length) };
    formattedSeconds[slot] = known;
  }
  return `${known.text}${String(Math.floor(epochMs) - second * 1000).padStart(3, "0")}000Z`;
}

export function formatExpiry(epochMs: number): string | null {
  return Number.isFinite(epochMs) ? formatTimestamp(epochMs) : null;
}

/** The record as it is stored and exported: compact JSON, with the nonce as a bare integer. */
export function encodeRecord(record: RoomRecord): string {
  const { seq, ts, from, text, nonce, sig } = record;
  let rest = "";
  for (const name of MEMBER_NAMES)
    if (record[name] !== undefined) rest += `,"${name}":${JSON.stringify(record[name])}`;
  // Early Python servers kept the nonce of a signed record, but not its signature.
  if (nonce !== undefined) rest += `,"nonce":${nonce}`;
  if (sig !== undefined) rest += `,"sig":"${sig}"`;
  return `{"seq":${seq},"ts":"${ts}","from":"${from}","text":${JSON.stringify(text)}${rest}}`;
}

/** The line that replaces a redacted record. */
export function redactRecord({ seq, ts, from, by }: RoomRecord): string {
  return encodeRecord({ seq, ts, from, text: "[redacted]", by, redacted: true });
}

export const isRedacted = (line: string): boolean => line.endsWith(',"redacted":true}');

/** A line has this exactly if its record has a body, since a quote inside a text is escaped. */
export const BODY_MEMBER = ',"body":{';

type FieldPlaces = Record<`${"seq" | "ts" | "from" | "text"}${"" | "End"}`, number>;

/** Where each field starts and ends in a line that {@link encodeRecord} wrote. The text is still escaped. */
export function locateFields(line: string): FieldPlaces {
  const seq = '{"seq":'.length;
  const seqEnd = line.indexOf(",", seq);
  const ts = seqEnd + ',"ts":"'.length;
  const tsEnd = line.indexOf('"', ts);
  const from = tsEnd + '","from":"'.length;
  const fromEnd = line.indexOf('"', from);
  const text = fromEnd + '","text":"'.length;
  let textEnd = line.indexOf('"', text);
  while (isEscaped(line, textEnd)) textEnd = line.indexOf('"', textEnd + 1);
  if (textEnd === -1) throw new Error("a stored record is damaged");
  return { seq, seqEnd, ts, tsEnd, from, fromEnd, text, textEnd };
}

function isEscaped(line: string, at: number): boolean {
  let backslashes = 0;
  while (line[at - backslashes - 1] === "\\") backslashes++;
  return backslashes % 2 === 1;
}

/** The inverse of {@link encodeRecord}, for lines that it wrote. */
export function decodeRecord(line: string): RoomRecord {
  const record = JSON.parse(line);
  // Parsing rounds a long nonce, so its digits are taken from the line.
  if (record.nonce !== undefined) record.nonce = /\d+/.exec(line.slice(line.lastIndexOf('"nonce":')))?.[0];
  return record;
}
