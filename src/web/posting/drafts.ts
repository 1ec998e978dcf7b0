import { type Pairs, setAt, storedCell, valueAt } from "../state/cell.ts";

export interface Draft {
  text: string;
  replyTo?: number | undefined;
}

export const drafts = storedCell<Pairs<Draft>>("drafts", []);

export function draftFor(room: string): Draft {
  return valueAt(drafts.value, room) ?? { text: "" };
}

export function editDraft(room: string, changes: Partial<Draft>): void {
  const { text, replyTo } = { ...draftFor(room), ...changes };
  setAt(drafts, room, text || replyTo ? { text, replyTo } : undefined);
}
