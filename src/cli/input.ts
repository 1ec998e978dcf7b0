import { fstatSync } from "node:fs";
import { readTextFile } from "../client/internal.ts";
import { parseObject } from "../protocol/json.ts";
import type { Flags } from "./flags.ts";

/** No server keeps a longer body. */
const MAX_INPUT_BYTES = 16 * 1024 * 1024;
const SILENT_SOCKET_MS = 1000;

/**
 * The text that was given, or else stdin.
 * @param how names the flag or argument, for the error.
 */
export async function textOrStdin(given: string | undefined, how: string): Promise<string> {
  return given !== undefined && given !== "-" ? given : (await readStdin(given, how)).replace(/^\uFEFF/, "");
}

/** All of stdin, byte for byte. `given` is `-` if it was asked for by name. */
export async function readStdin(given: string | undefined, how: string): Promise<string> {
  const missing = new Error(`the text is missing. Give it as ${how}, or pipe it in.`);
  if (given === undefined && process.stdin.isTTY) throw missing;
  // A parent program often passes a socket as stdin and never writes to it or closes it, so a silent
  // socket times out. A shell's pipe is not a socket, and may take as long as it needs.
  const mayBeUnused = given === undefined && fstatSync(0).isSocket();
  const silence = mayBeUnused
    ? setTimeout(() => process.stdin.destroy(missing), SILENT_SOCKET_MS)
    : undefined;

  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    clearTimeout(silence);
    bytes += chunk.length;
    if (bytes > MAX_INPUT_BYTES) throw new Error(`the input is too long: over ${MAX_INPUT_BYTES} bytes.`);
    chunks.push(chunk);
  }
  clearTimeout(silence);
  if (bytes === 0) throw missing;
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new Error("the input is not UTF-8 text. Convert it to UTF-8.");
  }
}

export async function askSecret(question: string): Promise<string> {
  const { createInterface } = await import("node:readline/promises");
  // With no output stream, readline echoes nothing.
  const lines = createInterface({ input: process.stdin, terminal: true });
  lines.once("SIGINT", () => process.kill(process.pid, "SIGINT"));
  process.stderr.write(question);
  try {
    const { value = "" } = await lines[Symbol.asyncIterator]().next();
    return value;
  } finally {
    lines.close();
    process.stderr.write("\n");
  }
}

/** Asks a question on the terminal. Without one, the answer is no. */
export async function agrees(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const { createInterface } = await import("node:readline/promises");
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await lines.question(`${question} [y/N] `).catch(() => "");
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Asks before a change that cannot be undone, unless there is no terminal. */
export async function confirm({ yes }: Flags<"yes">, question: string): Promise<void> {
  if (yes || !process.stdin.isTTY) return;
  if (!(await agrees(`${question} This cannot be undone.`))) throw new Error("nothing was changed.");
}

export function readJsonObject(file: string, kind: string): object {
  const text = readTextFile(file, kind);
  if (text === undefined) throw new Error(`there is no file ${file}. Check the path.`);
  const json = parseObject(text);
  if (json) return json;
  throw new Error(
    `the ${kind} ${file} must hold one JSON object, with no comment, trailing comma or other text.`,
  );
}
