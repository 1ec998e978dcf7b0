import type { Draft } from "./draft.ts";
import { deleteNote, setNote } from "./notes/write.ts";
import { administer } from "./operator/admin.ts";
import { importItems } from "./operator/import.ts";
import { Refusal, type RefusalData } from "./refusals.ts";
import { dropSlice } from "./rooms/large-rooms.ts";
import { say } from "./rooms/say.ts";
import { release, renew, take } from "./team/claims.ts";
import { recordTokenUse, visit } from "./team/names.ts";
import { revoke } from "./team/revoke.ts";
import { nextTask } from "./team/tasks.ts";

// Every write is a command: a plain object whose `kind` names its rule. Its text arrives swept and its
// signature verified. The rule checks everything else, because the protocol fixes an order of refusals that
// mixes syntax and state. If the HTTP layer finds a fault first, it puts the refusal in the command, and the
// rule throws it at the right place in that order.

const RULES = {
  say,
  set: setNote,
  delete: deleteNote,
  admin: administer,
  import: importItems,
  "drop-slice": dropSlice,
  visit,
  take,
  release,
  renew,
  revoke,
  next: nextTask,
  "token-used": recordTokenUse,
};

type Rules = typeof RULES;
export type Command = { [Kind in keyof Rules]: Parameters<Rules[Kind]>[1] & { kind: Kind } }[keyof Rules];
export type ResultOf<C extends Command> = ReturnType<Rules[C["kind"]]>;
export type Outcome = { result: ResultOf<Command> } | { refusal: RefusalData };

/** These search or rewrite rows that are already saved, so they cannot share a draft with other commands. */
export const runsAlone = ({ kind }: Command): boolean => kind !== "say" && !BATCHED.includes(kind);
const BATCHED: readonly Command["kind"][] = ["set", "delete", "visit", "token-used"];

/** Runs one command against a batch's draft. A refused command changes nothing. */
export function apply(draft: Draft, command: Command): Outcome {
  try {
    const rule = RULES[command.kind] as (draft: Draft, command: Command) => ResultOf<Command>;
    return { result: rule(draft, command) };
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.data };
    throw error;
  }
}
