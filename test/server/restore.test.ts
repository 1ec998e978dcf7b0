import { describe, expect, onTestFinished, test } from "vitest";
import { relay } from "../../src/bridges/core/relay.ts";
import { createMemory, transportForTools } from "../../src/mcp/agent.ts";
import { waitForMessage } from "../../src/mcp/tools/rooms.ts";
import { bridgeOf } from "../bridges/support.ts";
import { connect } from "../support/api.ts";
import { succeeded } from "../support/cli.ts";
import { all, clientOf, postAll, textsOf, until } from "../support/client.ts";
import { listen } from "../support/event-stream.ts";
import { createDatabase, freePort, sql, startCluster } from "../support/postgres.ts";
import { run } from "../support/programs.ts";
import { backupOf, goBack, runPostgres } from "../support/restore.ts";
import { isOnSqlite, startServer, temporaryDirectory } from "../support/server.ts";

const UNPACED = { minReadIntervalMs: 0, minWriteIntervalMs: 0 };
const named = (prefix, ...numbers) => numbers.map((number) => `${prefix}${number}`);
const say = (server, texts, room = "room") => postAll(clientOf(server), room, texts);
const fixedServer = async () => startServer({ port: Number(await freePort()) });

/** Runs a reader in the background until the test ends. */
function inBackground(read) {
  const stop = new AbortController();
  const done = read({ signal: stop.signal, retryMs: 20, onError() {} }).catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  onTestFinished(() => {
    stop.abort();
    return done;
  });
}

/** Logs what a text reply shows, and returns its next URL. */
function logText(text, log) {
  if (/^# reset: /m.test(text)) log.push("reset");
  log.push(...[...text.matchAll(/^(?:\[\d+\] \S+ <\S+>|\d+ [^~\n]*~\S+:) (.*)$/gm)].map((match) => match[1]));
  return /^next: (\S+)/m.exec(text)[1];
}

const followNext = (first) => (server, log) => {
  let next = first;
  return async () => {
    next = logText((await connect(server).get(next)).text, log);
  };
};

/** Every way of following. Each logs the texts that it gets and "reset" for a notice, and may return its next step. */
const READERS = {
  "next: in text": followNext("/r/room?since=0&tl=1"),
  "next: with a filter": followNext("/r/room?since=0&q=m&tl=1"),
  "/watch": followNext("/watch?r=room:0"),
  json(server, log) {
    let cursor = { since: 0 };
    return async () => {
      const view = await connect(server).read("room", cursor);
      log.push(...(view.reset ? ["reset"] : []), ...textsOf(view.messages));
      cursor = { since: view.last_seq, tl: view.timeline };
    };
  },
  "event stream"(server, log) {
    let id;
    return async () => {
      const { head_seq, timeline } = await connect(server).read("room");
      const { events, close } = await listen(connect(server), "/watch?r=room:0", id);
      await until(() => events.at(-1).id === `${head_seq}@${timeline}`);
      close();
      id = events.at(-1).id;
      for (const { type, data } of events) if (type !== "ready") log.push(data.reset ? "reset" : data.text);
    };
  },
  "MCP wait"(server, log) {
    const agent = { transport: transportForTools({ baseUrl: server.url }), ...createMemory() };
    let since = 0;
    return async () => {
      const text = await waitForMessage.call({ room: "room", since, seconds: 5 }, agent);
      since = Number(/since=(\d+)/.exec(logText(text, log))[1]);
    };
  },
  follow(server, log) {
    inBackground(async (options) => {
      const onLoss = () => log.push("reset");
      for await (const { text } of clientOf(server).rooms.follow("room", { ...options, since: 0, onLoss }))
        log.push(text);
    });
  },
  watch(server, log) {
    inBackground(async (options) => {
      const onLoss = () => log.push("reset");
      for await (const { message } of clientOf(server).watch({ ...options, rooms: { room: 0 }, onLoss }))
        log.push(message.text);
    });
  },
  history(server, log) {
    let resume;
    return async () => {
      let page;
      const options = { since: resume?.last.seq ?? 0, resume, onPage: (each) => (page = each) };
      const messages = await all(
        clientOf(server).rooms.history("room", { ...options, onLoss: () => log.push("reset") }),
      );
      log.push(...textsOf(messages));
      resume = { timeline: page.timeline, generation: page.generation, last: messages.at(-1) };
    };
  },
};

/** Starts readers, and returns a check that each of them has logged exactly these lines since the last check. */
function startReaders(server, names = Object.keys(READERS)) {
  const logs = Object.fromEntries(names.map((name) => [name, []]));
  const steps = names.map((name) => READERS[name](server, logs[name]));
  const expected = [];
  return async (lines) => {
    expected.push(...lines);
    await Promise.all(steps.map((step) => step?.()));
    await expect
      .poll(() => logs, { timeout: 15_000, interval: 10 })
      .toEqual(Object.fromEntries(names.map((name) => [name, expected])));
  };
}

describe("every reader is told, and gets each stored message once,", () => {
  test("after a restore, and after the same one again", async () => {
    const server = await fixedServer();
    const expectRead = startReaders(server);
    await say(server, named("m", 1, 2, 3));
    const file = await backupOf(server);
    await say(server, named("m", 4, 5, 6));
    await expectRead(named("m", 1, 2, 3, 4, 5, 6));

    const generations = [1];
    for (const texts of [named("ma", 4, 5, 6, 7), named("mb", 4, 5, 6, 7), named("mc", 4)]) {
      await goBack(server, file, (restored) => say(restored, texts));
      await expectRead(["reset", ...texts]);
      const { generation } = await connect(server).read("room");
      expect(generation).toBeGreaterThan(generations.at(-1));
      generations.push(generation);
    }
  });

  test("when a room that the backup lacks is made again", async () => {
    const server = await fixedServer();
    const expectRead = startReaders(server);
    const file = await backupOf(server);
    await say(server, named("m", 1, 2));
    await expectRead(named("m", 1, 2));
    await goBack(server, file, (restored) => say(restored, named("ma", 1, 2, 3)));
    await expectRead(["reset", ...named("ma", 1, 2, 3)]);
    expect((await connect(server).read("room")).generation).toBeGreaterThan(1);
  });

  test("when another store, with older messages, takes the address", async () => {
    const [server, other] = [await fixedServer(), await startServer()];
    await say(other, named("mo", 1, 2, 3));
    const expectRead = startReaders(server);
    await say(server, named("m", 1, 2));
    await expectRead(named("m", 1, 2));
    await server.restart({ root: other.root, databaseUrl: other.databaseUrl }, () =>
      other.restart({ root: temporaryDirectory(), databaseUrl: "" }),
    );
    await expectRead(["reset", ...named("mo", 1, 2, 3)]);
  });

  test("through a long chain of restores, whose timeline stays short", async () => {
    const server = await fixedServer();
    const expectRead = startReaders(server, ["next: in text", "json"]);
    for (const text of named("m", 1, 2, 3, 4, 5)) {
      await goBack(server, await backupOf(server), (restored) => say(restored, [text]));
      await expectRead(text === "m1" ? [text] : ["reset", text]);
    }
    expect((await connect(server).read("room")).timeline.length).toBeLessThan(20);
  });
});

test("a newer backup after an older one is read from its start, and the client drops what it has had", async () => {
  const server = await fixedServer();
  const expectRead = startReaders(server, ["follow", "watch"]);
  await say(server, ["m1"]);
  const older = await backupOf(server);
  await say(server, named("m", 2, 3));
  const newer = await backupOf(server);
  await expectRead(named("m", 1, 2, 3));
  await goBack(server, older, (restored) => say(restored, ["ma2"]));
  await expectRead(["reset", "ma2"]);
  const { timeline } = await connect(server).read("room");

  await goBack(server, newer, (restored) => say(restored, ["mb4"]));
  await expectRead(["reset", "mb4"]);
  const view = await connect(server).read("room", { since: 2, tl: timeline });
  expect([view.reset, ...textsOf(view.messages)]).toEqual(["replaced", "m1", "m2", "m3", "mb4"]);
});

test("a reader that is behind the backup goes on from its own cursor, and one with no timeline is not moved", async () => {
  const server = await fixedServer();
  const api = connect(server);
  await say(server, named("m", 1, 2, 3));
  const { timeline } = await api.read("room");
  await goBack(server, await backupOf(server), (restored) => say(restored, named("m", 4, 5)));
  expect(await api.read("room", { since: 2, tl: timeline })).toMatchObject({
    reset: "restored",
    first_seq: 3,
  });
  expect(await api.read("none", { since: 2, tl: timeline, wait: 10 })).toMatchObject({
    reset: "restored",
    last_seq: 0,
  });
  for (const timelineGiven of [{}, { tl: "?" }]) {
    const view = await api.read("room", { since: 4, ...timelineGiven });
    expect([view.reset, view.first_seq]).toEqual([undefined, 5]);
  }
});

test("next: keeps its base form until a restore, and then its follower is told where to go on", async () => {
  const server = await fixedServer();
  const get = async (target) => (await connect(server).get(target)).text;
  await say(server, ["m1"]);
  const file = await backupOf(server);
  await say(server, ["m2"]);
  expect(logText(await get("/r/room?since=0&tl=1"), [])).toMatch(/^\/r\/room\?since=2&tl=\w{4}$/);
  const next = logText(await get("/r/room?since=0"), []);
  expect(next).toBe("/r/room?since=2");

  await goBack(server, file, (restored) => say(restored, named("ma", 2, 3)));
  const log = [];
  const hint = /^# restored: .* go on from (\S+)$/m.exec(await get(next))[1];
  const after = logText(await get(hint), log);
  expect(log).toEqual(["ma2", "ma3"]);
  expect(await get(after)).not.toMatch(/^# res/m);
});

test("a bridge's saved cursor crosses a restore, and no delivery id is used twice", async () => {
  const [server, directory] = [await fixedServer(), temporaryDirectory()];
  const heard = [];
  const relayUntil = async (count, write = async () => {}) => {
    const bridge = bridgeOf(server, { ...UNPACED, directory });
    await relay(bridge, "room", ({ id, message }) => void heard.push({ id, text: message.text }));
    await write();
    await until(() => heard.length >= count);
    await bridge.stop();
    return bridge.problems.join();
  };
  await relayUntil(1, () => say(server, ["m1"]));
  const file = await backupOf(server);
  await relayUntil(2, () => say(server, ["m2"]));
  await goBack(server, file, (restored) => say(restored, named("ma", 2, 3)));
  expect(await relayUntil(4)).toContain("has started over");
  expect(textsOf(heard)).toEqual(["m1", "m2", "ma2", "ma3"]);
  expect(new Set(heard.map(({ id }) => id)).size).toBe(4);
});

test("revisions only rise, however often one backup is restored, and a condition takes them", async () => {
  const server = await fixedServer();
  const { notes } = clientOf(server);
  const file = await backupOf(server);
  let highest = 0;
  for (let restores = 0; restores < 3; restores++) {
    const { rev } = await notes.set("team", "leader", "first");
    expect(rev).toBeGreaterThan(highest);
    highest = (await notes.set("team", "leader", "second", { ifRev: rev })).rev;
    await goBack(server, file, async () => {});
  }
});

test("a watch shows a note of another store, although it has the same revision", async () => {
  const server = await fixedServer();
  await clientOf(server).notes.set("team", "plan", "ours");
  const { next } = await connect(server).watch({ kv: "team/plan" });
  await goBack(server, undefined, (other) => clientOf(other).notes.set("team", "plan", "theirs"));
  expect((await connect(server).get(next)).json.notes).toMatchObject([{ value: "theirs", rev: 1 }]);
});

test("a restart is no restore", async () => {
  const server = await fixedServer();
  await say(server, ["m1"]);
  const before = await connect(server).read("room");
  await server.restart();
  expect(await connect(server).read("room")).toMatchObject({ timeline: before.timeline, generation: 1 });
});

test.skipIf(isOnSqlite())("a dump that is restored under a running server is noticed", async () => {
  const server = await fixedServer();
  const expectRead = startReaders(server);
  await say(server, ["m1"]);
  const file = await backupOf(server);
  await say(server, named("m", 2, 3));
  await expectRead(named("m", 1, 2, 3));
  const { received } = await listen(connect(server), "/watch?r=room");
  await runPostgres("pg_restore", [
    `--dbname=${server.databaseUrl}`,
    "--clean",
    "--single-transaction",
    file,
  ]);
  expect(await received("lost", 1)).toEqual([{ room: "room", lost: null, reset: "restored" }]);
  await say(server, ["ma2"]);
  await expectRead(["reset", "ma2"]);
  expect(textsOf(await received("message", 1))).toEqual(["ma2"]);
});

test.skipIf(isOnSqlite())(
  "point-in-time recovery is noticed before the first write, and a crash is not taken for one",
  async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.remove());
    const databaseUrl = await createDatabase(cluster.url);
    await sql(databaseUrl, "ALTER SYSTEM SET restore_command = 'false'");
    const [{ data_directory: data }] = await sql(databaseUrl, "SHOW data_directory");
    const server = await startServer({ databaseUrl });
    const api = connect(server);
    const sayOnceUp = (text) => until(async () => (await api.say("room", text, { id: text })).status === 200);
    const whileCrashed = async (script) => {
      await cluster.crash();
      succeeded(await run("sh", ["-ec", script, data]));
      await cluster.start();
    };

    await sayOnceUp("m1");
    const { timeline } = await api.read("room");
    await whileCrashed('cp -Rp "$0" "$0.base"');
    await sayOnceUp("m2");
    expect(await api.read("room")).toMatchObject({ timeline, generation: 1, head_seq: 2 });
    await whileCrashed('mv "$0" "$0.old"; mv "$0.base" "$0"; cp -p "$0/PG_VERSION" "$0/recovery.signal"');
    await sayOnceUp("ma2");
    const view = await api.read("room", { since: 2, tl: timeline });
    expect([view.reset, ...textsOf(view.messages)]).toEqual(["restored", "ma2"]);
  },
);
