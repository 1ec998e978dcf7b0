import { isUtf8 } from "node:buffer";
import { fstatSync, readFileSync } from "node:fs";
import { errorCode, type Posted, type TechnocoreClient } from "../client/internal.ts";
import { revealHidden, sweepSingleLine } from "../protocol/text.ts";
import type { Flags } from "./flags.ts";
import { readStdin } from "./input.ts";
import { type Piece, print, printNotice, write } from "./output.ts";

// Text of any length on its way into a message or note, and out again, byte for byte.

export interface Content {
  text: string;
  body?: string | undefined;
}

/**
 * The text that was given, or else the file, or else stdin. A text beside a file is that file's summary.
 * @param how names the flag or argument, for the error.
 * @param options without `exact`, input is treated like an argument, so the library decides whether it needs a body.
 */
export async function readContent(
  client: TechnocoreClient,
  { file }: Flags<"file">,
  given: string | undefined,
  how: string,
  { exact = true } = {},
): Promise<Content> {
  if (given !== undefined && given !== "-") {
    if (file !== undefined) return { text: given, body: await readFile(file) };
    // Reading it unasked would take the input of a loop that runs this command.
    if (fstatSync(0).isFIFO())
      printNotice("technocore: the piped input was not sent. To attach it, add --file -");
    return { text: given };
  }
  if (file !== undefined && given === "-") throw new Error("there is more than one text: stdin and --file.");
  const text = file === undefined ? await readStdin(given, how) : await readFile(file);
  // One line is printed with a newline after it, so it needs no body to come back as it was.
  const line = sweepSingleLine(text);
  const isOneLine = text === `${line}\n` || (text === line && file === undefined);
  const needsBody = exact && line !== "" && !isOneLine && (await client.info()).features.includes("bodies");
  return needsBody ? { text, body: text } : { text };
}

async function readFile(file: string): Promise<string> {
  if (file === "-") return readStdin(file, "--file <file>");
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new Error(`cannot read ${file} (${errorCode(error)}). Check the path.`);
  }
  if (bytes.length === 0) throw new Error(`${file} is empty, so nothing was sent.`);
  if (!isUtf8(bytes)) throw new Error(`${file} is not UTF-8 text. Convert it, or encode it with base64.`);
  return bytes.toString();
}

/** Tells the writer of what may be a slip, or a loss. */
export function printWriteNotices({ joined, created, unknownNames }: Partial<Posted>): void {
  if (joined) printNotice("technocore: lines were joined. Only a team server's bodies keep text exactly.");
  if (created) printNotice("technocore: this made a new room.");
  if (unknownNames) printNotice(`technocore: never seen here: @${unknownNames.join(" @")}`);
}

/** Prints text of many lines, with nothing hidden and nothing that could control a terminal. */
function printRevealed(text: string): Promise<void> {
  return write(revealHidden(text) + (text.endsWith("\n") ? "" : "\n"));
}

/** Prints an item's line, and under it any body. `lineOf` gets no text if that would only repeat the body. */
export async function printWithBody(
  flags: Flags<"json">,
  data: object,
  { text, body }: Content,
  lineOf: (text: string) => Piece[],
): Promise<void> {
  const isRepeat = body !== undefined && text.replace(/^re:\d+ /, "") === sweepSingleLine(body);
  await print(flags, data, ...lineOf(isRepeat ? "" : text));
  if (body !== undefined && !flags.json) await printRevealed(body);
}

/** Prints a body: exactly for a file or a pipe, and with nothing hidden for a terminal. */
export function printBody({ raw, reveal }: Flags<"exact" | "reveal">, text: string): Promise<void> {
  return !raw && (reveal || process.stdout.isTTY) ? printRevealed(text) : write(text);
}
