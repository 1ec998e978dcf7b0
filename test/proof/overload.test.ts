import { once } from "node:events";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { describe, expect, it, onTestFinished } from "vitest";
import { connect, largestText, range } from "../support/api.ts";
import { EVENT_STREAM } from "../support/event-stream.ts";
import { from, quantile, report, serveProbed } from "../support/probed-server.ts";
import { isLong } from "../support/soak.ts";
import { dial, dialMany, firstStatus, head, heard } from "../support/sockets.ts";

const MEMORY_CAP_MB = 512;
const HEALTH_MS = 100;
const POLLING = { timeout: 100_000, interval: 100 };
const LARGE_PAGE = "/r/large?limit=200";

const sized = (quick, long) => (isLong ? long : quick);
const spread = (times) => ({
  median: quantile(times, 0.5),
  p99: quantile(times, 0.99),
  max: quantile(times, 1),
});

const PROFILES = {
  /** Budgets are out of the way, as they are for a flood from many addresses. */
  public: { variables: { CHAT_RATE_READ: "1e9", CHAT_RATE_WRITE: "1e9" }, addresses: 8 },
  /** It has no budgets, so a single address can send as much as it likes. */
  team: { variables: { CHAT_PROFILE: "team", CHAT_ACCESS: "open" }, addresses: 1 },
};

/** The long form runs each load under both profiles. The quick form shares the loads between them. */
const profiles = (quick) => (isLong ? Object.keys(PROFILES) : [quick]);
const kindsAndProfiles = (quick) =>
  Object.entries(quick).flatMap(([kind, profile]) => profiles(profile).map((each) => [kind, each]));

async function serveLargeRoom(profile, records, more = {}) {
  const { variables, addresses } = PROFILES[profile];
  const server = await serveProbed({ ...variables, ...more });
  await connect(server).fill("large", records, largestText);
  const atRest = await server.weigh();
  return {
    ...server,
    profile,
    /** The headers of one of the flood's clients. */
    from: (client) => from(client % addresses),
    openSockets: async () => (await server.weigh()).files - atRest.files,
  };
}

/**
 * Holds the server to its promises while `attack` runs, and prints the figures that it returns.
 * Connections are accepted in order, so no time is promised during a burst of thousands of new ones.
 */
async function withstand(name, server, attack, { isBurst = false } = {}) {
  const bystander = new Worker(new URL("../support/bystander.mjs", import.meta.url), {
    workerData: server.url,
  });
  onTestFinished(() => bystander.terminate());
  await once(bystander, "message");
  const figures = await attack();
  bystander.postMessage("over");
  const [{ healthMs, ordinaryMs, failures }] = await once(bystander, "message");
  const { peakMb } = await server.weigh();
  report(`${name}, ${server.profile}`, {
    ...figures,
    peakMb,
    healthMs: spread(healthMs),
    ordinaryMs: spread(ordinaryMs),
  });

  expect(server.complaints()).toEqual([]);
  expect(failures).toEqual([]);
  expect(peakMb).toBeLessThan(MEMORY_CAP_MB);
  if (isLong && !isBurst) expect(quantile(healthMs, 0.99)).toBeLessThan(HEALTH_MS);
}

describe("a server under attack", { timeout: 180_000 }, () => {
  it.for(profiles("team"))(
    "answers or refuses each request at five times its capacity, as %s",
    async (profile) => {
      const server = await serveLargeRoom(profile, 250);
      const agent = new Agent({ keepAlive: true, maxFreeSockets: Number.POSITIVE_INFINITY });
      onTestFinished(() => agent.destroy());
      // A page that no cache shares. HEAD costs the server as much as GET, and the sender far less.
      const ask = async (number) => {
        const startedAt = performance.now();
        const options = { agent, method: "HEAD", headers: server.from(number) };
        const [response] = await once(
          request(`${server.url}${LARGE_PAGE}&before=250`, options).end(),
          "response",
        );
        await response.toArray();
        return { status: response.statusCode, ms: performance.now() - startedAt };
      };
      const trial = sized(100, 1000);
      const trialStart = performance.now();
      await Promise.all(
        range(1, 4).map(async () => {
          for (const number of range(1, trial / 4)) await ask(number);
        }),
      );
      const capacity = (1000 * trial) / (performance.now() - trialStart);

      await withstand("five times capacity", server, async () => {
        const startedAt = performance.now();
        const asked = [];
        for (const number of range(1, sized(600, Math.round(5 * capacity * 15)))) {
          const earlyMs = startedAt + (1000 * number) / (5 * capacity) - performance.now();
          if (earlyMs > 0) await sleep(earlyMs);
          asked.push(ask(number));
        }
        const offered = (1000 * asked.length) / (performance.now() - startedAt);
        const replies = await Promise.all(asked);
        const [served, refused] = [200, 503].map((wanted) =>
          replies.flatMap(({ status, ms }) => (status === wanted ? ms : [])),
        );
        expect(served.length + refused.length).toBe(asked.length);
        if (isLong) expect(quantile(refused, 0.5)).toBeLessThan(HEALTH_MS);
        return {
          capacity,
          offered,
          served: served.length,
          servedMs: spread(served),
          refused: refused.length,
          refusedMs: spread(refused),
        };
      });
    },
  );

  it.for(profiles("team"))(
    "stores or refuses each write of a flood, and says which, as %s",
    async (profile) => {
      const server = await serveLargeRoom(profile, 0);
      const agent = new Agent({ keepAlive: true, maxFreeSockets: Number.POSITIVE_INFINITY });
      onTestFinished(() => agent.destroy());
      const times = { 200: [], 503: [] };
      let written = 0;
      // Each writer asks again at once, so together they offer far more than the server can store.
      async function keepWriting(writer, until) {
        do {
          const startedAt = performance.now();
          const body = JSON.stringify({ from: "flood", text: largestText(written++), ack: true });
          const options = { agent, method: "POST", headers: server.from(writer) };
          const [response] = await once(request(`${server.url}/r/flooded`, options).end(body), "response");
          await response.toArray();
          times[response.statusCode].push(performance.now() - startedAt);
        } while (performance.now() < until);
      }

      await withstand("flood of writes", server, async () => {
        const until = performance.now() + sized(0, 15_000);
        const writers = [];
        for (const writer of range(1, sized(300, 3000))) {
          writers.push(keepWriting(writer, until));
          if (writer % 10 === 0) await sleep(5);
        }
        await Promise.all(writers);
        const [stored, refused] = [times[200], times[503]];
        return {
          stored: stored.length,
          storedMs: spread(stored),
          refused: refused.length,
          refusedMs: spread(refused),
        };
      });
      expect((await connect(server).read("flooded", { limit: 1 })).last_seq).toBe(times[200].length);
    },
  );

  it.for(profiles("public"))("bears idle sockets, as %s", async (profile) => {
    const server = await serveLargeRoom(profile, 0);
    // Each has had a reply, so the server keeps it for longer than one that has sent nothing.
    const { length } = await dialMany(server.url, sized(500, 10_000), () => head("/healthz"));
    await expect.poll(server.openSockets, POLLING).toBeGreaterThanOrEqual(length);
    await withstand("idle sockets", server, () => sleep(sized(0, 10_000), { sockets: length }));
  });

  const unfinished = {
    heads: `GET /r/lobby?${"a".repeat(120_000)}`,
    bodies: head("/r/lobby", { "content-length": 250_000 }, "POST") + " ".repeat(120_000),
  };
  it.for(kindsAndProfiles({ heads: "public", bodies: "team" }))(
    "drops %s that are dribbled, as %s",
    async ([kind, profile]) => {
      const server = await serveLargeRoom(profile, 0);
      await withstand(`dribbled ${kind}`, server, async () => {
        const sockets = await dialMany(server.url, sized(800, 5000), () => unfinished[kind]);
        const dribble = setInterval(() => {
          for (const socket of sockets) socket.write("a");
        }, 1000);
        onTestFinished(() => clearInterval(dribble));
        const timedOut = [];
        for (const socket of sockets) firstStatus(socket).then((status) => timedOut.push(status === 408));
        // Those past the bound go at once, and not with the 408 that their deadline brings.
        const shed = () => timedOut.filter((isTimeout) => !isTimeout).length;
        await expect.poll(shed, POLLING).toBeGreaterThan(0);
        if (isLong) await expect.poll(() => timedOut.length, POLLING).toBe(sockets.length);
        return { sockets: sockets.length, shed: shed() };
      });
    },
  );

  it.for(profiles("public"))("cuts off a pipelined flood, as %s", async (profile) => {
    const server = await serveLargeRoom(profile, 200);
    await withstand("pipelined floods", server, async () => {
      const flood = head(`${LARGE_PAGE}&before=999`).repeat(5000);
      const until = performance.now() + sized(0, 10_000);
      let sockets = 0;
      const keepFlooding = async () => {
        do {
          expect(await heard(await dial(server.url, flood))).toBe("");
          sockets++;
        } while (performance.now() < until);
      };
      await Promise.all(range(1, sized(20, 50)).map(keepFlooding));
      return { sockets };
    });
  });

  // Several pages on each socket, since the kernel takes a few megabytes before the server has to hold any.
  const unread = {
    pages: (headers) => head(`${LARGE_PAGE}&before=999`, headers).repeat(4),
    exports: (headers) => head("/r/large/export", headers),
    streams: (headers) => head("/watch?r=large:0&limit=200", { ...headers, ...EVENT_STREAM }),
  };
  it.for(kindsAndProfiles({ pages: "public", exports: "public", streams: "team" }))(
    "holds little for readers of %s who never read, as %s",
    async ([kind, profile]) => {
      const server = await serveLargeRoom(profile, 600);
      await withstand(`unread ${kind}`, server, async () => {
        const sockets = await dialMany(server.url, sized(kind === "exports" ? 150 : 50, 400), (client) =>
          unread[kind](server.from(client)),
        );
        const statuses = await Promise.all(sockets.map(firstStatus));
        if (kind === "exports") expect(new Set(statuses)).toEqual(new Set([200, 503]));
        else await expect.poll(server.openSockets, POLLING).toBeLessThan(sockets.length - 10);
        // The rest go once they have stalled for a minute.
        if (isLong) await expect.poll(server.openSockets, POLLING).toBeLessThan(10);
        return { sockets: sockets.length };
      });
    },
  );
});

describe("a team server that one address floods", { timeout: 180_000 }, () => {
  /** Sends requests from many connections, and counts the replies by their error code. */
  async function flood(server, count, send) {
    const api = connect(server, server.from(0));
    const outcomes = {};
    let sent = 0;
    async function keepSending() {
      while (sent < count) {
        const outcome = (await send(api, ++sent)).headers["x-error-code"] ?? "stored";
        outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
      }
    }
    await Promise.all(range(1, 50).map(keepSending));
    return outcomes;
  }

  it("holds its waiters up to the server's cap, and answers the rest at once", async () => {
    const cap = sized(500, 10_000);
    const server = await serveLargeRoom("team", 0, sized({ CHAT_MAX_WAITERS_TOTAL: String(cap) }, {}));
    await withstand(
      "waiters",
      server,
      async () => {
        const wait = head("/r/awaited?since=0&wait=300", server.from(0));
        const sockets = await dialMany(server.url, cap + 100, () => wait);
        const statuses = [];
        for (const socket of sockets) firstStatus(socket).then((status) => statuses.push(status));
        await expect.poll(() => statuses.length, POLLING).toBe(100);
        const oneMore = await connect(server, server.from(0)).get("/r/awaited?since=0&wait=300");
        expect(oneMore.text).toContain(`all ${cap} waiter slots of the server are in use`);
        await connect(server).say("awaited", "news");
        await expect.poll(() => statuses, POLLING).toEqual(sockets.map(() => 200));
        return { sockets: sockets.length };
      },
      { isBurst: true },
    );
  });

  it("cuts off waiters whose requests weigh too much together", async () => {
    const server = await serveLargeRoom("team", 0);
    await withstand(
      "heavy waiters",
      server,
      async () => {
        const wait = head(`/r/awaited?since=0&wait=300&n=${"a".repeat(120_000)}`, server.from(0));
        const sockets = await dialMany(server.url, sized(800, 5000), () => wait);
        let cutOff = 0;
        for (const socket of sockets)
          firstStatus(socket).then((status) => (cutOff += Number(status !== 200)));
        // No more than 560 of them fit in 64 MiB.
        await expect.poll(() => sockets.length - cutOff, POLLING).toBeLessThanOrEqual(560);
        return { sockets: sockets.length, cutOff };
      },
      { isBurst: true },
    );
  });

  it("makes new rooms up to the cap, and refuses the rest", async () => {
    const cap = sized(1000, 50_000);
    const server = await serveLargeRoom("team", 0, { CHAT_MAX_ROOMS: String(cap) });
    // With `events`, this makes two rooms that are not the flood's.
    await connect(server).say("ordinary", "first");
    await withstand("new rooms", server, async () => {
      const outcomes = await flood(server, cap + 100, (api, number) => api.say(`room-${number}`, "hello"));
      expect(outcomes).toEqual({ stored: cap - 2, "room-limit": 102 });
      return outcomes;
    });
  });

  it("lets one room grow until the store is full, then refuses with the remedy and drops nothing", async () => {
    const totalBytes = sized(12, 600) * 2 ** 20;
    const server = await serveLargeRoom("team", 0, { CHAT_MAX_TOTAL_ROOM_BYTES: String(totalBytes) });
    const write = (api, number) =>
      api.write("huge", { from: "flood", text: largestText(number) }, { lane: "POST", ack: 1 });
    const count = Math.ceil(totalBytes / Buffer.byteLength(largestText(1))) + 100;
    const { stored, ...refused } = await flood(server, count, write);
    expect(Object.keys(refused)).toEqual(["store-full"]);

    const api = connect(server);
    expect((await write(api, 0)).text).toContain("CHAT_MAX_TOTAL_ROOM_BYTES");
    expect(await api.read("huge", { limit: 1 })).toMatchObject({ oldest_seq: 1, head_seq: stored });
    let exportedBytes = 0;
    for await (const chunk of (await fetch(`${server.url}/r/huge/export`)).body)
      exportedBytes += chunk.length;
    expect(exportedBytes).toBeGreaterThan(0.99 * totalBytes);
    const { peakMb } = await server.weigh();
    report("one huge room, team", { stored, peakMb });
    expect(peakMb).toBeLessThan(MEMORY_CAP_MB);
    expect(server.complaints()).toEqual([]);
  });
});
