import type { Signature } from "../protocol/signing.ts";
import type { Administer, Administered } from "./operator/admin.ts";
import type { Import, Imported } from "./operator/import.ts";
import type { RefusalData } from "./refusals.ts";
import type { DropSlice } from "./rooms/large-rooms.ts";

// Texts and values arrive swept, and signatures verified. Everything else is checked by the rules,
// because the protocol fixes an order of refusals that mixes checks of syntax and of state. Where
// only the HTTP layer can see a fault, it hands the refusal over to be thrown in its turn.

export interface Say {
  kind: "say";
  room: string;
  text: string;
  /** The nick, or the DID of a signed write. */
  from: string;
  signature?: Signature | undefined;
  fromRefusal?: RefusalData | undefined;
  /** Makes the write safe to repeat. */
  id?: string | undefined;
  /** Whose budget pays if this creates the room. */
  client: string;
  /** That budget, if a token has its own. */
  roomsPerDay?: number | null | undefined;
}

export interface Said {
  seq: number;
  generation: number;
  /** The record's time. */
  at: number;
  /** `created` made the room too. `repeated` stored nothing, and describes the first write with this `id`. */
  effect: "appended" | "created" | "repeated";
}

export interface NoteCondition {
  ifValue?: string | undefined;
  ifAbsent?: boolean | undefined;
  /** 0 stands for an absent note. */
  ifRev?: number | undefined;
}

export interface SetNote extends NoteCondition {
  kind: "set";
  ns: string;
  key: string;
  value: string;
  signature?: Signature | undefined;
  ttlMs?: number | undefined;
  conditionRefusal?: RefusalData | undefined;
}

export interface DeleteNote extends NoteCondition {
  kind: "delete";
  ns: string;
  key: string;
}

export interface NoteSet {
  rev: number;
  writtenAt: number;
  goesAt: number;
}

export type Command = Say | SetNote | DeleteNote | Administer | Import | DropSlice;

export type ResultOf<C extends Command> = {
  say: Said;
  set: NoteSet;
  delete: number;
  admin: Administered;
  import: Imported;
  "drop-slice": number;
}[C["kind"]];

export type Outcome = { result: ResultOf<Command> } | { refusal: RefusalData };
