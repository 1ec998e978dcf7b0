/** A filter has one bit for every two to four bytes of its text. Prose and code then set a tenth to a third of them. */
const TEXT_BYTES_PER_BIT = 4;
const RUN_BYTES = 4;
/** ASCII letters differ from their capitals in one bit, which is cleared in each byte. */
const WITHOUT_CASE = 0xdfdfdfdf;
/** Knuth's multiplicative hash, whose top bits depend on all of its input. */
const GOLDEN_RATIO = 0x9e3779b1;

/**
 * A Bloom filter over every run of four bytes in a text. It can tell that a longer string is not in the text, in
 * any case of ASCII letters, without keeping the text.
 */
export class SubstringFilter {
  readonly #bits: Uint8Array;
  readonly #shift: number;

  constructor(text: Uint8Array) {
    const hashBits = Math.max(3, Math.ceil(Math.log2(text.length / TEXT_BYTES_PER_BIT)));
    const bits = new Uint8Array(2 ** hashBits / 8);
    const shift = 32 - hashBits;
    for (let at = 0, run = 0; at < text.length; at++) {
      run = (run << 8) | (text[at] as number);
      const bit = Math.imul(run & WITHOUT_CASE, GOLDEN_RATIO) >>> shift;
      (bits[bit >>> 3] as number) |= 1 << (bit & 7);
    }
    this.#bits = bits;
    this.#shift = shift;
  }

  get byteLength(): number {
    return this.#bits.length;
  }

  /** @param runs The result of {@link runsOf} for the strings that are looked for. */
  mayContain(runs: readonly number[]): boolean {
    return runs.every((run) => {
      const bit = Math.imul(run & WITHOUT_CASE, GOLDEN_RATIO) >>> this.#shift;
      return ((this.#bits[bit >>> 3] as number) & (1 << (bit & 7))) !== 0;
    });
  }
}

/** Each run of four bytes in a string, as a number. A shorter string has none, so no filter can rule it out. */
export function runsOf(text: string): number[] {
  const bytes = Buffer.from(text);
  return Array.from({ length: bytes.length - RUN_BYTES + 1 }, (_, at) => bytes.readInt32BE(at));
}
