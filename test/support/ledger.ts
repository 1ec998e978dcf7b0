import { expect } from "vitest";
import { range } from "./api.ts";
import { expectOk } from "./expectations.ts";
import { createSigner } from "./signer.ts";
import { TeamLedger } from "./team-ledger.ts";

const RING_BYTES = 60_000;
const BRIEF_MS = 1000;
const ROOMS = ["busy", "p-quiet", "e-brief"];

/** Settings under which a few seconds of the load also expire ephemeral text. Nothing else may go. */
export const TEAM_LOAD_ENV = {
  CHAT_PROFILE: "team",
  CHAT_EPHEMERAL_TTL_SECONDS: String(BRIEF_MS / 1000),
};

/** Settings under which they also trim rooms and reap those with one message. */
export const LOAD_ENV = {
  ...TEAM_LOAD_ENV,
  CHAT_PROFILE: "public",
  CHAT_RATE_READ: "1000000000",
  CHAT_RATE_WRITE: "1000000000",
  CHAT_RATE_ROOMS_PER_DAY: "1000000000",
  CHAT_MAX_ROOM_BYTES: String(RING_BYTES),
  CHAT_STILLBORN_SECONDS: String(BRIEF_MS / 1000),
};

/** A mixed load that remembers all that the server has said, and can hold a store to it. */
export class Ledger {
  acknowledged = 0;
  /** Whether the store has only ever been served with {@link TEAM_LOAD_ENV}. */
  keepsEverything = false;
  /** It takes part for as long as `keepsEverything` holds. */
  team = new TeamLedger();
  /** By room: the text that a writer or reader was told of for each `seq`. */
  #told = new Map();
  #refused = new Set();
  #texts = 0;
  #lastRev = 0;
  #signers = range(1, 3).map(() => ({ signer: createSigner(), nonce: 0 }));
  #counters = range(1, 2).map((number) => ({ key: `c${number}`, value: 0, rev: 0 }));
  #unanswered = [];

  constructor(random) {
    this.random = random;
  }

  /** Runs until `isOver`, or until the server is gone. */
  async run(api, isOver) {
    const { pick } = this.random;
    const nick = () => ({ from: "ann", text: this.#newText() });
    const actors = [
      ...ROOMS.map((room) => () => this.#say(api, room, nick())),
      () => this.#say(api, "busy", { ...nick(), id: `i${this.#texts}` }),
      () => this.#say(api, `lone-${this.random.upTo(40)}`, nick()),
      () => api.writeNote("leases", pick([..."abc"]), { value: "held", ttl: "0.05" }),
      () => api.deleteNote("leases", pick([..."abc"])),
      () => this.#read(api, pick(ROOMS)),
      ...this.#signers.map((each) => () => this.#saySigned(api, each)),
      ...this.#counters.map((counter) => () => this.#count(api, counter)),
      ...(this.keepsEverything ? this.team.actors(api) : []),
    ];
    const ends = await Promise.allSettled(
      actors.map(async (act) => {
        while (!isOver()) await act();
      }),
    );
    for (const { reason } of ends) if (reason && !/^(ECONN|EPIPE)/.test(reason.code)) throw reason;
  }

  /** Checks a server that is at rest against all that was said so far, then sends the unanswered writes again. */
  async audit(api) {
    if (this.keepsEverything) await this.team.audit(api);
    for (const room of this.#told.keys()) await this.#auditRoom(api, room);
    for (const counter of this.#counters) {
      const { value = 0, rev = 0 } = await this.#readCounter(api, counter);
      expect(counter.inDoubt ? [counter.value, counter.value + 1] : [counter.value]).toContain(Number(value));
      if (Number(value) === counter.value) expect(rev).toBe(counter.rev);
      Object.assign(counter, { value: Number(value), rev, inDoubt: false });
    }
    for (const { accepted } of this.#signers.filter((each) => each.accepted))
      expect((await api.write("signed", accepted)).headers["x-error-code"], "a replay").toBe("stale-nonce");
    for (const [room, fields] of this.#unanswered.splice(0)) {
      const reply = await api.write(room, fields);
      expect(fields.id ? [undefined] : [undefined, "stale-nonce"]).toContain(reply.headers["x-error-code"]);
      await this.#auditRoom(api, room);
    }
  }

  async #auditRoom(api, room) {
    const records = await api.exported(room);
    const { head_seq } = await api.read(room, { since: 0, limit: 1 });
    const told = this.#toldOf(room);
    const oldest = records[0]?.seq ?? head_seq + 1;
    const bytes = Buffer.byteLength(records.map((record) => `${JSON.stringify(record)}\n`).join(""));
    for (const record of records) this.#hear(room, record);
    const times = new Map([...told].map(([seq, { ts }]) => [seq, Date.parse(ts)]));
    for (const [seq, at] of times) {
      expect(head_seq, `the head of ${room}`).toBeGreaterThanOrEqual(seq);
      if (seq >= oldest) continue;
      // Any room goes if its first message stays the only one for that long.
      const wasAlone =
        (times.get(seq - 1) ?? 0) + BRIEF_MS <= at && at + BRIEF_MS <= (times.get(seq + 1) ?? Date.now());
      const hasExpired = room.startsWith("e-") && at + BRIEF_MS <= Date.now();
      const mayBeDropped = !this.keepsEverything && (wasAlone || bytes >= 0.9 * RING_BYTES);
      expect(hasExpired || mayBeDropped, `${room}/${seq} is lost`).toBe(true);
      if (seq < head_seq) told.delete(seq);
    }
    expect(records.map(({ seq }) => seq)).toEqual(range(oldest, oldest + records.length - 1));
    expect(new Set(records.map(({ text }) => text)).size, "a write landed twice").toBe(records.length);
    expect(
      records.filter(({ text }) => this.#refused.has(text)),
      "refused, yet stored",
    ).toEqual([]);
  }

  #newText = () => `${++this.#texts}${"x".repeat(this.random.pick([0, 0, 100, 3000]))}`;
  #toldOf = (room) => this.#told.get(room) ?? this.#told.set(room, new Map()).get(room);

  #hear(room, { seq, ts, text }) {
    const told = this.#toldOf(room);
    expect(told.get(seq) ?? { ts, text }, `${room}/${seq} was used twice`).toEqual({ ts, text });
    told.set(seq, { ts, text });
  }

  /** Whether a write landed, or `undefined` if the server says that it cannot tell. */
  #fateOf(reply) {
    if (reply.status === 200) this.acknowledged++;
    else expect(["storage-failed", "write-in-doubt"], reply.text).toContain(reply.headers["x-error-code"]);
    return { 200: true, 503: false }[reply.status];
  }

  async #say(api, room, fields) {
    const write = [room, fields];
    if (fields.id ?? fields.sig) this.#unanswered.push(write);
    const reply = await api.write(room, fields, { lane: "POST", ack: 1, format: "json" });
    this.#unanswered = this.#unanswered.filter((each) => each !== write);
    const hasLanded = this.#fateOf(reply);
    if (hasLanded) this.#hear(room, reply.json.posted);
    if (hasLanded === false) this.#refused.add(fields.text);
    return hasLanded;
  }

  async #saySigned(api, state) {
    const fields = state.signer.message("signed", ++state.nonce, this.#newText());
    if (await this.#say(api, "signed", fields)) state.accepted = fields;
  }

  async #read(api, room) {
    for (const record of (await api.read(room, { limit: 5 })).messages) this.#hear(room, record);
  }

  async #readCounter(api, { key }) {
    const reply = await api.get(`/kv/counters/${key}?format=json`);
    return reply.status === 404 ? {} : expectOk(reply).json;
  }

  async #count(api, counter) {
    const fields = { value: String(counter.value + 1), if_rev: String(counter.rev) };
    const [revBefore, wasInDoubt] = [this.#lastRev, counter.inDoubt];
    counter.inDoubt = true;
    const reply = await api.writeNote("counters", counter.key, fields, { format: "json" });
    if (wasInDoubt && reply.status === 409) return;
    const hasLanded = this.#fateOf(reply);
    if (hasLanded === false) counter.inDoubt = wasInDoubt;
    if (!hasLanded) return;
    expect(reply.json.rev).toBeGreaterThan(revBefore);
    this.#lastRev = Math.max(this.#lastRev, reply.json.rev);
    Object.assign(counter, { value: counter.value + 1, rev: reply.json.rev, inDoubt: false });
  }
}
