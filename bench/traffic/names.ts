import { times } from "./sequences.ts";

/** The room of every row that needs only one. */
export const LOBBY = "lobby";

const NAMESPACE_COUNT = 100;

export function roomNames(count: number): string[] {
  return times(count, (index) => `room-${index}`);
}

/** Each name is `<namespace>/<key>`. */
export function noteNames(count: number): string[] {
  return times(count, (index) => `team-${index % NAMESPACE_COUNT}/status-${index}`);
}
