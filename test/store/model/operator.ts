import { classesOf, given } from "./terms.ts";

const NOT_FOUND = "admin-not-found";

/** The addresses that callers have, and the ranges that hold each. */
export const ADDRESSES = {
  "10.0.0.1": ["10.0.0.1/32", "10.0.0.0/24"],
  "10.0.0.2": ["10.0.0.0/24"],
  "10.0.1.1": [],
  "2001:db8::1": ["2001:db8::/64"],
};

/** The model's tokens, bans and room policies, and what an operator does to rooms and notes. */
export class Operator {
  /** By name: `secret` and `read_only`. */
  tokens = new Map();
  bans = new Set();
  policies = new Map();
  #model;

  constructor(model) {
    this.#model = model;
  }

  policy = (room) => this.policies.get(room) ?? { frozen: false, idle_seconds: null, max_bytes: null };

  /** How long a room's policy keeps it, if it has a say. */
  idleSeconds(room) {
    const { frozen, idle_seconds } = this.policy(room);
    return frozen || idle_seconds === 0 ? Infinity : (idle_seconds ?? undefined);
  }

  /** Every reason to turn a caller away. The protocol does not rank them. */
  objections({ secret, address }, isWrite) {
    const token = [...this.tokens.values()].find((each) => each.secret === secret);
    return [
      secret && !token && "bad-token",
      !secret && this.#model.settings.access === "token" && "token-needed",
      ADDRESSES[address].some((range) => this.bans.has(range)) && "banned",
      isWrite && token?.read_only && "read-only-token",
    ].filter(Boolean);
  }

  /** By the name of the route. Each gets its arguments and the secret, if the server made one. */
  actions = {
    "create-token": ({ name, read_only }, secret) =>
      this.tokens.has(name) ? "admin-conflict" : void this.tokens.set(name, { secret, read_only }),
    "revoke-token": ({ name }) => (this.tokens.delete(name) ? undefined : NOT_FOUND),
    ban: ({ target }) => void this.bans.add(target),
    unban: ({ target }) => (this.bans.delete(target) ? undefined : NOT_FOUND),
    freeze: ({ room }) => this.#changePolicy(room, { frozen: true }),
    unfreeze: ({ room }) =>
      this.policy(room).frozen ? this.#changePolicy(room, { frozen: false }) : NOT_FOUND,
    "set-retention": ({ room, ...retention }) => this.#changePolicy(room, retention),
    redact: ({ room, seq }) => {
      const { records, head } = this.#model.room(room);
      if (seq > head) return NOT_FOUND;
      const index = records.findIndex((record) => record.seq === seq);
      if (index < 0) return;
      const { ts, from, by } = records[index];
      records[index] = given({ seq, ts, from, text: "[redacted]", by, redacted: true });
    },
    "delete-room": ({ room }) => (this.#model.room(room).isLive ? this.#model.reap(room) : undefined),
    "delete-note": ({ ns, key }) => void this.#model.notes.remove(ns, key),
    "set-owner": ({ room, did }) => {
      const { notes } = this.#model;
      if (!classesOf(room).includes("d")) return "not-ownable";
      if (did === null) return void ["room-owners", "room-allow"].map((ns) => notes.remove(ns, room));
      const previous = notes.owner(room);
      notes.save("room-owners", room, { value: did });
      if (did !== previous) notes.emptyAllowList(room);
    },
  };

  /** A change that shortens a room's lifetime, as unfreezing mostly does, restarts its idle time. */
  #changePolicy(room, change) {
    const model = this.#model;
    const before = model.roomLifetimeSeconds(room);
    const policy = { ...this.policy(room), ...change };
    if (policy.frozen || policy.idle_seconds !== null || policy.max_bytes !== null)
      this.policies.set(room, policy);
    else this.policies.delete(room);
    const state = model.room(room);
    if (state.isLive && model.roomLifetimeSeconds(room) < before)
      state.at = Math.max(state.at, model.clock());
  }
}
