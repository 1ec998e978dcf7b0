import type { Said, Say } from "../commands.ts";
import { digest } from "../digest.ts";
import type { Draft } from "../draft.ts";
import { refuse } from "../refusals.ts";
import { endOfLifetime } from "../retention/grace.ts";
import { DAY_MS } from "../token-bucket.ts";

// A write's `id` makes it safe to send again: the second one is answered with the first's record.

export const WRITE_ID_MS = DAY_MS;

const keyOf = ({ room, from, id }: Say): string => digest(`${room} ${from} ${id}`);

/** The record that this very write made before, if it did. */
export function findRepeat(draft: Draft, command: Say): Said | undefined {
  const first = command.id === undefined ? undefined : draft.writeIds.get(keyOf(command));
  if (!first || endOfLifetime(draft.totals, first.filedAt, WRITE_ID_MS) <= draft.now) return undefined;
  if (first.proof !== digest(command.text)) throw refuse("id-reused", { room: command.room, seq: first.seq });
  return { seq: first.seq, generation: first.generation, at: first.writtenAt, effect: "repeated" };
}

export function rememberId(draft: Draft, command: Say, { seq, generation, at }: Said): void {
  if (command.id === undefined) return;
  const key = keyOf(command);
  if (!draft.writeIds.get(key)) draft.totals.writeIds++;
  draft.writeIds.set(key, {
    seq,
    generation,
    proof: digest(command.text),
    writtenAt: at,
    filedAt: draft.now,
  });
}
