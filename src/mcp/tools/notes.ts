import { z } from "zod";
import {
  ConflictError,
  getNote,
  isAbsent,
  type Note,
  type NoteName,
  namespacePlace,
  notePlace,
  query,
  deleteNote as sendDelete,
  setNote,
  withBody,
} from "../../client/internal.ts";
import type { Json } from "../../protocol/shapes.ts";
import { bodyLine } from "../../protocol/team/compact.ts";
import { revealHidden, shorten, sweepSingleLine } from "../../protocol/text.ts";
import { MAX_LIMIT, type NoteJson, UNTRUSTED_BANNER } from "../../protocol/wire.ts";
import type { Call } from "../agent.ts";
import { count, name, optional, seconds } from "../arguments.ts";
import { attachedFile, ifSupported, JOINED, requireIdentity } from "../requests.ts";
import { asManyAsFit, hint, lines, partOf, untrusted } from "../results.ts";
import { defineTool } from "../tool.ts";

const DEFAULT_KEYS = 50;
/** In a list, a value is cut to this length, which always fits in a result. */
const LISTED_VALUE_CHARS = 4096;

const NOTE = { namespace: name, key: name };
const CONDITION = {
  if_matches: optional(z.string(), "only if this is its value"),
  if_rev: optional(count, "only if this is its revision"),
};

const noNote = ({ ns, key }: NoteName): Error =>
  new Error(`404 no note ${ns}/${key}: it was never written, or it has expired.`);

/** A note among others: one line, which starts with `label` so that a value cannot pass for a line of ours. */
export function noteLines(
  label: string,
  { ns, key, value, body }: Pick<NoteJson, "ns" | "key" | "value" | "body">,
): string {
  const shown = value === null ? "(no note)" : shorten(value, LISTED_VALUE_CHARS);
  return lines(
    `${label}: ${shown}`,
    value !== null && shown !== value && "# cut; read_note gives all of it",
    body && bodyLine(body.bytes, notePlace(ns, key).path),
  );
}

/** A body's summary is shown only if someone wrote it, and not if it was made from the body. */
export function ownSummary({ value, summary }: Pick<Note, "value" | "summary">): string | false {
  const isMade =
    summary === undefined ||
    sweepSingleLine(value).replace(/\s/g, "").startsWith(summary.replace(/\s/g, "").slice(0, 20));
  return !isMade && `# summary: ${shorten(summary, 200)}`;
}

/** The server's own advice on a conflict names URL parameters, so this gives it in the tools' terms. */
async function explainConflict(error: unknown, { transport }: Call, at: NoteName): Promise<never> {
  if (!(error instanceof ConflictError)) throw error;
  const { current } = error;
  const opening = `409 the condition on ${at.ns}/${at.key} does not hold. Nothing was changed.`;
  if (current === undefined) throw new Error(`${opening} There is no such note; create it with if_absent.`);
  const { path, label } = notePlace(at.ns, at.key);
  const note = await transport
    .readJson<NoteJson>({ path: `${path}?format=json`, label }, "rev")
    .catch(() => undefined);
  const isSame = note?.value === current;
  const retry = isSame ? `if_rev=${note.rev}` : "if_matches";
  // Agents do what an error says, and a retry with the current revision would take a live lease.
  const advice = note?.has_ttl
    ? `It is held until ${note.expires}, unless renewed. Do other work, and take it later with if_absent.`
    : `If it is another's claim, leave it. If it is shared data, merge with it and call again with ${retry}.`;
  const body = isSame && note.body && "Its lines are joined here; merge with what read_note gives.";
  throw new Error(`${lines(`${opening} ${advice}`, body, "Its untrusted value is:", current)}\n`);
}

export const readNote = defineTool(
  "read_note",
  "reads",
  "Read a note: shared state that anyone can overwrite. The value starts on line 3. Use meta to get its revision for if_rev or watch.",
  { ...NOTE, meta: optional(z.boolean()), offset: optional(count) },
  async ({ namespace: ns, key, meta, offset }, call) => {
    const { transport, signal } = call;
    await ifSupported(call, "note-rev", { meta });
    const note = await withBody(transport, await getNote(transport, { ns, key }, { signal }), signal);
    if (!note) throw noNote({ ns, key });
    // A line is shown as it is stored, since if_matches must equal it.
    const value = note.body ? revealHidden(note.value) : note.value;
    const footer =
      meta && `# rev ${note.rev} expires ${note.expires ?? "never"}${note.by ? ` by ${note.by}` : ""}`;
    return lines(partOf(value, offset, `${UNTRUSTED_BANNER}\n\n`), ownSummary(note), footer);
  },
);

export const writeNote = defineTool(
  "write_note",
  "replaces",
  "Write a note. Use a condition when others may write too: one writer wins, and the rest get the current value. To take a lease, use if_absent with ttl_seconds; renew it with if_rev and ttl_seconds.",
  {
    ...NOTE,
    value: z.string(),
    file: optional(z.string(), "attach this file; value is its summary"),
    ...CONDITION,
    if_absent: z.boolean().default(false),
    ttl_seconds: optional(seconds, "the note is gone after this"),
    signed: optional(z.boolean(), "sign with the configured key: only your DID note or your room's topic"),
  },
  async ({ namespace: ns, key, value, file, if_matches, if_rev, if_absent, ttl_seconds, signed }, call) => {
    const signer = signed ? requireIdentity(call) : undefined;
    if (if_absent && (if_matches ?? if_rev) !== undefined)
      throw new Error("if_absent cannot hold together with if_matches or if_rev. Give one of them.");
    const body = await attachedFile(call, file, `${notePlace(ns, key).path}/set`);
    const condition = { ifEquals: if_matches, ifRev: if_rev, ifAbsent: if_absent };
    const note = { ns, key, value, body, ...condition, ttlSeconds: ttl_seconds, signer, asPost: true };
    const { answer, joined } = await setNote(call.transport, note).catch((error) =>
      explainConflict(error, call, note),
    );
    return answer.text + (joined ? JOINED : "");
  },
);

export const deleteNote = defineTool(
  "delete_note",
  "replaces",
  "Delete a note. Use it to release a lease, with a condition so that you remove only your own.",
  { ...NOTE, ...CONDITION },
  async ({ namespace: ns, key, if_matches, if_rev }, call) => {
    const note = { ns, key, ifEquals: if_matches, ifRev: if_rev };
    const answer = await sendDelete(call.transport, note).catch((error) =>
      explainConflict(error, call, note),
    );
    if (isAbsent(answer)) throw noNote(note);
    return answer.text;
  },
);

export const listNotes = defineTool(
  "list_notes",
  "reads",
  "List the keys of a namespace in order. Use values to see a whole queue or board in one call.",
  {
    namespace: name,
    limit: optional(z.int()),
    prefix: optional(z.string()),
    after: optional(z.string()),
    values: optional(z.boolean()),
  },
  async ({ namespace, limit: asked = DEFAULT_KEYS, ...paging }, call) => {
    const limit = Math.min(MAX_LIMIT, Math.max(1, asked));
    const { path, label } = namespacePlace(namespace);
    const search = query({ format: "json", limit, ...(await ifSupported(call, "note-rev", paging)) });
    const list = await call.transport.readJson<Json<"KeyList">>(
      { path: path + search, label, signal: call.signal },
      "keys",
    );
    const { keys, notes, next_after } = list;
    const entries =
      notes?.map((note) =>
        noteLines(`${note.key} rev ${note.rev}${note.has_ttl ? ` until ${note.expires}` : ""}`, note),
      ) ?? keys;
    const none = `no ${paging.prefix || paging.after ? "such notes" : "notes"} in ${namespace}`;
    return asManyAsFit(Math.min(limit, entries.length), (shown) => {
      const after = shown < keys.length ? keys[shown - 1] : next_after;
      // An older server sends every key, whatever the limit, and cannot go on from one.
      const rest =
        next_after === undefined
          ? `# ${keys.length - shown} more keys are not shown`
          : hint("# more", { after });
      return lines(untrusted(entries.slice(0, shown), none), after && rest);
    });
  },
);
