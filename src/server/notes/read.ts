import { isPrivate } from "../../protocol/names.ts";
import { bodyLine } from "../../protocol/team/compact.ts";
import { UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import { checkName } from "../../rules/checks.ts";
import { refuse } from "../../rules/refusals.ts";
import { noteId } from "../../rules/rows.ts";
import { jsonReply, type Reply, textReply } from "../http/reply.ts";
import { notHeldFooter, type Wait } from "../load/waiters.ts";
import {
  ignoredCursors,
  ignoredCursorsLine,
  readInteger,
  readWait,
  wantsJson,
} from "../parameters/lenient.ts";
import { strictFlag } from "../parameters/strict.ts";
import type { Call, Service } from "../service.ts";
import { metaLine, noteJson, revOf } from "./view.ts";

export async function readNote(call: Call, { store, settings, clock }: Service): Promise<Reply | Wait> {
  const { query } = call;
  const ns = checkName(call.params.ns);
  const key = checkName(call.params.key);
  const wantsMeta = strictFlag("meta", query.get("meta")) || query.has("since");
  const since = readInteger(query, "since");
  const ignored = ignoredCursors(query, ["since"]);
  const seconds = readWait(query, settings);

  let read = await store.readNote(ns, key);
  if (seconds === 0 || since !== revOf(read)) return reply();
  return {
    channels: [noteId(ns, key)],
    seconds,
    key: call.url,
    async look(_, waiter) {
      read = await store.readNote(ns, key);
      if (revOf(read) !== since) return reply();
      waiter.wakeIn((read?.note.expiresAt ?? Number.POSITIVE_INFINITY) - clock());
      return undefined;
    },
    giveUp: (notHeld) => reply({ notHeld }),
  };

  function reply(quiet?: { notHeld: string | undefined }): Reply {
    if (!read) throw refuse("no-note", { ns, key });
    // A shared cache would still serve a lease after it has expired.
    const isCacheable = seconds === 0 && read.note.expiresAt === null && !isPrivate(ns) && !isPrivate(key);
    const caching = isCacheable ? "edge" : "never";
    if (wantsJson(query))
      return jsonReply(
        {
          ...noteJson(ns, key, read),
          wait_held: quiet && !quiet.notHeld,
          ...(ignored.length > 0 && { ignored }),
        },
        caching,
      );
    const text = textReply(
      `${UNTRUSTED_BANNER}\n\n${read.note.value}\n${notHeldFooter(quiet?.notHeld, seconds)}`,
      caching,
    );
    // Old clients take a footer for part of the value, so only those that ask for one get any.
    const { bodyBytes } = read.note;
    const body =
      wantsMeta && bodyBytes !== null ? `${bodyLine(bodyBytes, `${call.prefix}/kv/${ns}/${key}`)}\n` : "";
    if (wantsMeta) text.lastLine = ignoredCursorsLine(ignored) + body + metaLine(read.note.rev, read.goesAt);
    return text;
  }
}
