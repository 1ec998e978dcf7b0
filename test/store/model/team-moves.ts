import { expect } from "vitest";
import { queryOf } from "../../support/api.ts";
import { expectOk } from "../../support/expectations.ts";
import { matches } from "../../support/paging-model.ts";
import { teamOf } from "../../support/team.ts";
import { someFilter } from "./reads.ts";
import { overlap } from "./team.ts";
import { bodyOf, given, NICKS, NOTES, ROOMS, timestamp } from "./terms.ts";

/** One who only reads, and one whose name is a token's. */
const READERS = [...NICKS, "cy", "observer"];
/** Some are also the keys of tasks. */
const PATHS = ["a", "B", "b/x", "src", "Src/Auth", "src/auth/a.ts", "src/authz", "docs", "."];

const byPath = (a, b) => (a.path < b.path ? -1 : 1);

/** What only a team server does. Under the public profile these moves do nothing. */
export function teamMoves(session) {
  const { model, api, random } = session;
  const { team } = model;
  const { pick, upTo, maybe } = random;
  const server = teamOf(api);
  const somePaths = () => Array.from({ length: 1 + upTo(1) }, () => pick(PATHS));
  /** By name: the cursors that it was given, and the tasks. Any of them may be sent back much later. */
  const [cursors, tasks] = [{}, {}];

  async function compareClaims() {
    const path = maybe(pick(PATHS));
    const { claims, done } = await server.claims({}, "plain");
    const fresh = team.claims.filter(({ rev }) => rev === undefined);
    for (const claim of fresh) {
      claim.rev = claims.find(({ path }) => path === claim.path)?.rev;
      expect(claim.rev, claim.path).toBeGreaterThan(session.lastRev);
    }
    session.lastRev = Math.max(session.lastRev, ...fresh.map(({ rev }) => rev));
    const held = team.claims.map(({ path, name, rev, endsAt, isTask }) => ({
      path,
      name,
      rev,
      expires: timestamp(endsAt),
      task: isTask,
    }));
    expect(claims.sort(byPath)).toEqual(held.sort(byPath));
    expect(done).toEqual(
      model.notes
        .keys("plain")
        .sort()
        .map((key) => model.notes.get("plain", key))
        .filter(({ settled }) => settled)
        .map(({ key, given, settled }) => ({
          key,
          name: given.name,
          failed: settled === "failed" || undefined,
        })),
    );
    if (path)
      expect((await server.claims({ path }, "plain")).claims.sort(byPath)).toEqual(
        held.filter((claim) => overlap(claim.path, path)),
      );
  }

  const moves = {
    async readFeed() {
      const filter = pick([{}, {}, someFilter(random)]);
      const query = { ...filter, limit: pick([7, 50, 200]) };
      const after = maybe(model.clock() - 1000 * pick([1, 100, 5000]));
      const wanted = team
        .feed()
        .filter((message) => matches(message, filter) && !(Date.parse(message.ts) <= after));
      const start = after ? { after: timestamp(after) } : { since: 0 };
      const pages = [await server.feed({ ...query, ...start })];
      while (pages.at(-1).more) pages.push(expectOk(await api.get(pages.at(-1).next)).json);
      expect(
        pages.flatMap(({ messages }) => messages),
        queryOf({ ...query, ...start }),
      ).toEqual(wanted);
      if (!after) expect((await server.feed(query)).messages).toEqual(wanted.slice(-query.limit));
      if (team.backfilled > 0) session.count("backfilled");
    },

    async readInbox(name = pick(READERS), limit = pick([1, 3, 50])) {
      cursors[name] ??= [];
      const done = pick([undefined, cursors[name].at(-1), cursors[name].at(-1), pick(cursors[name])]);
      const page = await server.inbox(name, given({ limit, done: done?.cursor }));
      team.see(name);
      if (done) team.acknowledge(name, done.place);
      if (done) session.count("acknowledged");
      const unread = team.inbox(name);
      expect([page.messages, page.unread], name).toEqual([unread.slice(0, limit), unread.length]);
      if (unread.length > 0)
        cursors[name].push({ cursor: page.cursor, place: team.placeOf(page.messages.at(-1)) });
    },

    async readBody(name = pick(ROOMS), [ns, key] = pick(NOTES)) {
      const { records } = model.room(name);
      const record = pick([records.findLast(({ body }) => body), records.at(-1)]);
      const note = model.notes.get(ns, key);
      const cases = [[`/kv/${ns}/${key}`, note?.body, note ? "no-body" : "no-note"]];
      if (record)
        cases.push([`/r/${name}/${record.seq}`, bodyOf(record), record.redacted ? "record-gone" : "no-body"]);
      for (const [path, body, refusal] of cases) {
        const reply = await api.get(`${path}/body?raw=1`);
        if (!session.agree(reply, body ? undefined : refusal)) continue;
        expect(reply.text).toBe(body);
        session.count("body");
      }
    },

    async take(name = pick(NICKS), paths = somePaths(), ttl = pick([0.5, 30, 30, 600])) {
      session.agree(await server.take(name, paths, `&ttl=${ttl}`, "plain"), team.take(name, paths, ttl));
      await compareClaims();
    },

    async release(name = pick(NICKS), paths = pick([[], somePaths()])) {
      session.agree(await server.release(name, paths, "plain"), team.release(name, paths));
      await compareClaims();
    },

    async next(name = pick(NICKS), prefix = pick(["", "", "", "a"]), ttl = maybe(30)) {
      tasks[name] ??= [];
      const task = pick([
        undefined,
        tasks[name].at(-1),
        tasks[name].at(-1),
        pick(tasks[name]),
        { key: pick(NOTES)[1] },
      ]);
      const [as, rev] = [pick(["done", "done", "failed"]), maybe(task?.rev)];
      const reply = await server.next(name, given({ prefix, ttl, [as]: task?.key, rev }), "plain");
      const { refusal, effect } = task ? team.settle(name, task.key, as, rev) : {};
      if (session.agree(reply, refusal)) {
        const note = team.next(name, prefix, ttl);
        const { key, value } = reply.json.task ?? {};
        expect({ key, value }).toEqual({ key: note?.key, value: note?.value });
        if (note) tasks[name].push(reply.json.task);
        if (effect) session.count(effect);
      }
      await compareClaims();
    },
  };
  return Object.fromEntries(
    Object.entries(moves).map(([name, move]) => [name, () => model.isTeam() && move()]),
  );
}
