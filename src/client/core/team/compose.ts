import { EVERYONE, MAX_MENTIONS, mentionsIn, repliesTo } from "../../../protocol/team/mentions.ts";
import {
  countCharacters,
  MAX_TEXT_CHARS,
  MAX_VALUE_CHARS,
  shorten,
  sweepSingleLine,
} from "../../../protocol/text.ts";
import { TechnocoreError } from "../errors.ts";
import { sweepAndCheck } from "../paths.ts";
import type { Transport } from "../transport.ts";
import { sha256Hex } from "./bodies.ts";
import { listNames } from "./overview.ts";

// Turns any text into what a server stores: one line, and a body for whatever that line cannot hold.

/** Several lines up to this length are all shown in the summary, which costs a reader less than fetching the body. */
const WHOLE_SUMMARY_CHARS = 500;
const SUMMARY_CHARS = { least: 30, most: 200 };
const LINE_BREAK = /[\n\r\u2028\u2029]/;

export interface ComposeOptions {
  /** Kept byte for byte. The text is then its summary, and is made from the body if it is empty. */
  body?: string | undefined;
  /** A signature covers a body through its digest, which is added to the line. */
  isSigned?: boolean | undefined;
}

export interface Composed {
  /** The one line to sign and send. */
  text: string;
  body: string | undefined;
  /** Set if line breaks or invisible characters became spaces, and no body keeps the original. */
  joined: true | undefined;
}

/** @example await composeMessage(transport, diff, { re: 7 }) // { text: "re:7 diff --git a/… …", body: diff } */
export async function composeMessage(
  transport: Transport,
  text: string,
  options: ComposeOptions & { re?: number | undefined } = {},
): Promise<Composed> {
  const { re } = options;
  const swept = sweepSingleLine(text);
  const prefix = re === undefined || repliesTo(swept) === re ? "" : `re:${re} `;
  const fits = countCharacters(prefix + swept) <= MAX_TEXT_CHARS;
  const body = await chooseBody(transport, text, options, !fits || !text.includes(swept));
  const digest = body && options.isSigned ? await digestOf(body) : "";

  let line = swept || summarize(body ?? "");
  const isLong = countCharacters(prefix + swept + digest) > MAX_TEXT_CHARS;
  const hasManyLines = swept.length > WHOLE_SUMMARY_CHARS && LINE_BREAK.test(text.trim());
  const hasManyMentions = mentionsIn(swept).length > MAX_MENTIONS;
  if (body === text.toWellFormed() && (isLong || hasManyLines || hasManyMentions)) {
    line = summarize(text);
    line += await missingMentions(transport, line, swept);
  }
  return composed(line && prefix + line, digest, text, body, MAX_TEXT_CHARS);
}

/** A note's line is its whole value where that fits, since conditions compare it and a plain GET shows nothing else. */
export async function composeNote(
  transport: Transport,
  value: string,
  options: ComposeOptions = {},
): Promise<Composed> {
  const swept = sweepSingleLine(value);
  // Signed notes are DID notes, allow-lists and topics, which are read as one line that a digest would spoil.
  const needsBody = (swept !== value && !options.isSigned) || countCharacters(swept) > MAX_VALUE_CHARS;
  const body = await chooseBody(transport, value, options, needsBody);
  const digest = body && options.isSigned ? await digestOf(body) : "";
  const isLong = countCharacters(swept + digest) > MAX_VALUE_CHARS;
  // The digest gives different values different lines, so that a condition can tell them apart.
  if (body && (body === value.toWellFormed() ? isLong : !swept))
    return composed(summarize(body), await digestOf(body), value, body, MAX_VALUE_CHARS);
  return composed(swept, digest, value, body, MAX_VALUE_CHARS);
}

const digestOf = async (body: string): Promise<string> => ` sha256:${await sha256Hex(body)}`;

function composed(
  line: string,
  digest: string,
  original: string,
  body: string | undefined,
  limit: number,
): Composed {
  const isKept = body === original.toWellFormed() || original.includes(sweepSingleLine(original));
  const text = sweepAndCheck(line === "" || line.includes(digest) ? line : line + digest, limit);
  return { text, body, joined: isKept ? undefined : true };
}

/** The body that was given, or else the text itself if it needs one and the server keeps bodies. */
async function chooseBody(
  transport: Transport,
  text: string,
  { body }: ComposeOptions,
  needsBody: boolean,
): Promise<string | undefined> {
  if (body) await transport.require("bodies", "a body");
  else if (!needsBody || !(await transport.has("bodies"))) return undefined;
  const chosen = (body || text).toWellFormed();
  const { maxBodyBytes = Number.POSITIVE_INFINITY } = await transport.info();
  const bytes = new TextEncoder().encode(chosen).length;
  if (bytes > maxBodyBytes)
    throw new TechnocoreError(
      `the text is too long: ${bytes} bytes, and this server keeps ${maxBodyBytes}. Split it, or raise CHAT_MAX_BODY_BYTES.`,
    );
  return chosen;
}

/** The first line of a text, or the first few if they are short. */
function summarize(text: string): string {
  let start = "";
  const lines = text.split(LINE_BREAK).values();
  for (const line of lines) {
    start = sweepSingleLine(`${start} ${sweepSingleLine(line)}`);
    if (start.length >= SUMMARY_CHARS.least) break;
  }
  const summary = shorten(start, SUMMARY_CHARS.most);
  // Half of a name could be someone else's.
  if (summary !== start) return summary.replace(/@[\w-]*…$/, "…");
  return [...lines].some((line) => line.trim()) ? `${start} …` : start;
}

/** A server looks for mentions only in the line, so those in the rest of the text are added to it. */
async function missingMentions(transport: Transport, summary: string, text: string): Promise<string> {
  const shown = mentionsIn(summary);
  const space = Math.max(0, MAX_MENTIONS - shown.length);
  const missing = mentionsIn(text).filter((name) => !shown.includes(name));
  // Code can have more words with an @ than a message may mention, so the names that are in use go first.
  if (missing.length > space) {
    const known = new Set([EVERYONE, ...(await listNames(transport)).map(({ name }) => name)]);
    missing.sort((a, b) => Number(known.has(b)) - Number(known.has(a)));
  }
  return missing
    .slice(0, space)
    .map((name) => ` @${name === EVERYONE ? "all" : name}`)
    .join("");
}
