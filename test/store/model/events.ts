import { expect } from "vitest";
import { expectCountersTrue } from "../../support/recount.ts";
import { DAY, HOUR } from "../../support/scenario.ts";
import { ADDRESSES } from "./operator.ts";
import { COMMON, TEAM_DEFAULTS } from "./starts.ts";
import { NOTES, OWNABLE, OWNERSHIP_NOTES, ROOMS, SIGNERS, timestamp } from "./terms.ts";

// What callers do not cause: an operator's actions, the passing of time, and restarts.

const BAN_TARGETS = [...new Set(Object.values(ADDRESSES).flat()), SIGNERS[0].did, SIGNERS[1].did];

export function operatorMoves(session) {
  const { model, random } = session;
  const { pick, upTo } = random;
  const { policies, bans } = model.operator;

  async function act(choices) {
    const [action, args] = pick(choices);
    const reply = await session.admin(action, args);
    const secret = reply.status === 200 ? reply.json.token : undefined;
    if (session.agree(reply, model.operator.actions[action](args, secret))) session.count(action);
    if (secret) session.secrets.push(secret);
    await session.followRevs();
    await session.settle();
  }

  return {
    moderate(
      room = pick([...model.liveRooms(), pick(ROOMS)]),
      [ns, key] = pick([...NOTES, ...OWNERSHIP_NOTES]),
    ) {
      return act([
        ["redact", { room, seq: Math.max(1, model.room(room).head + 1 - upTo(3)) }],
        ["delete-room", { room }],
        ["delete-note", { ns, key }],
        ["set-owner", { room: pick([...OWNABLE, room]), did: pick([null, pick(SIGNERS).did]) }],
      ]);
    },
    // Undoing is likelier, and aims at what is in force, or most rooms and callers would soon be shut.
    setPolicy(room = pick(ROOMS), ruled = pick([...policies.keys(), room])) {
      const frozen = [...policies.keys()].filter((name) => policies.get(name).frozen);
      return act([
        ["freeze", { room }],
        ["unfreeze", { room: ruled }],
        ...frozen.flatMap((name) => Array(4).fill(["unfreeze", { room: name }])),
        [
          "set-retention",
          { room, idle_seconds: pick([null, 0, 50, 2000]), max_bytes: pick([null, 500, 8000]) },
        ],
        ["set-retention", { room: ruled, idle_seconds: null, max_bytes: null }],
      ]);
    },
    setAccess(name = pick(["one", "two"]), target = pick(BAN_TARGETS)) {
      return act([
        ["create-token", { name, read_only: name === "two" }],
        ["revoke-token", { name }],
        ["ban", { target }],
        ["unban", { target }],
        ...[...bans].flatMap((banned) => Array(4).fill(["unban", { target: banned }])),
      ]);
    },
  };
}

/** @param starts the settings of each restart, in turn. */
export function timeMoves(session, starts) {
  const { model, clock, server } = session;
  const { pick } = session.random;
  let [latest, restarts] = [clock(), 0];

  function step(ms) {
    clock.advance(ms / 1000);
    latest = Math.max(latest, clock());
    return session.settle();
  }

  async function restart(whileDown = () => {}) {
    const given = starts[restarts++ % starts.length];
    await server.restart(given, () => expectCountersTrue(server).then(whileDown));
    if (given.profile !== model.settings.profile) session.count(`became ${given.profile}`);
    const { graceFrom } = model;
    model.restart({ ...TEAM_DEFAULTS, ...COMMON, ...given });
    await step(0);
    // The next write to a room would hide what the restart did to its lifetime.
    for (const name of model.liveRooms()) {
      const goesAt = model.roomGoesAt(name);
      expect((await session.api.read(name, { limit: 1 })).expires, name).toBe(timestamp(goesAt));
      const wasPutOff = model.graceFrom > Math.max(graceFrom, model.room(name).at) && goesAt < Infinity;
      if (wasPutOff) session.count("shortened");
    }
  }

  /** Sets the clock by over an hour, under a running server or while none runs. */
  async function interrupt(seconds) {
    const jump = () => {
      clock.jump(seconds);
      model.graceFrom = latest = clock();
      model.doubtCopies();
    };
    if (pick([true, false])) return restart(jump);
    jump();
    await step(0);
  }

  return {
    tick: () => step(1000 * pick([0.125, 0.5, 1, 10, 30, 30, 60, 200])),
    leap: () => step(1000 * pick([600, 1000, 3000, DAY])),
    /** An hour at most in all, which is ordinary time. */
    stepBack() {
      model.doubtCopies();
      return step(Math.max(-1000 * pick([0.125, 30, 200, 1000]), latest - HOUR * 1000 - clock()));
    },
    restart: () => restart(),
    async jumpForward() {
      await step(latest - clock());
      await interrupt(pick([HOUR + 1, 400 * DAY]));
      session.count("jumped forward");
    },
    /** A wrong clock that is corrected. What is written under the wrong one is left to `grace.test.ts`. */
    async jumpBack() {
      await step(latest - clock());
      await interrupt(400 * DAY);
      await interrupt(-400 * DAY);
      session.count("jumped back");
    },
  };
}
