import { UNTRUSTED_BANNER } from "../protocol/wire.ts";

// Hosts reject a result of over about 25,000 tokens. A token is at least one byte, so a bound in bytes holds for any
// text and any tokenizer.

export const MAX_RESULT_BYTES = 24_000;
/** The space for what others wrote. The rest is kept for the lines around it. */
export const MAX_CONTENT_BYTES = MAX_RESULT_BYTES - 1000;

type Line = string | false | 0 | null | undefined;

export const lines = (...all: (Line | Line[])[]): string => all.flat().filter(Boolean).join("\n");

/** What others wrote, under the banner, or `ifNone` if there is nothing. */
export const untrusted = (content: string[], ifNone: string): string =>
  content.length > 0 ? lines(UNTRUSTED_BANNER, content) : `(${ifNone})`;

/** The line that gives the arguments with which to go on. @example hint("next", { since: 7 }) // "next: since=7" */
export function hint(label: string, args: Record<string, unknown>): string {
  const given = Object.entries(args).filter(([, value]) => value !== undefined);
  return `${label}: ${given.map(([key, value]) => `${key}=${value}`).join(" ")}`;
}

/** Renders as many of `total` items as fit, and at least one. `render` says how to get those that it leaves out. */
export function asManyAsFit(total: number, render: (count: number) => string, maxBytes?: number): string {
  const space = Math.min(maxBytes || MAX_RESULT_BYTES, MAX_RESULT_BYTES);
  const whole = render(total);
  if (total <= 1 || Buffer.byteLength(whole) <= space) return whole;
  let [fitting, tooMany] = [1, total];
  while (tooMany - fitting > 1) {
    const count = (fitting + tooMany) >> 1;
    if (Buffer.byteLength(render(count)) <= space) fitting = count;
    else tooMany = count;
  }
  return render(fitting);
}

/** The longest start of `text` that fits, ending at a line break if there is one in its second half. */
function startOf(text: string): string {
  if (Buffer.byteLength(text) <= MAX_CONTENT_BYTES) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_CONTENT_BYTES));
  const afterBreak = text.lastIndexOf("\n", read - 1) + 1;
  return text.slice(0, afterBreak > read / 2 ? afterBreak : read);
}

/**
 * One part of a long text, for a tool that takes `offset`.
 * @param heading goes before each part. So does the way to the next part, where the text cannot imitate it.
 */
export function partOf(text: string, offset = 0, heading = ""): string {
  if (offset > text.length) throw new Error(`offset is past the end, which is at ${text.length}.`);
  const part = startOf(text.slice(offset));
  const end = offset + part.length;
  const more = end < text.length ? `# part of ${text.length} characters; for more, pass offset=${end}\n` : "";
  return more + heading + part;
}

/** Every result and error passes through here. It cuts only what no tool could split into pages. */
export function bounded(text: string): string {
  if (Buffer.byteLength(text) <= MAX_RESULT_BYTES) return text;
  return `# cut to fit. Read one note whole with read_note\n${startOf(text)}`;
}
