import { expect, test } from "vitest";
import { dice } from "../support/dice.ts";
import { startScenario } from "../support/scenario.ts";
import { isLong, seed } from "../support/soak.ts";
import { operatorMoves, timeMoves } from "./model/events.ts";
import { readMoves } from "./model/reads.ts";
import { Session } from "./model/session.ts";
import { COMMON, STARTS, TEAM_DEFAULTS } from "./model/starts.ts";
import { teamMoves } from "./model/team-moves.ts";
import { waitMoves } from "./model/waits.ts";
import { writeMoves } from "./model/writes.ts";

const QUICK_STEPS = 600;
const LONG_MS = 30_000;

const WEIGHTS = {
  ...{ say: 24, saySigned: 30, resend: 6, burst: 6, set: 30, setSigned: 30, delete: 8 },
  ...{
    read: 20,
    search: 14,
    readRecord: 5,
    export: 2,
    readNote: 12,
    listKeys: 3,
    listRooms: 3,
    compareAll: 2,
  },
  ...{ awaitRoom: 4, awaitNote: 3, watch: 3 },
  ...{ readFeed: 8, readInbox: 14, readBody: 8, take: 10, release: 5, next: 22 },
  ...{ moderate: 6, setPolicy: 7, setAccess: 7 },
  ...{ tick: 14, stepBack: 3, leap: 1, jumpForward: 1, jumpBack: 1, restart: 2 },
};

/** A run goes on until it has met each of these, so that it cannot pass by missing them. */
const MUST_MEET = [
  ...["trimmed", "woken", "stale-nonce", "used-nonce", "note-changed", "id-reused"],
  ...["shortened", "became team", "became public", "jumped forward", "jumped back"],
  ...[
    "room-limit",
    "note-limit",
    "record-gone",
    "room-frozen",
    "unfreeze",
    "set-retention",
    "redact",
    "delete-room",
  ],
  ...["banned", "bad-token", "token-needed", "read-only-token"],
];

const MUST_MEET_UNDER = {
  public: ["shrunk", "duplicate"],
  team: [
    "store-full",
    "backfilled",
    "acknowledged",
    "body",
    "path-held",
    "not-your-task",
    "finished",
    "outdated",
  ],
};

test.for(Object.keys(STARTS))(
  "random operations, clock steps and restarts agree with a plain model, mostly as %s",
  {
    timeout: COMMON.maxWait * 1000,
  },
  async (profile) => {
    const random = dice(seed);
    const base = { ...COMMON, profile: "team" };
    const scenario = await startScenario(base, { allowTrim: true });
    const session = await Session.over(scenario, { ...TEAM_DEFAULTS, ...base }, random);
    const moves = {
      ...writeMoves(session),
      ...readMoves(session),
      ...teamMoves(session),
      ...operatorMoves(session),
      ...timeMoves(session, STARTS[profile]),
    };
    Object.assign(moves, waitMoves(session, moves));
    expect(Object.keys(WEIGHTS).sort()).toEqual(Object.keys(moves).sort());
    const deck = Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name));
    // This brings in the run's first settings, and makes sure that the store has something to keep.
    await moves.restart();
    await moves.set(["plain", "a"]);
    session.outcomes = {};
    const endAt = Date.now() + (isLong ? LONG_MS : 0);
    const unmet = () =>
      [...MUST_MEET, ...MUST_MEET_UNDER[profile]].filter((outcome) => !session.outcomes[outcome]);
    let steps = 0;
    for (
      ;
      steps < QUICK_STEPS || Date.now() < endAt || (unmet().length > 0 && steps < 20 * QUICK_STEPS);
      steps++
    ) {
      const name = random.pick(deck);
      await Promise.resolve(moves[name]()).catch((error) => {
        error.message = `seed ${seed}, step ${steps} (${name}): ${error.message}`;
        throw error;
      });
    }
    await moves.compareAll();
    await moves.restart();
    if (isLong) console.log(`model, ${profile}: ${steps} steps`, JSON.stringify(session.outcomes));
    expect(unmet()).toEqual([]);
  },
);
