import type { Draft } from "./draft.ts";
import { deleteNote, setNote } from "./notes/write.ts";
import { administer } from "./operator/admin.ts";
import { importItems } from "./operator/import.ts";
import { Refusal, type RefusalData } from "./refusals.ts";
import { dropSlice } from "./rooms/large-rooms.ts";
import { say } from "./rooms/say.ts";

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
};

type Rules = typeof RULES;
export type Command = { [Kind in keyof Rules]: Parameters<Rules[Kind]>[1] & { kind: Kind } }[keyof Rules];
export type ResultOf<C extends Command> = ReturnType<Rules[C["kind"]]>;
export type Outcome = { result: ResultOf<Command> } | { refusal: RefusalData };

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
