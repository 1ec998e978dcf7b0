import { revealHidden } from "../../protocol/text.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import { badField, refuse } from "../../rules/refusals.ts";
import { Body, type Reply, success, TEXT, textReply } from "../http/reply.ts";
import { carry } from "../http/target.ts";
import { strictFlag, strictInteger } from "../parameters/strict.ts";
import { findRecord } from "../rooms/record.ts";
import type { Call, Service } from "../service.ts";

/** Even a browser that took the bytes for a page could run nothing in it. */
const INERT = ["Content-Security-Policy", "default-src 'none'; sandbox"];

export async function readMessageBody(call: Call, service: Service): Promise<Reply> {
  const { room } = call.params;
  const { seq, body, redacted } = (await findRecord(call, service)).record.decode();
  if (!body && !redacted) throw refuse("no-body", `/r/${room}/${seq}`);
  const json = await service.store.team.recordBody(room, seq);
  if (json === undefined) throw refuse("record-gone", { room });
  return bodyReply(call, `/r/${room}/${seq}`, json);
}

export async function readNoteBody(call: Call, { store }: Service): Promise<Reply> {
  const [ns, key] = [checkName(call.params.ns), checkName(call.params.key)];
  // If the note is rewritten between the two reads, the new one is read.
  for (let lastRev = 0; ; ) {
    const note = (await store.readNote(ns, key))?.note;
    if (!note) throw refuse("no-note", { ns, key });
    if (note.bodySha256 === null || note.rev === lastRev) throw refuse("no-body", `/kv/${ns}/${key}`);
    const json = await store.team.noteBody(ns, key, note.rev);
    if (json !== undefined) return bodyReply(call, `/kv/${ns}/${key}`, json);
    lastRev = note.rev;
  }
}

/** `offset` and `max_bytes` count the stored bytes, in both forms. */
function bodyReply({ query, prefix }: Call, path: string, json: string): Reply {
  const bytes = Buffer.from(JSON.parse(json));
  const offset = strictInteger("offset", query.get("offset")) ?? 0;
  const maxBytes = strictInteger("max_bytes", query.get("max_bytes")) || bytes.length;
  if (offset > bytes.length) throw badField("offset", `the body has only ${bytes.length} bytes.`);
  const headers = [...INERT, "X-Body-Bytes", String(bytes.length)];
  if (strictFlag("raw", query.get("raw")))
    return {
      ...success(TEXT, new Body(bytes.subarray(offset, offset + maxBytes)), "never"),
      headers,
      isExact: true,
    };

  // A page holds whole characters, and at least one.
  const isInsideCharacter = (at: number): boolean => ((bytes[at] ?? 0) & 0xc0) === 0x80;
  let [start, end] = [offset, Math.min(bytes.length, offset + maxBytes)];
  while (isInsideCharacter(start)) start--;
  while (isInsideCharacter(end)) end--;
  if (end === start)
    do end++;
    while (isInsideCharacter(end));
  const text = revealHidden(bytes.toString("utf8", start, end));
  const more =
    end < bytes.length
      ? `\n# more: ${bytes.length - end} bytes\nnext: ${prefix}${path}/body?offset=${end}${carry(query, ["max_bytes"])}\n`
      : text.endsWith("\n")
        ? ""
        : "\n";
  return { ...textReply(`${UNTRUSTED_BANNER}\n\n${text}${more}`, "never"), headers };
}
