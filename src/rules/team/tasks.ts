import { ROOT_PATH } from "../../protocol/team/paths.ts";
import type { Draft } from "../draft.ts";
import { findNote } from "../notes/lifecycle.ts";
import { refuse } from "../refusals.ts";
import { type Claim, type Note, noteId, parseNoteId } from "../rows.ts";
import { claimKey, keysStartingWith } from "./claim-keys.ts";
import {
  findConflict,
  heldBy,
  hold,
  type InNamespace,
  liveClaim,
  makeWayForClaims,
  removeClaim,
} from "./claims.ts";
import { checkMayUseName, seeName } from "./names.ts";

// A task is a note. Holding it is a claim on its key, and the note records who finished it.

const TASKS_PER_FETCH = 8;

export interface NextTask extends InNamespace {
  prefix: string;
  ttlMs: number;
  /** A task to settle first. `rev` is that of the claim under which it was given, or 0 if that claim has ended. */
  settle?: { key: string; as: "done" | "failed"; rev?: number | undefined } | undefined;
}

export interface GivenTask {
  note: Note;
  claim: Claim;
}

/** Settles a task if asked to, and then gives the name the task that it holds, or else the first free one. */
export function nextTask(draft: Draft, command: NextTask): GivenTask | null {
  const { ns, name, prefix, ttlMs } = command;
  checkMayUseName(draft, command);
  if (command.settle) settle(draft, command, command.settle);
  seeName(draft, name);
  makeWayForClaims(draft);

  const key = heldTask(draft, command) ?? firstFreeTask(draft, command, prefix);
  const found = key === undefined ? undefined : findNote(draft, ns, key);
  if (key === undefined || !found) return null;
  // Each revision of a task is held under a claim of its own, so that a late `done` cannot settle a newer one.
  if (found.givenRev !== found.rev) removeClaim(draft, claimKey(ns, key));
  const note = { ...found, givenTo: name, givenRev: found.rev };
  draft.notes.set(noteId(ns, key), note);
  return { note, claim: hold(draft, command, key, ttlMs, 1) };
}

function settle(draft: Draft, command: InNamespace, { key, as, rev }: NonNullable<NextTask["settle"]>): void {
  const { ns, name } = command;
  const own = liveClaim(draft, claimKey(ns, key));
  const note = findNote(draft, ns, key);
  const isRepeat = note?.givenTo === name && (note.task === "done" || note.task === as);
  if (isRepeat || (own?.name === name && rev !== undefined && rev !== own.rev)) return;
  const claim = findConflict(draft, command, key);
  if (claim) throw refuse("path-held", { path: key, claim, now: draft.now });
  // The note's own path may also have been claimed with `take`.
  if (note && note.givenTo !== name && !(own && note.task === "open"))
    throw refuse("not-your-task", { ns, key, name, settledBy: note.task === "open" ? null : note.givenTo });

  removeClaim(draft, claimKey(ns, key));
  if (!note) return;
  // Claims and notes share one counter, so a note that is newer than the claim was written after it was given.
  const claimRev = rev || own?.rev || note.rev;
  const wasRewritten = (note.givenTo === name && note.givenRev !== note.rev) || claimRev < note.rev;
  if (!wasRewritten)
    draft.notes.set(noteId(ns, key), { ...note, task: as, givenTo: name, givenRev: note.rev });
}

/** It also drops the name's claims on tasks that have been deleted. */
function heldTask(draft: Draft, command: InNamespace): string | undefined {
  for (const [key, { path, isTask }] of heldBy(draft, command)) {
    if (!isTask) continue;
    if (findNote(draft, command.ns, path)?.task === "open") return path;
    removeClaim(draft, key);
  }
  return undefined;
}

function firstFreeTask(draft: Draft, command: InNamespace, prefix: string): string | undefined {
  const { ns, name } = command;
  if ((liveClaim(draft, claimKey(ns, ROOT_PATH))?.name ?? name) !== name) return undefined;
  const range = keysStartingWith(`${ns}/${prefix}`);
  for (;;) {
    const ids = draft.source.team.openTasks(name, range, draft.now, TASKS_PER_FETCH);
    for (const { key } of ids.map(parseNoteId))
      if (findNote(draft, ns, key)?.task === "open" && !findConflict(draft, command, key)) return key;
    if (ids.length < TASKS_PER_FETCH) return undefined;
    range.first = `${ids.at(-1)} `;
  }
}
