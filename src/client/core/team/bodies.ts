import { revealHidden } from "../../../protocol/text.ts";
import { UnexpectedReplyError } from "../errors.ts";
import { type Place, roomPlace, segment } from "../paths.ts";
import type { Transport } from "../transport.ts";

/** What a message or note says of its body. */
export interface BodyInfo {
  bytes: number;
  /** In hex. */
  sha256: string;
}

export interface BodyOptions {
  /** Spell characters that could hide text as `\u{…}`. Use it for a model or a screen. */
  reveal?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

const BYTE_ORDER_MARK = "\uFEFF";
const utf8 = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);

export async function sha256Hex(text: string): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", utf8(text)));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function messagePlace(room: string, seq: number): Place {
  const { path, label } = roomPlace(room);
  return { path: `${path}/${segment("seq", String(seq))}`, label: `${label}/${seq}` };
}

/** The body of the message or note at `place`, byte for byte unless `reveal` is set. */
export async function readBody(
  transport: Transport,
  { path, label }: Place,
  { reveal, signal }: BodyOptions = {},
): Promise<string> {
  await transport.require("bodies", "reading a body", signal);
  const { text, header } = await transport.send({
    kind: "read",
    path: `${path}/body?raw=1`,
    label,
    signal,
    // A body may be HTML, which must not be taken for a proxy's page.
    isDone: (answer) => answer.status === 200 && answer.header("x-body-bytes") !== undefined,
  });
  // `fetch` drops a leading byte-order mark as it decodes, which shows as three missing bytes.
  const missing = Number(header("x-body-bytes")) - utf8(text).length;
  const body = missing === utf8(BYTE_ORDER_MARK).length ? BYTE_ORDER_MARK + text : text;
  if (missing && body === text) throw new UnexpectedReplyError(`the body of ${label} came changed`, 502);
  return reveal ? revealHidden(body) : body;
}
