import { formatExpiry, formatTimestamp } from "../../protocol/record.ts";
import type { NoteJson } from "../../protocol/wire.ts";
import { signatureOf } from "../../rules/notes/lifecycle.ts";
import type { Note } from "../../rules/rows.ts";
import type { ReadNote } from "../../store/types.ts";

export const revOf = (read: ReadNote | undefined): number => read?.note.rev ?? 0;

export function bodyOf({ bodyBytes, bodySha256 }: Note): NoteJson["body"] {
  return bodySha256 === null ? undefined : { bytes: bodyBytes ?? 0, sha256: bodySha256 };
}

export function noteJson(ns: string, key: string, read: ReadNote | undefined): NoteJson {
  if (!read) return { ns, key, rev: 0, value: null };
  const { value, rev, writtenAt } = read.note;
  const times = { ts: formatTimestamp(writtenAt), expires: formatExpiry(read.goesAt) };
  const lifetime = read.note.expiresAt !== null && { has_ttl: true as const };
  return {
    ns,
    key,
    value,
    rev,
    ...times,
    ...lifetime,
    by: read.note.writtenBy ?? undefined,
    body: bodyOf(read.note),
    untrusted: true,
    ...signatureOf(read.note),
  };
}

export function metaLine(rev: number, goesAt: number): string {
  return `# rev ${rev} expires ${formatExpiry(goesAt) ?? "never"}\n`;
}
