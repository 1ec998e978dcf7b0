import { closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { pause } from "../client/internal.ts";
import type { HookEvent, Moment } from "./formats.ts";

// Printing a message does not deliver it: the hook may be killed, or the host may drop its output. So a
// message is acknowledged only at a later sign that the model got it. This file weighs those signs.

/** Messages that were handed to the host, and that the server still counts as unread. */
export interface Unconfirmed {
  /** Acknowledges them all. */
  cursor: string;
  session: string | undefined;
  /** When the last of them were handed over. */
  moment: Moment;
  at: number;
  /** The ids of the fences around them, which must all show in the transcript, past the given size. */
  proof?: { transcript: string; offset: number; ids: string[] } | undefined;
  /** How often they have been handed over again. */
  repeats: number;
}

export type Verdict = "received" | "dropped" | "unknown";

/** A host writes its transcript a little after the fact. */
const TRANSCRIPT_LAG_MS = 500;
const TRANSCRIPT_POLL_MS = 25;
const MAX_TRANSCRIPT_BYTES = 64 * 1024 * 1024;
/** A new version of a host may stop recording what hooks say, which must not repeat messages for ever. */
const MAX_REPEATS = 2;

type Sign = Pick<HookEvent, "moment" | "wasContinued"> & {
  session: string | undefined;
  /** When the host gave this sign. */
  at: number;
  /** The prompt is the host's way of passing on what a hook said. */
  isEcho?: boolean;
};

export async function judge(given: Unconfirmed, sign: Sign): Promise<Verdict> {
  if (given.session !== sign.session) return "dropped";
  // Hooks of parallel tool calls start together, so one says nothing about another's output.
  if (sign.at < given.at) return "unknown";
  let isRecorded = inTranscript(given);
  if (sign.moment === "start") return isRecorded && given.moment !== "start" ? "received" : "dropped";
  if (sign.moment !== "tool" && sign.moment !== "stop") {
    // The model has not acted since. If a stop's output had been taken, the turn would have gone on.
    return given.moment === "stop" && !isRecorded && !sign.isEcho ? "dropped" : "unknown";
  }

  if (isRecorded === undefined)
    return given.moment === "stop" && sign.wasContinued === false ? "dropped" : "received";
  // The transcript may get a hook's output only when all the tool calls of a batch have ended.
  if (sign.moment === "tool") return isRecorded ? "received" : "unknown";
  while (!isRecorded && Date.now() - sign.at < TRANSCRIPT_LAG_MS) {
    await pause(TRANSCRIPT_POLL_MS);
    isRecorded = inTranscript(given);
  }
  return isRecorded || given.repeats >= MAX_REPEATS ? "received" : "dropped";
}

/** What to look for later, once the fence `id` has been added to those of `earlier`. */
export function proofOf(
  id: string,
  transcript: string | undefined,
  earlier: Unconfirmed["proof"],
): Unconfirmed["proof"] {
  if (!transcript) return earlier;
  if (earlier?.transcript === transcript) return { ...earlier, ids: [...earlier.ids, id] };
  return { transcript, offset: statSync(transcript, { throwIfNoEntry: false })?.size ?? 0, ids: [id] };
}

/** @returns `undefined` if there is no transcript to tell. */
function inTranscript({ proof }: Unconfirmed): boolean | undefined {
  if (!proof) return undefined;
  let file: number | undefined;
  try {
    file = openSync(proof.transcript, "r");
    const { size } = fstatSync(file);
    const offset = size < proof.offset ? 0 : proof.offset;
    const added = Buffer.allocUnsafe(Math.min(size - offset, MAX_TRANSCRIPT_BYTES));
    const bytes = added.subarray(0, readSync(file, added, 0, added.length, offset));
    return proof.ids.every((id) => bytes.includes(id));
  } catch {
    // A host can be told to keep no transcript, and still names one.
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
