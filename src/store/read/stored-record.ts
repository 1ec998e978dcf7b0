import { DID_PREFIX, shortDid } from "../../protocol/did.ts";
import { BODY_MEMBER, decodeRecord, locateFields, type RoomRecord } from "../../protocol/record.ts";
import { fromUtf8, toUtf8, type Utf8 } from "../utf8.ts";

/** The most that a nonce and a signature take, at the end of a line. */
const PROOF_BYTES = 130;
const LONG_NONCE = /"nonce":(\d{16,})[,}]/;
const SIGNED_OPENING = toUtf8(` <${shortDid("")}`);
const SHORT_DID_CHARS = 4;

/** One line of a room. Each form that a reply needs is made at most once, and only when asked for. */
export class StoredRecord {
  /** Exactly as exported, without the newline. */
  readonly line: Utf8;
  #seq = 0;
  #shortDid = 0;
  #did = "";
  #hasBody = false;
  #text: Utf8 | undefined;
  #json: Utf8 | undefined;

  constructor(line: Utf8) {
    this.line = line;
  }

  get seq(): number {
    this.#seq ||= Number.parseInt(this.line.slice('{"seq":'.length, this.line.indexOf(",")), 10);
    return this.#seq;
  }

  /** Valid only for two signed records, after `shortDid` has been read on both. */
  hasWriterOf(other: StoredRecord): boolean {
    return this.#did === other.#did;
  }

  /** The last characters of the DID, packed into a number for quick comparison. 0 for a nick. */
  get shortDid(): number {
    this.#text ??= this.#renderText(false);
    return this.#shortDid;
  }

  get text(): Utf8 {
    this.#text ??= this.#renderText(false);
    return this.#text;
  }

  /** The same line with the DID in full, for when its short form is ambiguous. */
  get textWithFullDid(): Utf8 {
    return this.#renderText(true);
  }

  /** Its object in a JSON view, which repeats as a string a nonce that a double would round. */
  get json(): Utf8 {
    if (this.#json === undefined) {
      const nonce = LONG_NONCE.exec(this.line.slice(-PROOF_BYTES))?.[1];
      const isExact = nonce === undefined || Number.isSafeInteger(Number(nonce));
      this.#json = isExact ? this.line : (`${this.line.slice(0, -1)},"nonce_text":"${nonce}"}` as Utf8);
    }
    return this.#json;
  }

  get hasBody(): boolean {
    this.#text ??= this.#renderText(false);
    return this.#hasBody;
  }

  decode(): RoomRecord {
    return decodeRecord(fromUtf8(this.line));
  }

  #renderText(fullDid: boolean): Utf8 {
    const { line } = this;
    const { seq, seqEnd, ts, tsEnd, from, fromEnd, text, textEnd } = locateFields(line);
    this.#hasBody = line.includes(BODY_MEMBER, textEnd);
    const isSigned = line.startsWith(DID_PREFIX, from);
    const shownFrom = isSigned && !fullDid ? fromEnd - SHORT_DID_CHARS : from;
    for (let at = fromEnd - SHORT_DID_CHARS; isSigned && !fullDid && at < fromEnd; at++) {
      this.#shortDid = (this.#shortDid << 7) | line.charCodeAt(at);
    }
    if (isSigned) this.#did = line.slice(from, fromEnd);
    const opening = !isSigned ? " <~" : fullDid ? " <" : SIGNED_OPENING;
    // JSON's syntax is ASCII, so unescaping the bytes as they are leaves them in UTF-8.
    const escaped = line.slice(text, textEnd);
    const words = escaped.includes("\\") ? JSON.parse(`"${escaped}"`) : escaped;
    // `join` makes a flat string. `+` would make a rope, which every later reply would have to traverse.
    return [
      "[",
      line.slice(seq, seqEnd),
      "] ",
      line.slice(ts, tsEnd),
      opening,
      line.slice(shownFrom, fromEnd),
      "> ",
      words,
    ].join("") as Utf8;
  }
}
