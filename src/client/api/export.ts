import { parseObject, rawJsonField } from "../../protocol/json.ts";
import { RefusedError, UnexpectedReplyError, UnsupportedError } from "../core/errors.ts";
import { type Message, toMessage } from "../core/pages.ts";
import { query, roomPlace } from "../core/paths.ts";
import type { AttemptOptions, Transport } from "../core/transport.ts";

export interface RoomExport {
  generation: number;
  ndjson: string;
}

export interface ExportedRecord extends Message {
  /** Exactly as exported. */
  line: string;
}

export async function fetchExport(
  transport: Transport,
  room: string,
  since?: number,
  { bodies, ...attempt }: AttemptOptions & { bodies?: boolean | undefined } = {},
): Promise<RoomExport> {
  const { path, label } = roomPlace(room);
  const request = { path: `${path}/export${query({ since, bodies })}`, label, ...attempt };
  const { text, header } = await transport.send({ kind: "read", ...request }).catch((error) => {
    // A room that does not exist has an empty export, so a plain 404 means that there is no such route.
    if (!(error instanceof RefusedError) || error.status !== 404 || error.code) throw error;
    const neededFor = "exporting, searching or reading far back in a room";
    throw new UnsupportedError("export", neededFor, "lacks. Its newest messages can still be read");
  });
  const lastSeq = header("x-room-last-seq");
  const lastLine = text.slice(text.lastIndexOf("\n", text.length - 2) + 1);
  const isWhole = lastLine.startsWith(`{"seq":${lastSeq},`) && lastLine.endsWith("\n");
  if (lastSeq !== undefined && text !== "" && !isWhole)
    throw new UnexpectedReplyError(`the export of ${label} was cut short`, 502);
  return { generation: Number(header("x-room-generation")) || 0, ndjson: text };
}

/** The records of an export. Blank and incomplete lines are skipped. */
export function parseExport(ndjson: string): ExportedRecord[] {
  return ndjson
    .replace(/^\uFEFF/, "")
    .split(/\r?\n/)
    .flatMap((line) => {
      const message = toMessage(parseObject(line));
      if (!message) return [];
      // A parsed nonce could have been written 1e3 or 1.0, and a signature covers the digits as sent.
      if (message.nonce !== undefined && !line.includes(`"nonce":${message.nonce},`)) {
        if (rawJsonField(line, "nonce")?.replaceAll('"', "") !== message.nonce) delete message.nonce;
      }
      return { line, ...message };
    });
}
