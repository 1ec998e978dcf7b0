import { BODY_MEMBER } from "../../protocol/record.ts";
import { foldCase } from "../../protocol/text.ts";
import { fromUtf8, toUtf8, type Utf8 } from "../utf8.ts";
import type { FeedRange, FeedSelection, TeamReader } from "./reader.ts";
import { SubstringFilter } from "./substring-filter.ts";

// A search of the feed would read every message and body. So searches cut the feed into blocks as they pass, and
// keep a filter of each block's text, by which later searches skip most of them. The filters are only in memory:
// they cost a write nothing, and leave no trace of an erased text on disk.

/** A block ends at this many records, or once it has this many bytes. */
const BLOCK = { records: 1000, bytes: 1024 * 1024 };
/** Less than this is quick to search, and would otherwise become a tiny block after each new message. */
const LEAST_BLOCK_BYTES = 64 * 1024;
/** This covers 1.5 to 3 GiB of text. Any more is searched without filters. */
const MAX_FILTER_BYTES = 96 * 1024 * 1024;

interface Block extends FeedRange {
  filter: SubstringFilter;
}

export interface FeedPart extends FeedRange {
  /** If false, no record in the part matches. */
  mayMatch: boolean;
  /** The bytes that were read to find that out. */
  bytesRead: number;
}

/** Filters for the feed as it is between two erasures. Until the next, a stretch of it can only lose records. */
export class FeedIndex {
  readonly #reader: TeamReader;
  /** In order, and without overlap. */
  readonly #blocks: Block[] = [];
  #filterBytes = 0;

  constructor(reader: TeamReader) {
    this.#reader = reader;
  }

  /**
   * The part of a selection that comes first in its order.
   * @param selection It must not reach past the head of the feed.
   * @param runs Those of the case-folded strings that a record's line or body must have, as they are spelt in JSON.
   */
  async firstPart(selection: FeedSelection, runs: readonly number[]): Promise<FeedPart> {
    const { after, before, newestFirst } = selection;
    const nearest = newestFirst ? before - 1 : after + 1;
    const index = this.#indexAt(nearest);
    const [below, block] = [this.#blocks[index - 1], this.#blocks[index]];
    if (block && block.after < nearest) {
      const range = { after: Math.max(after, block.after), before: Math.min(before, block.before) };
      return { ...range, mayMatch: block.filter.mayContain(runs), bytesRead: 0 };
    }
    const gap = {
      after: Math.max(after, below ? below.before - 1 : after),
      before: Math.min(before, block ? block.after + 1 : before),
    };
    if (this.#filterBytes >= MAX_FILTER_BYTES) return { ...gap, mayMatch: true, bytesRead: 0 };

    const { range, text } = await this.#readBlock(gap, newestFirst);
    if (text.length < LEAST_BLOCK_BYTES) return { ...range, mayMatch: true, bytesRead: 0 };
    const filter = new SubstringFilter(Buffer.from(foldBeyondAscii(text), "latin1"));
    this.#add({ ...range, filter });
    return { ...range, mayMatch: filter.mayContain(runs), bytesRead: text.length };
  }

  /** The lines and bodies of one block, from one end of a gap. */
  async #readBlock(gap: FeedRange, newestFirst: boolean): Promise<{ range: FeedRange; text: Utf8 }> {
    const read = await this.#reader.feed({ ...gap, count: BLOCK.records, newestFirst });
    const lines = read.split("\n");
    let [count, bytes] = [0, 0];
    for (const line of lines) {
      if (bytes >= BLOCK.bytes) break;
      count++;
      bytes += line.length + bodyBytesOf(line);
    }
    const last = Number.parseInt(lines[count - 1] ?? "", 10);
    const isWholeGap = count === lines.length && count < BLOCK.records;
    const range = isWholeGap ? gap : newestFirst ? { ...gap, after: last - 1 } : { ...gap, before: last + 1 };
    const bodies = read.includes(BODY_MEMBER) ? await this.#reader.feedBodies(range) : "";
    return { range, text: (lines.slice(0, count).join("\n") + bodies) as Utf8 };
  }

  /** Another search may have covered some of the block meanwhile. It is then left out. */
  #add(block: Block): void {
    const index = this.#indexAt(block.after + 1);
    if ((this.#blocks[index]?.after ?? block.before) + 1 < block.before) return;
    this.#blocks.splice(index, 0, block);
    this.#filterBytes += block.filter.byteLength;
  }

  /** The index of the first block that does not end below a position. */
  #indexAt(position: number): number {
    let [low, high] = [0, this.#blocks.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#blocks[middle] as Block).before <= position) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function bodyBytesOf(line: string): number {
  const at = line.indexOf(BODY_MEMBER);
  return at < 0 ? 0 : Number(/\d+/.exec(line.slice(at))?.[0]);
}

/** Folding a whole block is several times slower, and the filter ignores the case of ASCII by itself. */
function foldBeyondAscii(text: Utf8): string {
  return text.replace(/[\x80-\xff]+/g, (run) => toUtf8(foldCase(fromUtf8(run as Utf8))));
}
