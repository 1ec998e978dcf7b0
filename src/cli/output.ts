import { DID_PREFIX } from "../protocol/did.ts";
import { escapeInvisible } from "../protocol/text.ts";

// All that the commands print goes through here, so no remote text can steer the terminal.

const useColour = process.stdout.isTTY && process.stdout.hasColors();
const STYLES = { plain: "", dim: "\x1b[2m", nick: "\x1b[33m", signer: "\x1b[32m" };

/** A piece of a line. A bare string is one of ours, and the only kind that may hold a tab. */
export type Piece = string | { text: string | number; style?: keyof typeof STYLES };

function render(piece: Piece): string {
  if (typeof piece === "string")
    return piece
      .split("\t")
      .map((part) => escapeInvisible(part))
      .join("\t");
  const text = escapeInvisible(String(piece.text));
  return useColour && piece.style ? `${STYLES[piece.style]}${text}\x1b[0m` : text;
}

/** Waits for a slow reader, so that a long listing does not pile up in memory. */
async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await new Promise((drained) => process.stdout.once("drain", drained));
}

export function printLine(...pieces: Piece[]): Promise<void> {
  return write(`${pieces.map(render).join("")}\n`);
}

/** JSON text, with the invisible characters that JSON allows spelled as escapes. It means the same. */
export function printJsonText(json: string): Promise<void> {
  const asUnits = (character: string): string =>
    character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return write(
    json
      .split("\n")
      .map((line) => escapeInvisible(line, asUnits))
      .join("\n"),
  );
}

/** `data` with --json, and otherwise the line. */
export function print(
  { json }: { json?: boolean | undefined },
  data: object,
  ...line: Piece[]
): Promise<void> {
  return json ? printJsonText(`${JSON.stringify(data)}\n`) : printLine(...line);
}

/** Scripts split a message's line at its tab, so a pipe gets the time only on request. */
export function messageLine(
  { times = process.stdout.isTTY }: { times?: boolean | undefined },
  { seq, ts, from, text }: { seq: number; ts: string; from: string; text: string },
): Piece[] {
  const time: Piece[] = times ? [{ text: ts.replace(/\.\d+/, ""), style: "dim" }, "\t"] : [];
  const author: Piece = { text: from, style: from.startsWith(DID_PREFIX) ? "signer" : "nick" };
  return [{ text: seq, style: "dim" }, "\t", ...time, author, ": ", { text }];
}

export function printNotice(text: string): void {
  process.stderr.write(`${escapeInvisible(text)}\n`);
}
