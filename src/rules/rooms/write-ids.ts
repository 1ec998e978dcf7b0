import { digest } from "../digest.ts";
import type { Draft } from "../draft.ts";
import { refuse } from "../refusals.ts";
import { endOfLifetime } from "../retention/grace.ts";
import { DAY_MS } from "../token-bucket.ts";
import type { NewMessage, Said } from "./lifecycle.ts";

// A write's `id` makes it safe to send again: the second one is answered with the first's record.

export const WRITE_ID_MS = DAY_MS;

type Write = NewMessage & { room: string; id?: string | undefined };

/** Two messages are the same only if their bodies are too. */
export const contentOf = ({ text, members }: NewMessage): string =>
  members?.body ? `${text} ${members.body.sha256}` : text;

const keyOf = ({ room, from, id }: Write): string => digest(`${room} ${from} ${id}`);

export function findRepeat(draft: Draft, command: Write): Said | undefined {
  const first = command.id === undefined ? undefined : draft.writeIds.get(keyOf(command));
  if (!first || endOfLifetime(draft.totals, first.indexedAt, WRITE_ID_MS) <= draft.now) return undefined;
  if (first.proof !== digest(contentOf(command)))
    throw refuse("id-reused", { room: command.room, seq: first.seq });
  return { seq: first.seq, generation: first.generation, at: first.writtenAt, effect: "repeated" };
}

export function rememberId(draft: Draft, command: Write, { seq, generation, at }: Said): void {
  if (command.id === undefined) return;
  const key = keyOf(command);
  if (!draft.writeIds.get(key)) draft.totals.writeIds++;
  draft.writeIds.set(key, {
    seq,
    generation,
    proof: digest(contentOf(command)),
    writtenAt: at,
    indexedAt: draft.now,
  });
}
