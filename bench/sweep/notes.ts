import { type Request, withConnections } from "../load/connection.ts";
import { repeatFor } from "../load/timing.ts";
import { times } from "../traffic/sequences.ts";
import type { TextKind } from "../traffic/texts.ts";
import { Writes } from "../traffic/writes.ts";
import type { Case, CustomJob, RequestCase, Size } from "./case.ts";
import { compressed, inBothFormats, LONG_TEXT_TENTH } from "./variants.ts";

const NOTES = 200;
const VALUE_SIZE: Size = [LONG_TEXT_TENTH, "non-Latin characters"];

const noteAt = (index: number) => `team/status-${index}`;

function notes(count: number, kindOfText?: TextKind): string[] {
  const writes = new Writes(kindOfText);
  return times(count, (index) => writes.set(noteAt(index)));
}

const read: RequestCase = {
  id: "note",
  work: "read a note",
  size: VALUE_SIZE,
  at: (length) => ({
    fill: notes(NOTES, { length, nonLatin: true }),
    request: (serial) => `/kv/${noteAt(serial % NOTES)}`,
  }),
};

function keys(id: string, work: string, size: Size, queryOf: (count: number) => string): RequestCase {
  return {
    id,
    work,
    size,
    at: (count) => ({ fill: notes(count), request: () => `/kv/team${queryOf(count)}` }),
  };
}

/** A note has to be written before it can be deleted, so the two are measured together. */
function setThen(id: string, work: string, requestFor: (path: string, value: string) => Request): Case {
  function at(length: number): CustomJob {
    const writes = new Writes({ length, nonLatin: true });
    const note = noteAt(0);
    async function run(url: string, seconds: number, start: () => void): Promise<number> {
      return withConnections(url, 1, async ([connection]) => {
        start();
        const pairs = await repeatFor(seconds, async () => {
          const value = writes.text();
          await connection.send(`/kv/${note}/set/${encodeURIComponent(value)}`);
          await connection.send(requestFor(`/kv/${note}/delete`, value));
        });
        return pairs.length;
      });
    }
    return { run };
  }
  return { id, work, size: VALUE_SIZE, at };
}

export const NOTE_CASES: Case[] = [
  ...[
    read,
    keys("keys", "every key of a namespace", [1000, "keys"], () => ""),
    keys("key-page", "a key page", [20, "keys"], (count) => `?limit=${count}`),
    keys("key-values", "a key page with values", [20, "keys"], (count) => `?limit=${count}&values=1`),
  ].flatMap(inBothFormats),
  ...compressed(read),
  keys("key-prefix", "keys by `prefix`, no match", [1000, "keys"], () => "?prefix=zeppelin"),
  setThen(
    "delete",
    "set a note, then delete it by GET with `if`",
    (path, value) => `${path}?if=${encodeURIComponent(value)}`,
  ),
  setThen("delete-post", "set a note, then delete it by POST with `if`", (path, value) => ({
    path,
    body: JSON.stringify({ if: value }),
  })),
];
