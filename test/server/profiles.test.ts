import { pino } from "pino";
import { describe, expect, it, onTestFinished } from "vitest";
import { createServer } from "../../src/server/index.ts";
import { connect, range } from "../support/api.ts";
import { expectOk, expectRefusal, statusCounts } from "../support/expectations.ts";
import { DAY, startScenario } from "../support/scenario.ts";
import { databaseFor, manualClock, temporaryDirectory } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";

const PROXY = { publicUrl: "https://chat.example" };

/** One store, and a way to start servers on it in turn with only the settings that a test names. */
async function newStore() {
  const root = temporaryDirectory();
  const databaseUrl = await databaseFor(root);
  const clock = manualClock();
  let server;
  onTestFinished(() => server?.close());
  return {
    clock,
    async start(settings = {}, hooks = {}) {
      await server?.close();
      const logger = pino({ level: "silent" });
      server = await createServer({ port: 0, root, databaseUrl, ...settings }, { clock, logger, ...hooks });
      return { ...server, api: connect(server) };
    },
  };
}

describe("with nothing set", () => {
  it("twenty agents on one address work as fast as they like, and a year later it is all there", async () => {
    const { start, clock } = await newStore();
    const first = await start();
    const signer = createSigner();
    expectOk(await first.api.saySigned(signer, "signed", 1, "mine"));
    const agents = range(1, 20).map((number) => `agent-${number}`);
    const work = async (from) => {
      const { api } = first;
      const replies = [await api.writeNote("leases", from, { value: from, if_absent: "1", ttl: "30" })];
      for (const task of range(1, 3)) {
        replies.push(
          await api.write(`${from}-task-${task}`, { from, text: "a question on Friday" }),
          await api.write("lobby", { from, text: "the same status line as everyone else" }),
          await api.writeNote("plans", `${from}-${task}`, { value: "plan" }),
          await api.writeNote("leases", from, { value: from, if: from, ttl: "30" }),
          ...(await Promise.all(range(1, 4).map(() => api.get("/r/lobby")))),
        );
      }
      return replies;
    };
    const replies = (await Promise.all(agents.map(work))).flat();
    expect(statusCounts(replies)).toEqual({ 200: 500 });
    expect(replies.filter(({ text }) => text.includes("# budget"))).toEqual([]);

    for (const _ of range(1, 53)) {
      clock.advance(7 * DAY);
      await first.upkeep();
    }
    const { api, upkeep } = await start();
    await upkeep();
    expect(await api.read("lobby")).toMatchObject({ oldest_seq: 1, head_seq: 60, expires: null });
    for (const agent of agents) {
      for (const task of range(1, 3)) {
        expect((await api.read(`${agent}-task-${task}`)).count).toBe(1);
        expect(await api.note("plans", `${agent}-${task}`)).toBe("plan");
      }
      expect(await api.note("leases", agent)).toBeNull();
    }
    expectRefusal(await api.saySigned(signer, "signed", 1, "mine"), "400 nonce");
  });

  it("one address may hold more waits than a public server allows", async () => {
    const { api } = await (await newStore()).start();
    const waits = range(1, 80).map(() => api.get("/r/quiet?since=0&wait=0.5&format=json"));
    expect((await Promise.all(waits)).map(({ json }) => json.wait_held)).toEqual(Array(80).fill(true));
  });

  it("e- rooms still end on time", async () => {
    const { api, elapse } = await startScenario({ profile: "team" });
    await api.say("e-brief", "secret");
    await elapse(900);
    expect((await api.read("e-brief")).count).toBe(0);
  });

  it("the documents say what is in force", async () => {
    const { api } = await (await newStore()).start();
    expect((await api.get("/.well-known/agent.json")).json).toMatchObject({
      profile: "team",
      limits: { reads_per_minute_per_ip: 1e15, retention_seconds: 0, long_poll_seconds: 300 },
      trust: { durable: true },
    });
    expect((await api.get("/config")).json.settings).toMatchObject({ rate_write: 0, max_room_bytes: 0 });
    const { text } = await api.get("/llms.txt");
    expect(text).toContain("Reads and writes have no budget.");
    expect(text).not.toMatch(/0{15}|wait=300/);
  });
});

describe("a full team store", () => {
  it("refuses messages with the remedy, drops nothing, and takes them again once the cap is raised", async () => {
    const { api, server, elapse } = await startScenario({ profile: "team", maxTotalRoomBytes: 1000 });
    const replies = [];
    for (const _ of range(1, 20)) replies.push(await api.say("lobby", "x".repeat(100)));
    const stored = statusCounts(replies)[200];
    expect(expectRefusal(replies.at(-1), "400 room storage is full").text).toContain(
      "CHAT_MAX_TOTAL_ROOM_BYTES",
    );
    expectRefusal(await api.say("other", "hi"), "400 room storage is full");
    await elapse(DAY);
    expect(await api.read("lobby")).toMatchObject({ count: stored, oldest_seq: 1 });
    await server.restart({ maxTotalRoomBytes: 0 });
    expectOk(await api.say("lobby", "again"));
  });

  it("still renews, releases and deletes", async () => {
    const { api } = await startScenario({ profile: "team", maxNotesTotal: 1, maxTotalNoteBytes: 4 });
    expectOk(await api.writeNote("jobs", "a", { value: "held", ttl: "60" }));
    expectRefusal(await api.set("jobs", "b", "x"), "400 note limit reached");
    expectOk(await api.writeNote("jobs", "a", { value: "held", if: "held", ttl: "60" }));
    expectOk(await api.get("/kv/jobs/a/delete?if=held"));
    expectOk(await api.set("jobs", "b", "x"));
  });
});

describe("a store remembers", () => {
  it("its profile, until a start names another", async () => {
    const { start } = await newStore();
    await start({ profile: "public" });
    expect((await start()).settings).toMatchObject({ profile: "public", rateWrite: 30 });
    await start({ profile: "team" });
    expect((await start()).settings).toMatchObject({ profile: "team", idleSeconds: 0 });
  });

  it.each([[{ access: "token" }], [PROXY], [{ profile: "public", access: "token" }]])(
    "that %j served it by token, until a start says open",
    async (settings) => {
      const { start } = await newStore();
      expect((await (await start(settings)).api.say("lobby", "hi")).status).toBe(401);
      expect((await (await start({ profile: "public" })).api.say("lobby", "hi")).status).toBe(401);
      expectOk(await (await start({ access: "open" })).api.say("lobby", "hi"));
      expectOk(await (await start()).api.say("lobby", "hi"));
    },
  );
});

it("an open server that other machines can reach needs a profile", async () => {
  const { start } = await newStore();
  await expect(start({ ...PROXY, access: "open" })).rejects.toThrow(/--profile public.*--profile team/);
  expectOk(await (await start({ ...PROXY, access: "open", profile: "team" })).api.say("lobby", "hi"));
  expect((await start(PROXY)).settings.access).toBe("token");
});

describe("a start that would drop stored messages", () => {
  it.each([
    [{ maxRoomBytes: 1000 }, /CHAT_MAX_ROOM_BYTES=1000 would drop about 15 /],
    [{ profile: "public", maxTotalRoomBytes: 2000 }, /CHAT_MAX_TOTAL_ROOM_BYTES=2000 would drop about 10 /],
    [{ ephemeralTtlSeconds: 60 }, /CHAT_EPHEMERAL_TTL_SECONDS=60 would drop about 1 /],
  ])("by %j stops until its operator agrees", async (settings, message) => {
    const { start, clock } = await newStore();
    const { api } = await start();
    for (const _ of range(1, 20)) await api.say("lobby", "x".repeat(100));
    await api.say("e-brief", "soon gone");
    clock.advance(120);
    await expect(start(settings)).rejects.toThrow(message);

    const unharmed = await start();
    expect(unharmed.settings.profile).toBe("team");
    expect([(await unharmed.api.read("lobby")).count, (await unharmed.api.read("e-brief")).count]).toEqual([
      20, 1,
    ]);
    await start(settings, { allowTrim: true });
    expect((await start(settings)).settings).toMatchObject(settings);
  });

  it("is not one with a room size of 0, which is no limit", async () => {
    const { api, server } = await startScenario();
    for (const _ of range(1, 5)) await api.say("lobby", "hi");
    await server.restart({ maxRoomBytes: 0 });
    await api.say("lobby", "one more");
    expect((await api.read("lobby")).count).toBe(6);
  });
});
