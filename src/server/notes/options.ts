import { sweepSingleLine } from "../../protocol/text.ts";
import type { NoteCondition } from "../../rules/notes/write.ts";
import { badField } from "../../rules/refusals.ts";
import { type Fields, notAString } from "../parameters/fields.ts";
import { checkNoStrayCondition, NOTE_WRITE } from "../parameters/stray-conditions.ts";
import { given, strictFlag, strictInteger, strictSeconds } from "../parameters/strict.ts";
import type { Call } from "../service.ts";
import { LONGEST_RETENTION_SECONDS, type Settings } from "../settings/settings.ts";

export interface NoteOptions extends NoteCondition {
  ttlMs: number | undefined;
  /** Whether a text reply ends with the revision. */
  meta: boolean;
}

export function readNoteOptions(
  call: Call,
  body: Fields | undefined,
  { idleSeconds }: Settings,
): NoteOptions {
  checkNoStrayCondition(call, body, NOTE_WRITE);
  const option = given(call.query, body);
  const absent = body?.if_absent === null ? null : option("if_absent");
  if (!["undefined", "boolean", "string"].includes(typeof absent)) throw notAString("if_absent");
  const ifAbsent = strictFlag("if_absent", absent);
  const ifValue = option("if");
  if (ifValue !== undefined && typeof ifValue !== "string") throw notAString("if");
  const ifRev = strictInteger("if_rev", option("if_rev"));
  if (ifAbsent && (ifValue !== undefined || ifRev !== undefined)) {
    throw badField("if_absent", "it cannot be combined with if or if_rev. Send one of them.");
  }

  const ttlMs = strictSeconds("ttl", option("ttl"), idleSeconds || LONGEST_RETENTION_SECONDS);
  return {
    ifAbsent,
    ifValue: ifValue && sweepSingleLine(ifValue),
    ifRev,
    ttlMs,
    meta: strictFlag("meta", option("meta")) || ttlMs !== undefined || ifRev !== undefined,
  };
}
