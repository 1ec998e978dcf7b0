import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { hasDigest } from "../../protocol/signing.ts";
import { sweepSingleLine } from "../../protocol/text.ts";
import { isTeam } from "../../rules/limits.ts";
import { badField, refuse } from "../../rules/refusals.ts";
import type { Call } from "../http/call.ts";
import { splitTarget } from "../http/target.ts";
import { MAX_ARRIVING_BODY_BYTES, MAX_BODY_BYTES } from "../load/limits.ts";
import type { Settings } from "../settings/settings.ts";
import { type Fields, notAString } from "./fields.ts";

// The body that a message or note carries on a team server.

export interface AttachedBody {
  text: string;
  bytes: number;
  sha256: string;
}

/** JSON spells a control character in six bytes. */
const JSON_BYTES_PER_BYTE = 6;

/** The size of the largest JSON request that can hold a write. */
export function maxJsonBytes(settings: Settings): number {
  if (!isTeam(settings)) return MAX_BODY_BYTES;
  return Math.min(
    MAX_BODY_BYTES + JSON_BYTES_PER_BYTE * settings.maxBodyBytes,
    0.75 * MAX_ARRIVING_BODY_BYTES,
  );
}

interface Write {
  /** The text or value as it was sent. */
  unswept: string;
  isSigned: boolean;
  /** The JSON of a POST to the room's or note's own path. */
  fields: Fields | undefined;
}

/** Finds a write's body: an upload, `body` in its JSON or query, or else a text that the sweep would damage. */
export async function readAttachedBody(
  call: Call,
  { unswept, isSigned, fields }: Write,
  { maxBodyBytes }: Settings,
): Promise<AttachedBody | undefined> {
  const inJson = fields?.body ?? "";
  if (typeof inJson !== "string") throw notAString("body");
  const uploaded = call.method === "POST" && !fields ? await readUpload(call, maxBodyBytes) : "";
  const given = [inJson, uploaded, ...bodiesInQuery(call)].filter(Boolean);
  if (given.length > 1) throw badField("body", "it is given twice. Send it once.");

  const swept = sweepSingleLine(unswept);
  const text = given[0] ?? (isSigned || sweepKeeps(unswept, swept) ? undefined : unswept);
  if (text === undefined) return undefined;
  const bytes = Buffer.byteLength(text);
  if (bytes > maxBodyBytes) throw refuse("body-too-large", maxBodyBytes);
  const sha256 = hash("sha256", text);
  if (isSigned && !hasDigest(swept, sha256))
    throw badField(
      "body",
      `a signature covers a body only if the signed text has its digest, sha256:${sha256}`,
    );
  return { text, bytes, sha256 };
}

/** Whether the sweep has changed only the ends. Whatever it changes inside becomes a space, which was not there before. */
const sweepKeeps = (unswept: string, swept: string): boolean => unswept.includes(swept);

async function readUpload(call: Call, maxBytes: number): Promise<string> {
  if (/^multipart\//i.test(call.headers["content-type"] ?? ""))
    throw badField("body", "a form is not read. Send the file's bytes, as with curl --data-binary @file");
  return asText(await call.readBytes(maxBytes));
}

/** The parsed query has U+FFFD for bytes that are not UTF-8, so these are decoded again. */
function bodiesInQuery({ query, url }: Call): string[] {
  if (!query.has("body")) return [];
  const pairs = splitTarget(url).search.slice(1).split("&");
  return pairs
    .filter((pair) => pair.startsWith("body="))
    .map((pair) => pair.slice("body=".length).replaceAll("+", " "))
    .map((value) =>
      value.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
    )
    .map((value) => asText(Buffer.from(value, "latin1")));
}

function asText(bytes: Buffer): string {
  if (!isUtf8(bytes))
    throw badField("body", "it is not UTF-8 text. Encode a binary file first, as with base64.");
  return bytes.toString();
}
