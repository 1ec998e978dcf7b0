import { expect } from "vitest";
import { connect } from "../../support/api.ts";
import { exchange } from "../../support/http.ts";
import { Model } from "./model.ts";
import { ADDRESSES } from "./operator.ts";
import { sizeOf } from "./terms.ts";

/** A server and a model side by side. Where the protocol leaves a choice, the model follows any that is within its bounds. */
export class Session {
  /** How often each refusal, and each other thing worth reaching, came up. */
  outcomes = {};
  /** Of all tokens that were ever made, and one that never was. */
  secrets = ["tc_never-made"];
  lastRev = 0;
  #callerHeaders = {};

  static async over(scenario, settings, random) {
    const session = Object.assign(new Session(), scenario, {
      random,
      model: new Model(settings, scenario.clock),
    });
    const { token } = (await session.admin("create-token", { name: "observer" })).json;
    session.model.team.see("observer");
    session.observerHeaders = { authorization: `Bearer ${token}` };
    /** Always gets in. */
    session.api = connect(scenario.server, session.observerHeaders);
    session.callerApi = connect(scenario.server, session.#callerHeaders);
    // Each checks its replies against the OpenAPI document that it sees first, and a team's has every operation.
    for (const api of [session.api, session.callerApi]) await api.get("/healthz");
    return session;
  }

  admin(action, args) {
    const headers = { authorization: `Bearer ${this.model.settings.adminToken}` };
    return exchange(this.server.url, `/admin/${action}`, {
      method: args ? "POST" : "GET",
      headers,
      body: JSON.stringify(args),
    });
  }

  count(outcome) {
    this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
  }

  agree(reply, refusal) {
    expect(reply.headers["x-error-code"], reply.text).toBe(refusal);
    this.count(refusal ?? "ok");
    return !refusal;
  }

  /**
   * Sends a request as some caller, mostly one that gets in. Gives the reply unless the model turns that caller
   * away, and with it as `by` the name of the caller's token.
   */
  async asAnyone(isWrite, send) {
    const { pick, upTo } = this.random;
    if (upTo(3) > 0) return Object.assign(await send(this.api), { by: "observer" });
    const caller = {
      secret: pick([
        undefined,
        undefined,
        pick(this.secrets),
        ...Array.from(this.model.operator.tokens.values(), ({ secret }) => secret),
      ]),
      address: pick(Object.keys(ADDRESSES)),
    };
    delete this.#callerHeaders.authorization;
    Object.assign(
      this.#callerHeaders,
      { "x-forwarded-for": caller.address },
      caller.secret && { authorization: `Bearer ${caller.secret}` },
    );
    const reply = await send(this.callerApi);
    const objections = this.model.operator.objections(caller, isWrite);
    const [by] = [...this.model.operator.tokens].find(([, { secret }]) => secret === caller.secret) ?? [];
    if (objections.length === 0) return Object.assign(reply, { by });
    expect(objections, reply.text).toContain(reply.headers["x-error-code"]);
    this.count(reply.headers["x-error-code"]);
  }

  /** Lets both sides do what time asks for. */
  async settle() {
    const { model, api } = this;
    await this.server.upkeep();
    model.expire();
    for (const { ns, key } of model.notes
      .all()
      .filter((note) => model.notes.goesBetween(note)[0] <= model.clock()))
      if ((await api.note(ns, key)) === null) model.notes.remove(ns, key);
    await this.followTrims();
  }

  /** Takes the revision of each note that has just been written. */
  async followRevs() {
    const fresh = this.model.notes.all().filter(({ rev }) => rev === undefined);
    for (const note of fresh) {
      note.rev = (await this.api.readNote(note.ns, note.key)).rev;
      expect(note.rev).toBeGreaterThan(this.lastRev);
    }
    this.lastRev = Math.max(this.lastRev, ...fresh.map(({ rev }) => rev));
  }

  async followTrims() {
    const { model } = this;
    const { maxRoomBytes, maxTotalRoomBytes } = model.settings;
    const wasOverBudget = model.trimsWhenFull() && model.roomBytes() >= maxTotalRoomBytes;
    const rooms = model.liveRooms().map((name) => {
      const { frozen, max_bytes } = model.operator.policy(name);
      const room = model.room(name);
      const ring = max_bytes ?? maxRoomBytes;
      const mustFit = sizeOf(room.records) > ring && (room.hasGrown || (max_bytes !== null && !frozen));
      const { records: before, hasGrown } = room;
      room.hasGrown = false;
      return { name, room, ring, mustFit, before, hasGrown };
    });
    if (wasOverBudget) await this.server.upkeep();
    for (const { name, room } of rooms.filter(({ mustFit }) => mustFit || wasOverBudget)) {
      const { oldest_seq } = await this.api.read(name, { limit: 1 });
      room.records = room.records.filter(({ seq }) => seq >= (oldest_seq ?? Infinity));
    }

    const shrinkable = rooms.filter(({ room }) => room.records.length > 1);
    if (model.trimsWhenFull() && shrinkable.length > 0)
      expect(model.roomBytes(), "all rooms").toBeLessThan(maxTotalRoomBytes);
    for (const { name, room, ring, mustFit } of shrinkable)
      if (mustFit) expect(sizeOf(room.records), name).toBeLessThanOrEqual(ring);
    const largestAtRest = Math.max(
      0,
      ...shrinkable.map(({ room, hasGrown }) => (hasGrown ? 0 : sizeOf(room.records))),
    );
    for (const { name, room, ring, mustFit, before } of rooms) {
      if (room.records.length === before.length) continue;
      expect(room.records.at(-1), `the newest of ${name}`).toEqual(before.at(-1));
      const beforeLastDrop = sizeOf(before.slice(-room.records.length - 1));
      const isRingTrim = mustFit && (sizeOf(room.records) >= 0.9 * ring || beforeLastDrop > ring);
      this.count(isRingTrim ? "trimmed" : "shrunk");
      if (isRingTrim) continue;
      expect(wasOverBudget, `${name} was trimmed too far`).toBe(true);
      // A step takes up to a tenth, and rooms within a tenth of each other count as equally large.
      expect(beforeLastDrop, `${name} is among the largest`).toBeGreaterThanOrEqual(0.8 * largestAtRest);
      const largestRecord = Math.max(
        ...rooms.flatMap((each) => each.before.map((record) => sizeOf([record]))),
      );
      expect(model.roomBytes()).toBeGreaterThanOrEqual(0.8 * maxTotalRoomBytes - 2 * largestRecord);
    }
  }
}
