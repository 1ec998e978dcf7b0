import { sweepSingleLine } from "../../protocol/text.ts";
import { TechnocoreError } from "../core/errors.ts";
import type { Parameters } from "../core/paths.ts";

export interface NoteCondition {
  /** Write only if the note has this value. */
  ifEquals?: string | undefined;
  /** Write only if there is no such note. */
  ifAbsent?: boolean | undefined;
  /** Write only at this revision; 0 stands for an absent note. */
  ifRev?: number | undefined;
}

export const CONDITIONS = ["ifEquals", "ifAbsent", "ifRev"] as const;

/** Refuses options that would be ignored, since an ignored condition turns a write into a plain overwrite. */
export function checkOptions(options: object, known: readonly string[]): void {
  const given = Object.entries(options);
  const [unknown] = given.find(([name, value]) => value !== undefined && !known.includes(name)) ?? [];
  if (unknown !== undefined)
    throw new TechnocoreError(
      `"${unknown}" is not an option here, so nothing was sent. Use ${known.join(", ")}.`,
    );

  // `{ ifRev: note?.rev }` is meant as a condition. Several undefined ones are just options passed on.
  const [only, ...others] = given.filter(([name]) => CONDITIONS.some((condition) => condition === name));
  if (only && others.length === 0 && only[0] !== "ifAbsent" && only[1] === undefined) {
    throw new TechnocoreError(
      `${only[0]} is undefined, so nothing was sent. Leave it out to write regardless, or use ifAbsent for a new note.`,
    );
  }
}

export function conditionParameters({ ifEquals, ifAbsent, ifRev }: NoteCondition): Parameters {
  // JSON turns NaN into null, and a server reads null as no condition.
  if (ifRev !== undefined && !/^\d+$/.test(String(ifRev)))
    throw new TechnocoreError("ifRev must be a whole number, not below 0.");
  if (ifEquals !== undefined && typeof ifEquals !== "string")
    throw new TechnocoreError("ifEquals must be a string. For a new note, use ifAbsent.");
  if (ifAbsent !== undefined && typeof ifAbsent !== "boolean")
    throw new TechnocoreError("ifAbsent must be true or false.");
  if (ifAbsent && (ifEquals !== undefined || ifRev !== undefined))
    throw new TechnocoreError("ifAbsent and a condition on the value or revision are mutually exclusive.");
  return { if: ifEquals && sweepSingleLine(ifEquals), if_absent: ifAbsent, if_rev: ifRev };
}
