import { busy } from "../core/listener.ts";
import type { State, Table } from "../core/state.ts";
import type { Account } from "./accounts.ts";

export interface Follower extends Account {
  room: string;
  /** The id of its `Follow`. */
  follow: string;
  hostname: string;
}

const MAX_FOLLOWERS = 10_000;
export const MAX_INBOXES = 1000;
const MAX_FOLLOWERS_PER_HOST = 2000;
const MAX_INBOXES_PER_HOST = 50;

const keyOf = ({ room, id }: Follower): string => `${room} ${id}`;
const inboxesOf = (followers: Follower[]): string[] => [...new Set(followers.map(({ inbox }) => inbox))];

/** The followers of each room, cached in memory because every message needs the list. */
export class Followers {
  readonly #state: State;
  readonly #table: Table<Follower>;
  #all: Follower[];

  constructor(state: State) {
    this.#state = state;
    this.#table = state.table("followers", MAX_FOLLOWERS);
    this.#all = this.#table.values();
  }

  of(room: string): Follower[] {
    return this.#all.filter((follower) => follower.room === room);
  }

  inboxes(room: string): string[] {
    return inboxesOf(this.of(room));
  }

  some(matches: (follower: Follower) => boolean): boolean {
    return this.#all.some(matches);
  }

  /** @throws a 503 at the limit. Existing followers are never evicted. */
  add(room: string, { id, handle, inbox }: Account, follow: string): void {
    const follower = { room, id, handle, inbox, follow, hostname: new URL(id).hostname };
    const all = [...this.#all.filter((other) => keyOf(other) !== keyOf(follower)), follower];
    const atHost = all.filter(({ hostname }) => hostname === follower.hostname);
    if (all.length > MAX_FOLLOWERS || inboxesOf(all).length > MAX_INBOXES)
      throw busy("this bridge has all the followers that it can serve.");
    if (atHost.length > MAX_FOLLOWERS_PER_HOST || inboxesOf(atHost).length > MAX_INBOXES_PER_HOST)
      throw busy("this bridge has all the followers that it takes from one host.");
    this.#table.set(keyOf(follower), follower);
    this.#all = all;
  }

  /** @returns the inboxes that have no follower left. */
  remove(matches: (follower: Follower) => boolean): string[] {
    const leaving = this.#all.filter(matches);
    this.#state.atomically(() => {
      for (const follower of leaving) this.#table.delete(keyOf(follower));
    });
    this.#all = this.#all.filter((follower) => !matches(follower));
    const inUse = new Set(inboxesOf(this.#all));
    return inboxesOf(leaving).filter((inbox) => !inUse.has(inbox));
  }
}
