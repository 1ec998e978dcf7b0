import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFailed, test } from "vitest";
import { seededRandom } from "../../bench/traffic/sequences.ts";
import { range } from "../support/api.ts";
import { seqsOf, textsOf } from "../support/expectations.ts";
import { exchange } from "../support/http.ts";
import { sql } from "../support/postgres.ts";
import { createSigner } from "../support/signer.ts";
import { needsPostgres, ownCluster, PATIENTLY, readyzGives, spawnNode } from "./nodes.ts";

needsPostgres();

const SEED = Number(process.env.TECHNOCORE_TEST_SEED ?? 1);
const ROOMS = ["one", "two"];
const FAULTS = { public: ["node", "database", "connections"], team: ["both", "connections", "database"] };
const BACK_OFF_MS = 20;

/** Callers that keep three nodes busy, and the history of all that they sent and got. */
function startLoad(nodes) {
  const history = [];
  let isOver = false;
  let tick = 0;

  async function send(below, request, target) {
    const entry = { ...request, target, began: tick++ };
    history.push(entry);
    const reply = await exchange(nodes[below(nodes.length)].url, target).catch(() => undefined);
    const json = reply?.status === 200 ? reply.json : undefined;
    Object.assign(entry, {
      ended: tick++,
      status: reply?.status,
      code: reply?.headers["x-error-code"],
      json,
    });
    if (!json) await sleep(BACK_OFF_MS);
    return entry;
  }
  const say = (below, room, text, action, query = "") =>
    send(below, { kind: "say", room, text }, `/r/${room}/${action}/${text}?format=json&ack=1${query}`);

  const callers = {
    plain: (below, room, text) => say(below, room, text, "say/plain"),
    async retrying(below, room, text) {
      while (
        !(await say(below, room, text, "say/retrying", `&id=${text.padStart(20, "0")}`)).json &&
        !isOver
      );
    },
    async signed(below, room, text) {
      const { did, sig, nonce } = createSigner().message(room, 1, text);
      while (isUnsure(await say(below, room, text, `say-signed/${did}/${sig}/${nonce}`)) && !isOver);
    },
    async counting(below) {
      const { json } = await send(below, { kind: "look" }, "/kv/run/counter?format=json");
      const value = Number(json?.value) + 1;
      if (json)
        await send(
          below,
          { kind: "count", value },
          `/kv/run/counter/set/${value}?if_rev=${json.rev}&format=json`,
        );
    },
    reading: (below, room) => send(below, { kind: "read", room }, `/r/${room}?format=json&limit=10`),
  };
  const running = Object.values(callers)
    .flatMap((step) => [step, step, step])
    .map(async (step, caller) => {
      const below = seededRandom(SEED * 1000 + caller);
      for (let turn = 0; !isOver; turn++) await step(below, ROOMS[below(ROOMS.length)], `c${caller}-${turn}`);
    });
  return {
    history,
    stop() {
      isOver = true;
      return Promise.all(running);
    },
  };
}

/** Any other reply says for certain whether the write landed. */
const isUnsure = ({ status, code }) => status === undefined || code === "write-in-doubt";

function checkRoom(history, records) {
  const seqOf = new Map(records.map(({ text, seq }) => [text, seq]));
  const writes = history.filter(({ kind }) => kind === "say");
  const mayHaveLanded = new Set(textsOf(writes.filter((write) => write.json || isUnsure(write))));
  expect(seqsOf(records)).toEqual(range(1, records.length));
  expect(
    records.filter(({ text, seq }) => seqOf.get(text) !== seq),
    "repeated",
  ).toEqual([]);
  expect(
    records.filter(({ text }) => !mayHaveLanded.has(text)),
    "refused, yet stored",
  ).toEqual([]);

  const answered = history.filter(({ json }) => json);
  const shown = answered.flatMap(({ json }) => (json.posted ? [json.posted] : json.messages));
  expect(
    shown.filter(({ text, seq }) => seqOf.get(text) !== seq),
    "lost or moved",
  ).toEqual([]);

  // A request must see all that had been answered before it was sent. A retry counts from its first try.
  const firstTry = new Map(writes.toReversed().map(({ text, began }) => [text, began]));
  const headOf = ({ json }) => json.posted?.seq ?? json.last_seq;
  const isOutOfOrder = (later) => {
    const [began, saw] = later.text
      ? [firstTry.get(later.text), headOf(later) - 1]
      : [later.began, headOf(later)];
    return answered.some((earlier) => earlier.ended < began && headOf(earlier) > saw);
  };
  expect(answered.filter(isOutOfOrder), "out of order").toEqual([]);
}

function checkCounter(history, total) {
  const counts = history.filter(({ kind }) => kind === "count");
  const won = counts.filter(({ json }) => json).map(({ value }) => value);
  expect(won.length).toBeGreaterThan(0);
  expect(new Set(won).size, "one winner of each value").toBe(won.length);
  expect(total).toBeGreaterThanOrEqual(Math.max(...won));
  expect(total).toBeLessThanOrEqual(won.length + counts.filter(isUnsure).length);
}

test.for(Object.keys(FAULTS))(
  `no acknowledged write is lost, repeated or out of order as nodes die and the database crashes, as %s (seed ${SEED})`,
  {
    timeout: 180_000,
  },
  async (profile) => {
    const cluster = await ownCluster();
    const { databaseUrl } = cluster;
    // A crash would lose the last commits of a node that went along with this.
    await sql(databaseUrl, "ALTER DATABASE postgres SET synchronous_commit = off");
    const variables =
      profile === "team" ? { CHAT_PROFILE: profile, CHAT_RATE_READ: "0", CHAT_RATE_WRITE: "0" } : {};
    const nodes = await Promise.all(range(1, 3).map(() => spawnNode(databaseUrl, variables)));
    await nodes[0].put("run", "counter", "0");

    const { history, stop } = startLoad(nodes);
    onTestFailed(() => {
      const path = join(tmpdir(), `technocore-crash-run-${profile}-${SEED}.json`);
      writeFileSync(path, JSON.stringify(history));
      console.error(`Every request and reply is in ${path}`);
    });
    const below = seededRandom(SEED);
    const acknowledged = () => history.filter(({ kind, json }) => kind === "say" && json).length;
    const moreWrites = () =>
      expect.poll(acknowledged, PATIENTLY).toBeGreaterThan(acknowledged() + 100 + below(200));
    try {
      for (const fault of FAULTS[profile]) {
        await moreWrites();
        const victim = ["node", "both"].includes(fault) ? below(nodes.length) : undefined;
        nodes[victim]?.child.kill("SIGKILL");
        if (["database", "both"].includes(fault)) await cluster.crash().then(cluster.start);
        if (fault === "connections")
          await sql(
            databaseUrl,
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'technocore'",
          );
        if (victim !== undefined) nodes[victim] = await spawnNode(databaseUrl, variables);
      }
      await moreWrites();
    } finally {
      await stop();
    }

    for (const node of nodes) await readyzGives(node, 200);
    for (const room of ROOMS) {
      const [records, ...others] = await Promise.all(nodes.map((node) => node.exported(room)));
      expect(others).toEqual([records, records]);
      checkRoom(
        history.filter((entry) => entry.room === room),
        records,
      );
    }
    checkCounter(history, Number(await nodes[0].note("run", "counter")));
    const faults = history.filter(({ status }) => status >= 500).map(({ code }) => code);
    expect(new Set([...faults, "write-in-doubt"])).toEqual(new Set(["storage-failed", "write-in-doubt"]));
    expect(faults).toContain("storage-failed");
  },
);
