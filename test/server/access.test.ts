import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mcpHook } from "../../src/cli/actions/mcp.ts";
import { ROUTES } from "../../src/server/routes.ts";
import { Store } from "../../src/store/store.ts";
import { bearer, filesBelow, operate, verdict } from "../operations/operator.ts";
import { clientOf } from "../support/client.ts";
import { EVENT_STREAM, openStream } from "../support/event-stream.ts";
import { expectOk } from "../support/expectations.ts";
import { collect, exchange } from "../support/http.ts";
import { recordingLogger } from "../support/log.ts";
import { manualClock } from "../support/server.ts";
import { createSigner } from "../support/signer.ts";

const PRIVATE = { access: "token", securityContact: "security@example.org" };

/** Written out, so that a new route is closed until someone decides otherwise. */
const OPEN_PATHS = `/ /llms.txt /skill.md /patterns.md /auth.md /interop.md /humans /openapi.json /config
  /.well-known/agent.json /.well-known/api-catalog /.well-known/ai-catalog.json /.well-known/agent-skills/index.json
  /.well-known/mcp/server-card.json /.well-known/security.txt /robots.txt /sitemap.xml /healthz /readyz`.split(
  /\s+/,
);

const targetOf = ({ path, needs }) =>
  path.replace(/\{(seq|nonce)\}/, "1").replace(/\{\w+\}/g, "plans") + (needs ? `?${needs}=x` : "");

const call = (server, route, { prefix = "", headers = {}, method = route.method } = {}) =>
  exchange(server.url, prefix + targetOf(route), {
    method,
    headers,
    body: method === "POST" ? "{}" : undefined,
  });

/** A private server, and a member who carries a token in the path. */
async function withMember(settings, hooks) {
  const world = await operate({ ...PRIVATE, ...settings }, hooks);
  const token = await world.newToken("member");
  const prefix = `/t/${token}`;
  const get = (target) => exchange(world.server.url, prefix + target);
  return { ...world, token, prefix, get, member: world.api.withHeaders(bearer(token)) };
}

describe("token mode", () => {
  test("leaves nothing open but the documents and the health checks", async () => {
    const { server, member, admin, newToken } = await withMember({}, { mcp: mcpHook() });
    expectOk(await member.say("plans", "classified"));
    expectOk(await member.set("plans", "plans", "classified"));
    const revoked = await newToken("former");
    await admin("revoke-token", { name: "former" });

    const strangers = [
      {},
      { headers: EVENT_STREAM },
      { headers: bearer(revoked) },
      { headers: bearer("tc_guess") },
      { prefix: `/t/${revoked}` },
    ];
    const verdicts = (route) =>
      Promise.all(strangers.map(async (way) => verdict(await call(server, route, way))));
    const unrouted = await verdicts({ method: "GET", path: "/nowhere" });
    const shut = ["token-needed", "token-needed", "bad-token", "bad-token", "bad-token"];

    const open = [];
    for (const route of [...ROUTES, { method: "POST", path: "/mcp" }]) {
      const reply = await call(server, route);
      expect(reply.text).not.toContain("classified");
      if (reply.status === 200) {
        open.push(route.path);
        continue;
      }
      expect(await verdicts(route), route.path).toEqual(route.audience ? unrouted : shut);
      expect([401, 404, 405], route.path).toContain((await call(server, route, { method: "HEAD" })).status);
    }
    expect(open.sort()).toEqual(OPEN_PATHS.toSorted());
    expect((await member.read("plans")).head_seq).toBe(1);
  });

  test("says so in the manual", async () => {
    const { api } = await operate(PRIVATE);
    expect((await api.get("/llms.txt")).text).toContain("/t/<token>");
  });

  test("lets a token through every route, in a reply that no cache may keep", async () => {
    const { server, token, prefix } = await withMember();
    for (const route of ROUTES.filter(({ audience }) => !audience)) {
      for (const way of [{ prefix }, { headers: bearer(token) }]) {
        const { status, headers } = await call(server, route, way);
        expect(status, route.path).not.toBe(401);
        expect(headers["cache-control"], route.path).toBe("no-store");
      }
    }
  });

  test("serves the client, which keeps the token out of its origin", async () => {
    const { server, token, prefix } = await withMember();
    await clientOf(server, { token }).rooms.post("plans", "hello");
    const client = clientOf({ url: server.url + prefix });
    expect((await client.rooms.export("plans")).records).toMatchObject([{ text: "hello" }]);
    expect(client.origin).toBe(server.url);
    await expect(clientOf(server).rooms.export("plans")).rejects.toMatchObject({ status: 401 });
  });

  test("serves MCP on the token's own terms", async () => {
    const { server, prefix, newToken } = await withMember({}, { mcp: mcpHook() });
    const say = async (path, headers) => {
      const params = { name: "say", arguments: { room: "plans", nick: "alice", text: "hello" } };
      const reply = await exchange(server.url, path, {
        method: "POST",
        headers: {
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
          ...headers,
        },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
      });
      return expectOk(reply).text;
    };
    expect(await say("/mcp", bearer(await newToken("viewer", { read_only: true })))).toMatch(
      /403.*"isError":true/,
    );
    await say(`${prefix}/mcp`);
    expect((await exchange(server.url, `${prefix}/r/plans/export`)).json).toMatchObject({
      seq: 1,
      text: "hello",
    });
  });

  test("keeps a token in no file and no log, and honours it after a restart", async () => {
    const { lines, logger } = recordingLogger("trace");
    const { server, token, get } = await withMember({ debug: 3 }, { logger });
    expectOk(await get("/r/plans/say/alice/hello"));
    await server.restart({}, () =>
      expect(JSON.stringify([filesBelow(server.root), lines])).not.toContain(token),
    );
    expectOk(await get("/r/plans"));
  });
});

describe("the path prefix", () => {
  test("is on every URL that the server writes", async () => {
    const { server, member, prefix, get } = await withMember({ maxWait: 0 });
    const replies = [await get("/rooms")];
    const [owner, stranger] = [createSigner(), createSigner()];
    await member.fill("plans", 3);
    expectOk(await member.claim(owner, "d-own"));
    expectOk(await member.saySigned(owner, "plans", 5, "signed"));
    const signedPath = (room, { did, sig, nonce, text }) =>
      `/r/${room}/say-signed/${did}/${sig}/${nonce}/${text}`;
    for (const target of [
      ...`/nowhere /r/plans /r/empty /r/mb-box /r/events /r/plans/1 /r/plans?since=0&limit=1 /r/plans?before=3&limit=1
        /r/plans?q=line /r/plans/say/bob/hi /rooms?limit=1 /watch?r=plans:0&limit=1 /watch?r=plans:0&format=json
        /kv/ns/a/set/1 /kv/ns/b/set/2 /kv/ns /kv/ns?limit=1 /kv/ns?limit=1&values=1 /kv/ns/a?meta=1 /kv/ns/a/delete
        /watch?kv=ns/b:0 /kv/ns/b/set/3?if_absent=1 /kv/ns/absent /r/plans/99 /r/BAD /r/mb-box/say/bob/hi /r/d-own/say/bob/hi
        /r/events/say/bob/hi /kv/room-allow/d-free/set/none /kv/room-owners/d-own/set/${stranger.did} /watch`.split(
        /\s+/,
      ),
      signedPath("plans", owner.message("plans", 5, "signed")),
      signedPath("d-own", stranger.message("d-own", 1, "hi")),
    ]) {
      replies.push({ text: (await get(target)).text, target });
    }
    const bare = replies
      .flatMap(({ text, target }) =>
        Array.from(
          text.matchAll(/(?<![\w>-])\/(?:r\/|kv\/|rooms|watch|\w+\.(?:txt|md|json))\S*/g),
          ([url]) => `${target}: ${url}`,
        ),
      )
      .filter((found) => !found.includes(prefix));
    expect(bare).toEqual([]);
    expect(replies.filter(({ text }) => text.includes(prefix)).length).toBeGreaterThan(20);
    expect((await get("/rooms/?limit=1")).headers.location).toBe(`${prefix}/rooms?limit=1`);

    for (const path of OPEN_PATHS.filter((each) => each !== "/humans")) {
      const { text, headers } = await get(path);
      expect(`${text} ${headers.link}`.replaceAll(server.url + prefix, ""), path).not.toContain(server.url);
    }
  });

  test("is never put into what a caller wrote", async () => {
    const { member, get } = await withMember();
    const text = "see /r/other (/kv/a/b) 'or /rooms' next: /watch?r=x";
    expectOk(await member.say("plans", text));
    expectOk(await member.set("topic", "plans", text));
    for (const target of `/r/plans /r/plans/1 /r/plans/export /r/plans?format=json /rooms /kv/topic/plans
      /kv/topic?values=1 /watch?r=plans:0 /watch?kv=topic/plans:0 /kv/topic/plans/set/x?if=other
      /kv/topic/plans/set/x?if_absent=1 /kv/topic/plans/delete?if=other`.split(/\s+/)) {
      expect((await get(target)).text, target).toContain(text);
    }
    const forged = `/r/plans/say-signed/${createSigner().did}/${createSigner().message("plans", 1, text).sig}/1/`;
    expect((await get(forged + encodeURIComponent(text))).text).toContain(`plans|1|${text}`);
  });

  test("reaches no other caller of the same room", async () => {
    const { api, token, get } = await withMember({ access: "open" });
    expectOk(await api.say("plans", "hello"));
    for (const target of ["/r/plans", "/rooms", "/llms.txt"]) {
      expect((await get(target)).text).toContain(token);
      expect((await api.get(target)).text).not.toContain(token);
    }
  });
});

describe("a token", () => {
  test("has budgets of its own, in place of its address's", async () => {
    const { api, newToken } = await operate({ rateRead: 1, rateWrite: 1 }, { clock: manualClock() });
    const holder = api.withHeaders(
      bearer(await newToken("a", { rate_read: 2, rate_write: 3, rate_rooms_per_day: 1 })),
    );
    const plain = api.withHeaders(bearer(await newToken("b")));
    const verdicts = async (caller, targets) => {
      const replies = [];
      for (const target of targets) replies.push(await caller.get(target));
      return replies.map(verdict).join();
    };
    expect(
      await verdicts(
        holder,
        ["one", "two", "one", "one"].map((room) => `/r/${room}/say/a/hi`),
      ),
    ).toBe("ok,create-limited,ok,rate-limited");
    expect(await verdicts(holder, Array(3).fill("/rooms"))).toBe("ok,ok,rate-limited");
    for (const caller of [plain, api])
      expect(await verdicts(caller, ["/rooms", "/rooms"])).toBe("ok,rate-limited");
  });

  test("that is read-only is refused by every write and by no read", async () => {
    const { server, newToken } = await operate(PRIVATE);
    const headers = bearer(await newToken("viewer", { read_only: true }));
    for (const route of ROUTES.filter(({ budget }) => budget)) {
      const isWrite = route.method === "POST" || /\/(say|set|delete)/.test(route.path);
      expect(verdict(await call(server, route, { headers })) === "read-only-token", route.path).toBe(isWrite);
    }
  });

  test("that is revoked loses its waits and streams, and others keep theirs", async () => {
    const { api, member, prefix, admin, newToken } = await withMember({ maxWait: 600 });
    const other = api.withHeaders(bearer(await newToken("other")));
    const { rev } = await member.put("ns", "key", "value");
    const targets = [
      "/r/plans?since=0",
      "/r/plans?since=0&q=x",
      "/kv/ns/absent?since=0",
      `/kv/ns/key?since=${rev}`,
      "/watch?r=plans:0",
    ];
    const waits = await Promise.all(targets.map((target) => member.hold(`${target}&wait=600`)));
    const kept = await other.hold("/r/plans?since=0&wait=600");
    const stream = await openStream(api, `${prefix}/watch?r=plans:0`);

    await admin("revoke-token", { name: "member" });
    for (const { reply } of waits) expect(verdict(await reply)).toBe("bad-token");
    expectOk(await other.say("plans", "afterwards"));
    expect((await collect(stream)).text).not.toContain("afterwards");
    expect((await kept.reply).text).toContain("afterwards");
  });

  test.each([
    ["wait", "/r/plans?since=0&wait=600", {}, "bad-token"],
    ["stream", "/watch?r=plans", EVENT_STREAM, "ok"],
  ])("that is revoked while its %s is being set up loses that too", async (_, target, headers, outcome) => {
    const { server, prefix, admin } = await withMember({ maxWait: 600 });
    const firstRead = vi.spyOn(Store.prototype, "readRoom");
    onTestFinished(() => firstRead.mockRestore());
    firstRead.mockImplementationOnce(async function (...args) {
      await admin("revoke-token", { name: "member" });
      return this.readRoom(...args);
    });
    // Only the revocation can bring either reply to its end.
    expect(verdict(await exchange(server.url, prefix + target, { headers }))).toBe(outcome);
  });
});
