import type { Command, Outcome, ResultOf } from "./commands.ts";
import type { Draft } from "./draft.ts";
import { deleteNote, setNote } from "./notes/write.ts";
import { administer } from "./operator/admin.ts";
import { importItems } from "./operator/import.ts";
import { Refusal } from "./refusals.ts";
import { dropSlice } from "./rooms/large-rooms.ts";
import { say } from "./rooms/say.ts";

const RULES = {
  say,
  set: setNote,
  delete: deleteNote,
  admin: administer,
  import: importItems,
  "drop-slice": dropSlice,
};

/** Runs one command against a batch's draft. A refused command changes nothing. */
export function apply(draft: Draft, command: Command): Outcome {
  try {
    return {
      result: (RULES[command.kind] as (draft: Draft, command: Command) => ResultOf<Command>)(draft, command),
    };
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.data };
    throw error;
  }
}
