import type { Request } from "../load/connection.ts";
import { diffOf } from "../traffic/diffs.ts";
import { times } from "../traffic/sequences.ts";
import { Writes } from "../traffic/writes.ts";

const PIECE_KILOBYTES = 20;
let piece: string | undefined;

/** Something that a team's store holds, and the writes that put `count` of it there. */
export interface Stock {
  size: [usual: number, unit: string];
  fill: (count: number) => Request[];
}

/** The same piece over and over, since one character beyond Latin-1 doubles the cost of a whole string. */
export function diffOfSize(kilobytes: number): string {
  piece ??= diffOf(1, PIECE_KILOBYTES * 1000).slice(0, PIECE_KILOBYTES * 1000);
  return piece.repeat(kilobytes / PIECE_KILOBYTES);
}

export const pathsOf = (owner: string, count: number): string[] =>
  times(count, (index) => `src/${owner}/file-${index}.ts`);

export const pathQuery = (paths: string[]): string => paths.map((path) => `path=${path}`).join("&");

/** Mentions of `bob`, spread over ten rooms. */
export const UNREAD: Stock = {
  size: [200, "unread"],
  fill(count) {
    const writes = new Writes();
    return times(count, (index) => `${writes.say(`room-${index % 10}`)}%20%40bob?ack=1`);
  },
};

/** Half are held by `bob`, and half by `ann`. */
export const CLAIMS: Stock = {
  size: [100, "claims"],
  fill: (count) =>
    ["bob", "ann"].flatMap((name) =>
      pathsOf(name, count / 2).map((path) => `/claims/files/take/${name}?path=${path}`),
    ),
};

export const TASKS: Stock = {
  size: [100, "tasks"],
  fill(count) {
    const writes = new Writes();
    return times(count, (index) => writes.set(`todo/task-${index}`));
  },
};

/** The first message of `dev`, and the note `plans/next`. */
export const BODY: Stock = {
  size: [PIECE_KILOBYTES, "KB of body"],
  fill: (kilobytes) =>
    ["/r/dev/say/ann/fix", "/kv/plans/next/set/fix"].map((path) => ({ path, body: diffOfSize(kilobytes) })),
};
