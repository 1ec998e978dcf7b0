import type { BodyInfo, Claim, Message } from "../client/internal.ts";
import { DID_PREFIX } from "../protocol/did.ts";
import { asJsonEscapes } from "../protocol/json.ts";
import { escapeInvisible } from "../protocol/text.ts";
import { formatAge, formatSize } from "../protocol/units.ts";
import type { Flags } from "./flags.ts";

// Commands print through this file. It escapes invisible characters, so remote text cannot control the terminal.

const useColour = process.stdout.isTTY && process.stdout.hasColors();
const STYLES = { dim: "\x1b[2m", nick: "\x1b[33m", signer: "\x1b[32m" };

/** Part of a line. Tabs are kept only in a plain string, so remote text goes in `{ text }`. */
export type Piece = string | { text: string | number; style?: keyof typeof STYLES | undefined };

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
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await new Promise((drained) => process.stdout.once("drain", drained));
}

export function printLine(...pieces: Piece[]): Promise<void> {
  return write(`${pieces.map(render).join("")}\n`);
}

/** Prints JSON with its invisible characters as `\uXXXX` escapes, which parse to the same value. */
export function printJsonText(json: string): Promise<void> {
  return write(
    json
      .split("\n")
      .map((line) => escapeInvisible(line, asJsonEscapes))
      .join("\n"),
  );
}

export function print({ json }: Flags<"json">, data: object, ...line: Piece[]): Promise<void> {
  return json ? printJsonText(`${JSON.stringify(data)}\n`) : printLine(...line);
}

/** Prints further lines about an item, except under --json. Empty entries are skipped. */
export async function printDetails(
  { json }: Flags<"json">,
  ...lines: (Piece | Piece[] | undefined)[]
): Promise<void> {
  if (!json) for (const line of lines) if (line) await printLine(...[line].flat());
}

/** Scripts split a message's line at its tab, so piped output has the time only with --times. */
export function messageLine(
  { times = process.stdout.isTTY }: Flags<"times">,
  { seq, ts, from, text, body }: Pick<Message, "seq" | "ts" | "from" | "text" | "body">,
): Piece[] {
  const time: Piece[] = times ? [{ text: ts.replace(/\.\d+/, ""), style: "dim" }, "\t"] : [];
  const author: Piece = { text: from, style: from.startsWith(DID_PREFIX) ? "signer" : "nick" };
  return [{ text: seq, style: "dim" }, "\t", ...time, author, ": ", { text }, bodyMark(body)];
}

export const bodyMark = (body: BodyInfo | undefined, place = ""): Piece => ({
  text: body ? ` [body ${formatSize(body.bytes)}${place && `: technocore body ${place}`}]` : "",
  style: body && "dim",
});

export function timeLeft(expires: string): string {
  const seconds = Math.max(0, Math.ceil((Date.parse(expires) - Date.now()) / 1000));
  // Whole hours would show 119 minutes as one hour.
  return seconds < 120
    ? `${seconds}s`
    : seconds < 36_000
      ? `${Math.round(seconds / 60)}m`
      : formatAge(seconds);
}

export function claimLine({ path, name, expires }: Claim): Piece[] {
  return [{ text: path }, "\t", { text: name, style: "nick" }, `\t${timeLeft(expires)} left`];
}

export function printNotice(text: string): void {
  process.stderr.write(`${escapeInvisible(text)}\n`);
}
