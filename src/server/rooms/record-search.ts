import { DID_PREFIX } from "../../protocol/did.ts";
import { createMatcher, type Filter, hasEveryWord, isFiltering, searchWords } from "../../protocol/filter.ts";
import { BODY_MEMBER, type RoomRecord } from "../../protocol/record.ts";
import { foldCase } from "../../protocol/text.ts";
import { fromUtf8, type Utf8 } from "../../store/utf8.ts";
import { HungUp } from "../http/reply.ts";
import type { Query } from "../http/target.ts";
import { strictFlag, strictInteger, strictSearch } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";

const FOUND_BYTES_PER_SLOT = 256 * 1024;
/** The most that one request searches. It exceeds a full ring of the default size. */
const MAX_EXAMINED_BYTES = 16 * 1024 * 1024;
/** After this many bytes of bodies, other requests get a turn. */
const BODY_BYTES_PER_SLICE = 256 * 1024;

const FOLDED_TEXT_MEMBER = foldCase(',"text":"');

export function readFilter(query: Query): Filter | undefined {
  const filter = {
    q: strictSearch(query),
    // A text view shows a nick with a tilde, so that is what a reader copies.
    from: query.get("from")?.replace(/^~/, ""),
    signed: strictFlag("signed", query.get("signed")),
    re: strictInteger("re", query.get("re")),
  };
  return isFiltering(filter) ? filter : undefined;
}

/** One request's search through the records of a room or of the feed. Call `end` when it is over. */
export class RecordSearch {
  readonly #call: Call;
  readonly #service: Service;
  readonly #matches: ReturnType<typeof createMatcher>;
  readonly #matchesWithoutWords: ReturnType<typeof createMatcher>;
  /** What a stored line must contain to match, apart from the words. */
  readonly #marks: string[];
  readonly #reply: RegExp | undefined;
  /** As they are spelt inside a JSON string. */
  readonly #words: string[];
  readonly #releases: (() => void)[] = [];
  #examinedBytes = 0;
  #foundBytes = 0;
  #bodyBytesInSlice = 0;

  constructor(call: Call, service: Service, filter: Filter) {
    const { q, from, signed, re } = filter;
    this.#call = call;
    this.#service = service;
    this.#matches = createMatcher(filter);
    this.#matchesWithoutWords = createMatcher({ from, signed, re });
    this.#marks = [from && `":"${from}"`, signed && `"from":"${DID_PREFIX}`].filter(
      (mark) => typeof mark === "string",
    );
    this.#reply = re === undefined ? undefined : new RegExp(`"text":"re: *0*${re}[ :,]`, "i");
    this.#words = searchWords(q).map((word) => JSON.stringify(word).slice(1, -1));
  }

  /** Whether this request has searched as much as it may. */
  get isSpent(): boolean {
    return this.#examinedBytes >= MAX_EXAMINED_BYTES;
  }

  /** What every match has in its stored line or body, once that is case-folded. */
  get needles(): string[] {
    return [...this.#words, ...this.#marks.map(foldCase)];
  }

  /** Counts bytes that were read for this search. */
  count(bytes: number): void {
    if (this.#examinedBytes > 0) this.#goOn();
    this.#examinedBytes += bytes;
  }

  /** Finds the lines of a slice that may match by substring search, which is many times faster than decoding each. */
  candidates(lines: Utf8): Utf8[] {
    this.count(lines.length);
    if (lines === "" || !this.#hasMarks(lines)) return [];
    const words = this.#words;
    const folded = words.length === 0 ? "" : foldCase(fromUtf8(lines));
    const mayHaveWords = hasEveryWord(folded, words);
    if (!mayHaveWords && !lines.includes(BODY_MEMBER)) return [];
    const foldedLines = mayHaveWords ? folded.split("\n") : [];
    return (lines.split("\n") as Utf8[]).filter((line, index) => {
      const foldedLine = foldedLines[index] ?? "";
      const hasWords = hasEveryWord(foldedLine.slice(foldedLine.indexOf(FOLDED_TEXT_MEMBER)), words);
      return (hasWords || line.includes(BODY_MEMBER)) && this.#hasMarks(line);
    });
  }

  /** The exact test for a candidate. It reads the record's body if the text alone does not match. */
  async matches(room: string, record: RoomRecord): Promise<boolean> {
    const isMatch = this.#matches(record) || (await this.#matchesWithBody(room, record));
    if (isMatch) this.#foundBytes += Buffer.byteLength(record.text);
    return isMatch;
  }

  end(): void {
    for (const release of this.#releases) release();
  }

  async #matchesWithBody(room: string, record: RoomRecord): Promise<boolean> {
    if (!record.body || !this.#matchesWithoutWords(record)) return false;
    if (this.#bodyBytesInSlice >= BODY_BYTES_PER_SLICE) {
      await this.#service.store.nextSlice();
      this.#bodyBytesInSlice = 0;
      this.#goOn();
    }
    const json = (await this.#service.store.team.recordBody(room, record.seq)) ?? '""';
    this.#examinedBytes += json.length;
    this.#bodyBytesInSlice += json.length;
    return this.#matches({ ...record, body: { ...record.body, text: JSON.parse(json) } });
  }

  #hasMarks(lines: string): boolean {
    return hasEveryWord(lines, this.#marks) && (this.#reply?.test(lines) ?? true);
  }

  /** A search that goes past its first slice takes slots, and ends if its caller has disconnected. */
  #goOn(): void {
    if (this.#call.hasHungUp()) throw new HungUp();
    while (this.#releases.length <= Math.floor(this.#foundBytes / FOUND_BYTES_PER_SLOT))
      this.#releases.push(this.#service.searches.take(this.#call.caller.client));
  }
}
