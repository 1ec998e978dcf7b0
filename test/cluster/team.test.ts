import { describe, expect, test } from "vitest";
import { range } from "../support/api.ts";
import { dice } from "../support/dice.ts";
import { expectOk } from "../support/expectations.ts";
import { postgresPrograms } from "../support/postgres.ts";
import { isLong, seed } from "../support/soak.ts";
import { teamOf, textsOf } from "../support/team.ts";
import { startNode, threeNodes } from "./nodes.ts";

// Agents act at the same time, each request through a random node. Every wait is longer than a test may take, so a
// missed wake fails it.

const WAIT = 300;
const TEAM = { profile: "team", maxWait: WAIT };
const AGENTS = ["ann", "bob", "cy", "dee", "eve"];
const ROUNDS = isLong ? 300 : 16;

async function startNodes(setup, context) {
  context.skip(setup !== "SQLite" && !postgresPrograms(), "PostgreSQL is not installed");
  const nodes = setup === "SQLite" ? [await startNode("", TEAM)] : await threeNodes(TEAM);
  return nodes.map((node) => ({ ...node, ...teamOf(node) }));
}

/** Runs all agents at once, each with dice of its own. */
const together = (act) => Promise.all(AGENTS.map((name) => act(name, dice(`${seed} ${name}`))));

/** Two of these share the start of their keys, which is all that is spelt out of a long one. */
const DEEP = "x".repeat(200);
const PLACES = [
  [],
  ["src"],
  ["src", "auth"],
  ["src", "auth", "é.ts"],
  ["src", "authz"],
  ["docs"],
  ["docs", DEEP, "a"],
  ["docs", DEEP, "b"],
  ["docs", DEEP],
];
const SPELLINGS = [
  (segments) => `./${segments.join("/")}`,
  (segments) => `${segments.join("//").toUpperCase()}/**`,
  (segments) => `.\\${segments.join("\\").normalize("NFD")}`,
];
const isWithin = (inner, outer) => outer.every((segment, index) => segment === inner[index]);
const overlap = (one, other) => isWithin(one, other) || isWithin(other, one);

describe.for(["SQLite", "three PostgreSQL nodes"])("on %s", (setup) => {
  test("no two names hold overlapping paths, and each holder has a higher rev than the last", async (context) => {
    const nodes = await startNodes(setup, context);
    const [holding, ended] = [new Map(), []];
    let refused = 0;
    await together(async (name, { pick }) => {
      for (const _ of range(1, ROUNDS)) {
        const places = [pick(PLACES), pick(PLACES.slice(2))];
        const isInTheWay = (claim) => claim.places.some((one) => places.some((other) => overlap(one, other)));
        const [paths, wait] = [places.map((place) => pick(SPELLINGS)(place)), pick([0, 0, WAIT])];
        const reply = await pick(nodes).take(name, paths, `&wait=${wait}`);
        if (reply.status === 409 && wait === 0) {
          refused++;
          continue;
        }
        const { claims } = expectOk(reply).json;
        expect([...holding.values()].filter(isInTheWay), `${name} took ${paths}`).toEqual([]);
        const rev = Math.min(...claims.map((claim) => claim.rev));
        expect(ended.filter((claim) => isInTheWay(claim) && claim.rev >= rev)).toEqual([]);
        holding.set(name, { places, rev });
        const listed = (await pick(nodes).claims({ path: pick(paths) })).claims;
        expect(new Set(listed.map((claim) => claim.name))).toEqual(new Set([name]));
        ended.push(holding.get(name));
        holding.delete(name);
        expect(expectOk(await pick(nodes).release(name)).json.claims).toHaveLength(claims.length);
      }
    });
    expect(Math.min(refused, ended.length)).toBeGreaterThan(0);
    expect((await nodes[0].claims()).claims).toEqual([]);
  });

  test("each task is finished once, though workers give up and repeat themselves", async (context) => {
    const nodes = await startNodes(setup, context);
    const keys = range(1, 3 * ROUNDS).map((number) => `t${number}`);
    const [working, finished] = [new Set(), new Map()];
    const work = together(async (name, { pick, upTo }) => {
      const next = async (query) => expectOk(await pick(nodes).next(name, query)).json.task;
      for (
        let task = await next({ wait: WAIT });
        task.value !== "stop";
        task ??= await next({ wait: WAIT })
      ) {
        const { key, rev } = task;
        expect([working.has(key), finished.get(key)], `${name} was given ${key}`).toEqual([false, undefined]);
        working.add(key);
        expect(await next()).toMatchObject({ key, rev });
        working.delete(key);
        if (upTo(4) === 0) {
          expectOk(await pick(nodes).release(name, [], "todo"));
          task = undefined;
          continue;
        }
        finished.set(key, name);
        const isLast = finished.size === keys.length;
        for (const _ of range(0, upTo(1))) task = await next({ done: key, ...pick([{}, { rev }]) });
        if (isLast) for (const each of AGENTS) await pick(nodes).put("todo", each, "stop");
      }
    });
    const { pick } = dice(seed);
    await Promise.all([work, ...keys.map((key) => pick(nodes).put("todo", key, "work"))]);
    const { done } = await pick(nodes).claims({}, "todo");
    expect(new Map(done.map(({ key, name }) => [key, name]))).toEqual(finished);
    expect(finished.size).toBe(keys.length);
  });

  test("what followers of the feed and of inboxes get is a plain filter over all exports", async (context) => {
    const nodes = await startNodes(setup, context);
    const listed = ["dev", "ops", "e-brief"];
    for (const name of AGENTS) await nodes[0].inbox(name);

    async function follow(start, { pick }) {
      const got = [];
      for (let target = `${start}&wait=${WAIT}&format=json`; got.at(-1)?.text !== "@all the end"; ) {
        const { messages, next } = expectOk(await pick(nodes).get(target)).json;
        got.push(...messages);
        target = next;
      }
      return got;
    }
    async function write() {
      await together(async (name, { pick, upTo }) => {
        for (const round of range(1, 2 * ROUNDS)) {
          const [reply, other] = [pick(["", "", `re:${1 + upTo(round)} `]), pick(AGENTS)];
          const words = pick([
            `@${other}`,
            `@${other.toUpperCase()}, @ann`,
            `@${other}x`,
            `x@${other}.org`,
            "@all",
          ]);
          await pick(nodes).tell(name, `${reply}${words} ${round}`, pick([...listed, "p-secret"]));
        }
      });
      await nodes[0].tell("boss", "@all the end");
    }
    const [feed, found, inboxes] = await Promise.all([
      follow("/feed?since=0&limit=7", dice(seed)),
      follow("/feed?since=0&limit=3&q=%40all", dice(seed + 1)),
      together((name, random) => follow(`/inbox/${name}?limit=3`, random)),
      write(),
    ]);

    const exported = {};
    for (const room of listed)
      exported[room] = (await nodes[0].exported(room)).map((record) => ({ room, ...record }));
    expect(
      Object.fromEntries(listed.map((room) => [room, feed.filter((each) => each.room === room)])),
    ).toEqual(exported);
    expect(feed).toHaveLength(Object.values(exported).flat().length);
    expect(found).toEqual(feed.filter(({ text }) => text.includes("@all")));
    const isFor = (name, { room, seq, from, text }) => {
      const words = text.toLowerCase().split(/,? /);
      const isReply = exported[room]
        .slice(0, seq - 1)
        .some((each) => each.from === name && words[0] === `re:${each.seq}`);
      return from !== name && (isReply || words.includes(`@${name}`) || words.includes("@all"));
    };
    expect(inboxes).toEqual(AGENTS.map((name) => feed.filter((message) => isFor(name, message))));
  });

  test("a write through one node wakes each kind of wait on another", async (context) => {
    const nodes = await startNodes(setup, context);
    const [writer, holder] = [nodes[0], nodes.at(-1)];
    async function woken(target, act) {
      const { reply } = await holder.hold(`${target}wait=${WAIT}&format=json`);
      await act();
      return expectOk(await reply).json;
    }
    expect(textsOf(await woken("/feed?since=0&", () => writer.tell("ann", "one")))).toEqual(["one"]);
    expect(textsOf(await woken("/inbox/bob?", () => writer.tell("ann", "@bob")))).toEqual(["@bob"]);
    expect(textsOf(await woken("/inbox/ann?", () => writer.tell("bob", "@all")))).toEqual(["@all"]);
    expectOk(await writer.take("ann", ["src"]));
    expect(await woken("/claims/files/take/bob?path=src/a&", () => writer.release("ann"))).toMatchObject({
      claims: [{ name: "bob" }],
    });
    expect((await woken("/claims/todo/next/ann?", () => writer.put("todo", "t", "work"))).task.key).toBe("t");
    expect((await woken("/claims/todo/next/bob?", () => writer.release("ann", [], "todo"))).task.key).toBe(
      "t",
    );
  });
});
