import { z } from "zod";
import { readBody as fetchBody, messagePlace, notePlace, type Place } from "../../client/internal.ts";
import { quote, revealHidden } from "../../protocol/text.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { count, optional } from "../arguments.ts";
import { lines, partOf } from "../results.ts";
import { defineTool } from "../tool.ts";

const OF_MESSAGE = /^(?:\/?r\/)?([\w-]+)\/(\d{1,15})(?:\/body)?$/;
const OF_NOTE = /^\/?kv\/([\w-]+)\/([\w-]+)(?:\/body)?$/;

function placeOf(path: string): Place {
  const [, room, seq] = OF_MESSAGE.exec(path) ?? [];
  if (room) return messagePlace(room, Number(seq));
  const [, ns, key] = OF_NOTE.exec(path) ?? [];
  if (ns && key) return notePlace(ns, key);
  throw new Error(
    `path must be like /r/<room>/<seq>/body or /kv/<namespace>/<key>/body, not ${quote(path)}.`,
  );
}

export const readBody = defineTool(
  "read_body",
  "reads",
  'Use it to read the full text that a "# body:" line names.',
  {
    path: z.string(),
    offset: optional(count),
    save: optional(z.boolean(), "put its exact bytes in a temporary file instead"),
  },
  async ({ path, offset, save }, { transport, project, signal }) => {
    const place = placeOf(path.trim());
    if (save && !project) {
      throw new Error(
        `over HTTP, these tools cannot write your files. Fetch it from your shell, with your token if you have one: curl -fo <file> '${transport.origin}${place.path}/body?raw=1'`,
      );
    }
    const exact = await fetchBody(transport, place, { signal });
    const revealed = revealHidden(exact);
    const hidden = revealed !== exact && "# it has hidden characters, which a read shows as \\u{…}";
    if (save && project) return lines(`saved, untrusted: ${await project.save(exact)}`, hidden);
    return partOf(revealed, offset, `${lines(hidden, UNTRUSTED_BANNER)}\n`);
  },
);
