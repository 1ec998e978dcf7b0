import { type Pairs, storedCell } from "../state/cell.ts";

/** Unsaved text, and the note's revision and text when editing began. */
export interface Edit {
  text: string;
  baseRev: number;
  baseText?: string | undefined;
}

/** By `<ns>/<key>`. */
export const edits = storedCell<Pairs<Edit>>("note-edits", []);
