import { describe, expect, it, onTestFinished } from "vitest";
import { range } from "../support/api.ts";
import { expectOk, expectRefusal, footer, statusCounts } from "../support/expectations.ts";
import { startScenario } from "../support/scenario.ts";
import { createSigner } from "../support/signer.ts";

const LIMITED = "429 rate limited:";

async function repeat(count, send) {
  const replies = [];
  for (const _ of range(1, count)) replies.push(await send());
  return replies;
}

describe.each([
  { bucket: "read", setting: "rateRead", target: "/r/room", other: "/kv/ns/key/set/value" },
  { bucket: "write", setting: "rateWrite", target: "/kv/ns/key/set/value", other: "/r/room" },
])("the $bucket budget", ({ bucket, setting, target, other }) => {
  async function spent(rate) {
    const scenario = await startScenario({ [setting]: rate });
    expect(statusCounts(await repeat(rate, () => scenario.api.get(target)))).toEqual({ 200: rate });
    return scenario;
  }

  it("explains itself when spent, rounding the delay up", async () => {
    const { api } = await spent(11);
    const { lines, text, headers } = expectRefusal(await api.get(`${target}?format=json`), LIMITED);
    expect(headers["retry-after"]).toBe("6");
    expect(lines.slice(0, 3)).toEqual([
      `429 rate limited: the ${bucket} budget for your IP (11/min) is spent.`,
      expect.stringMatching(/^retry after: 6s /),
      expect.stringMatching(/^still open: /),
    ]);
    for (const hint of ["/llms.txt", "/.well-known/", "wait=", `limits.${bucket}s_per_minute_per_ip`]) {
      expect(text).toContain(hint);
    }
    expect(text).not.toContain("/healthz");
  });

  it.each([
    [2, "one token every 30s"],
    [60, "1.0 tokens/s"],
  ])("describes %i a minute as %j", async (rate, wording) => {
    const { api } = await spent(rate);
    expect((await api.get(target)).text).toContain(wording);
  });

  it("refills continuously, and refusals do not delay that", async () => {
    const { api, clock } = await spent(6);
    clock.advance(9.5);
    for (const reply of await repeat(3, () => api.get(target)))
      expect(reply.headers["retry-after"]).toBe("1");
    clock.advance(0.6);
    expect(statusCounts(await repeat(2, () => api.get(target)))).toEqual({ 200: 1, 429: 1 });
  });

  it("never holds more than a minute's worth, even for a burst", async () => {
    const { api, clock } = await spent(4);
    clock.advance(3600);
    expect(statusCounts(await Promise.all(range(1, 10).map(() => api.get(target))))).toEqual({
      200: 4,
      429: 6,
    });
  });

  it("leaves the other budget and the documents open", async () => {
    const { api } = await spent(1);
    for (const path of [
      other,
      "/",
      "/skill.md",
      "/config",
      "/.well-known/agent.json",
      "/humans",
      "/healthz",
    ]) {
      expectOk(await api.get(path));
    }
  });
});

describe("charging", () => {
  /** How many tokens a request takes from each bucket, found by spending what is left. */
  async function costOf(method, target) {
    const { api } = await startScenario({ rateRead: 2, rateWrite: 2 });
    await api.send(method, target);
    const taken = async (probe) => statusCounts(await repeat(2, () => api.get(probe)))[429] ?? 0;
    return { reads: await taken("/rooms"), writes: await taken("/kv/ns/probe/set/value") };
  }

  it.each([
    ["HEAD", "/r/room", 1, 0],
    ["GET", "/r/room?since=0&wait=0.02", 1, 0],
    ["GET", "/r/room/export", 1, 0],
    ["GET", "/r/Bad", 1, 0],
    ["GET", "/kv/ns", 1, 0],
    ["GET", "/kv/ns/absent", 1, 0],
    ["GET", "/r/room/1", 1, 0],
    ["GET", "/r/room/1/receipt", 1, 0],
    ["GET", "/r/room/say/bob?text=hi", 0, 1],
    ["GET", "/kv/ns/key/set?value=hi", 0, 1],
    ["GET", "/kv/ns/key/delete", 0, 1],
    ["POST", "/kv/ns/key/delete", 0, 1],
    ["GET", "/r/room/say/bob/hi", 0, 1],
    ["GET", "/r/room/say-signed/x/x/x/hi", 0, 1],
    ["GET", "/kv/ns/key/set-signed/x/x/x/hi", 0, 1],
    ["POST", "/r/room", 0, 1],
    ["POST", "/kv/ns/key", 0, 1],
    ["HEAD", "/r/room/say/bob/hi", 0, 0],
    ["PUT", "/r/room", 0, 0],
    ["GET", "/rooms/", 0, 0],
    ["GET", "/nothing", 0, 0],
  ])("%s %s costs %i reads and %i writes", async (method, target, reads, writes) => {
    expect(await costOf(method, target)).toEqual({ reads, writes });
  });

  it("comes after routing and before names and bodies", async () => {
    const { api } = await startScenario({ rateRead: 1, rateWrite: 1 });
    await api.get("/rooms");
    await api.say("room", "hi");
    expectRefusal(await api.get("/nothing"), "404 ");
    expectRefusal(await api.send("PUT", "/rooms"), "405 ");
    expectRefusal(await api.get("/r/Bad"), LIMITED);
    expectRefusal(await api.send("POST", "/r/room", { headers: { "content-length": 1e6 } }), LIMITED);
  });
});

describe("the budget footer", () => {
  const countsIn = (replies) =>
    replies.flatMap((reply) => footer(reply, "budget")?.match(/^.*? minute/) ?? []);

  it("counts down the last quarter of the writes", async () => {
    const { api } = await startScenario({ rateWrite: 8 });
    expect(countsIn(await repeat(8, () => api.say("room", "hi")))).toEqual(
      [2, 1, 0].map((left) => `# budget: ${left} of 8 writes left this minute`),
    );
  });

  it("appears on some of the last quarter of the reads, which are then not cached", async () => {
    const { api } = await startScenario({ rateRead: 48 });
    const replies = await repeat(48, () => api.get("/r/room"));
    expect(countsIn(replies)).toEqual(
      [11, 9, 7, 5, 3, 1].map((left) => `# budget: ${left} of 48 reads left this minute`),
    );
    for (const reply of replies) {
      expect(reply.headers["cache-control"] === "no-store").toBe(footer(reply, "budget") !== undefined);
    }
  });

  async function lastTokenSpentOn(target) {
    const { api, clock, server } = await startScenario({ rateRead: 1, rateWrite: 1, maxWaitersTotal: 1 });
    // This stream takes the only waiter slot, so that a later wait is not held.
    const stream = await fetch(`${server.url}/watch?r=other`, { headers: { accept: "text/event-stream" } });
    onTestFinished(() => stream.body.cancel());
    await api.set("ns", "key", "value");
    clock.advance(61);
    await api.saySigned(createSigner(), "room", 1, "hi");
    clock.advance(61);
    return expectOk(await api.get(target));
  }

  it.each([
    ["/rooms", /^# engagement/],
    ["/r/room?since=1&wait=1", /^# wait: not held/],
    ["/kv/ns", /^\/kv\/ns\/key$/],
    ["/kv/ns/key", /^value$/],
    ["/kv/ns/key/set/value", /^ok ns\/key/],
  ])("is the last line of %s", async (target, previousLine) => {
    const { lines } = await lastTokenSpentOn(target);
    expect(lines.at(-1)).toMatch(/^# budget: 0 of 1 (reads|writes) left this minute/);
    expect(lines.at(-2)).toMatch(previousLine);
  });

  it.each(["/r/room?format=json", "/rooms?format=json", "/kv/ns?format=json", "/r/room/export"])(
    "stays out of %s, which is still not cached",
    async (target) => {
      const { text, headers } = await lastTokenSpentOn(target);
      expect(text).not.toContain("# budget:");
      expect(headers["cache-control"]).toBe("no-store");
    },
  );
});
